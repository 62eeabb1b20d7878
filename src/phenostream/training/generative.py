"""Training an autoencoder, a GAN, and the encoder that inverts the GAN. Crops are (cell, channel, y, x)."""

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from phenostream.models.networks import gan
from phenostream.models.networks.cells import Autoencoder, Inverter, radial_profiles
from phenostream.training.job import Job

MOST_EPOCHS = 400
"""An autoencoder gains nothing from more, and ends early."""
SAMPLE_SHEETS = 5
"""How many times a GAN's samples are shown during training."""
_GENERATOR_SHARE = 0.68
"""The share of a GAN's training time that goes to the generator. The encoder gets the rest."""
_DECAY_SHARE = 0.6
"""A learning rate falls linearly, almost to zero, over this last share of training."""
_WARM_UP_STEPS = 30
_SLIGHT_TURN = 0.15
"""In radians."""


@dataclass(frozen=True)
class TrainingRun:
    job: Job
    crops: Tensor
    end: float
    """In seconds on the monotonic clock."""

    def steps(self, name: str, time_share: float = 1, most_steps: float = float("inf")) -> Iterator[float]:
        """Yield the progress, from 0 to 1, before each step that fits in this share of the time that is left.

        There is always at least one step. With --steps, the clock can end the steps but does not affect the progress.
        """
        began = time.monotonic()
        seconds = max(time_share * (self.end - began), 1e-3)
        most_steps = self.job.steps or most_steps
        step = 0
        while step == 0 or (step < most_steps and time.monotonic() - began < seconds):
            progress = step / most_steps
            if not self.job.steps:
                time_used = min((time.monotonic() - began) / seconds, 1)
                progress = max(progress, time_used)
            self.job.progress(name, int(100 * progress), 100)
            yield progress
            step += 1

    def batch(self, count: int) -> Tensor:
        """`count` crops drawn with replacement, or four times as many on a GPU."""
        if self.crops.is_cuda:
            count *= 4
        return self.crops[torch.randint(len(self.crops), (count,))]


def train_autoencoder(run: TrainingRun, network: Autoencoder, variational: bool) -> int:
    """Returns the number of steps taken.

    The network sees a cell turned, noisy and with pixels dropped, and must draw it upright. So its code
    ignores the pose.
    """
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    steps = 0
    for progress in run.steps("Training", most_steps=max(3000, MOST_EPOCHS * len(run.crops) / 64)):
        normal = run.batch(48)
        abnormal = network.disc(_make_abnormal(run.batch(32)))
        cells = torch.cat([normal, abnormal])
        encoded = network.encoder(_corrupt(cells))
        profiles = network.profiler(encoded[:, : network.form])
        profile_loss = functional.mse_loss(profiles, radial_profiles(cells))

        codes, penalty = _sample_codes(encoded[: len(normal)], variational, normal[0].numel())
        # The reconstruction does not shape the form, or it would fill it with the pose.
        form = codes[:, : network.form].detach()
        reconstructed = network.decoder(torch.cat([form, codes[:, network.form :]], 1))
        loss = functional.mse_loss(reconstructed, normal) + 5 * profile_loss + penalty

        steps += 1
        _set_learning_rate(optimiser, 3e-3 * min(steps / _WARM_UP_STEPS, _decay(progress)))
        _descend(optimiser, loss)
    return steps


def _sample_codes(encoded: Tensor, variational: bool, values_a_crop: int) -> tuple[Tensor, Tensor]:
    """Noisy codes for the decoder, and the penalty that keeps them small: KL divergence, or their mean square."""
    if not variational:
        codes = encoded + 0.1 * torch.randn_like(encoded)
        return codes, 0.002 * encoded.square().mean()
    mean, log_variance = encoded.chunk(2, 1)
    codes = mean + torch.randn_like(mean) * (log_variance / 2).exp()
    divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(1).mean()
    return codes, 0.3 * divergence / values_a_crop


def _corrupt(crops: Tensor) -> Tensor:
    """Turn half of the crops by any angle, then add noise and drop pixels, by an amount that differs between crops."""
    one_a_crop = crops[:, :1, :1, :1]
    is_turned = torch.rand_like(one_a_crop) < 0.5
    crops = torch.where(is_turned, _random_affine(crops, torch.pi), crops)
    severity = torch.rand_like(one_a_crop) ** 2
    noisy = crops + 0.2 * severity * torch.randn_like(crops)
    is_kept = torch.rand_like(crops) > 0.1 * severity
    return noisy * is_kept


def _make_abnormal(crops: Tensor) -> Tensor:
    """Enlarge or shrink, and blend the channels, so that the form is also right for cells that are not normal."""
    count, channels = crops.shape[:2]
    device = crops.device
    zoom = torch.exp(0.3 * torch.randn(count, 1, 2, device=device)) * torch.eye(2, device=device)
    grid = functional.affine_grid(functional.pad(zoom, (0, 1)), list(crops.shape), align_corners=False)
    zoomed = functional.grid_sample(crops, grid, padding_mode="border", align_corners=False)
    blend = torch.eye(channels, device=device) + 2 * torch.rand(count, channels, channels, device=device) ** 3
    blended = torch.einsum("nij,njyx->niyx", blend, zoomed)
    centred = blended - blended.mean((2, 3), keepdim=True)
    return 0.85 * centred / (centred.std((2, 3), keepdim=True) + 1e-6)


def _random_affine(crops: Tensor, largest_turn: float) -> Tensor:
    """Mirror at random, turn by up to `largest_turn` radians, and move and resize a little."""
    turn, resize, flip_x, flip_y, shift_x, shift_y = 2 * torch.rand(6, len(crops), device=crops.device) - 1
    zoom = 1 + 0.04 * resize
    cos = zoom * torch.cos(largest_turn * turn)
    sin = zoom * torch.sin(largest_turn * turn)
    top_row = [cos * flip_x.sign(), -sin * flip_y.sign(), 0.04 * shift_x]
    bottom_row = [sin * flip_x.sign(), cos * flip_y.sign(), 0.04 * shift_y]
    transforms = torch.stack(top_row + bottom_row, 1).view(-1, 2, 3)
    grid = functional.affine_grid(transforms, list(crops.shape), align_corners=False)
    return functional.grid_sample(crops, grid, "bicubic", align_corners=False)


def train_gan(run: TrainingRun, network: Inverter, width: int, show: Callable[[Tensor, float], None]) -> int:
    """Train the generator and then the encoder. Returns the number of the generator's steps.

    `width` is the discriminator's. `show` is called now and then with generated crops and the progress.
    """
    sheet_codes, steps = _train_generator(run, network, width, show)
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([_random_codes(network, 64) for _ in range(16)], network.decoder)
        network.decoder.eval().requires_grad_(False)
        show(network.decoder(sheet_codes), 1)
        network.fit_scales(run.crops[:512])
    _train_encoder(run, network)
    return steps


def _train_generator(
    run: TrainingRun, network: Inverter, width: int, show: Callable[[Tensor, float], None]
) -> tuple[Tensor, int]:
    """Leaves a running average of the generator in `network`. Returns the samples' codes, and the number of steps."""
    _, channels, size, _ = run.crops.shape
    generator = copy.deepcopy(network.decoder)
    discriminator = gan.Discriminator(channels, size, width)
    discriminator.to(run.crops.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    generator_optimiser = torch.optim.Adam(generator.parameters(), 1e-3, (0.5, 0.99), fused=True)
    discriminator_optimiser = torch.optim.Adam(discriminator.parameters(), 1e-3, (0.5, 0.99), fused=True)
    sheet_codes = _random_codes(network, 32)
    steps = 0
    sheets_shown = 0
    for progress in run.steps("Teaching the generator", _GENERATOR_SHARE):
        real = network.disc(_random_affine(run.batch(16), _SLIGHT_TURN))
        fake = gan.augment(generator(_random_codes(network, len(real))))

        logits, reconstruction_loss = discriminator(torch.cat([gan.augment(real), fake.detach()]), len(real))
        real_logits, fake_logits = logits.chunk(2)
        hinge_loss = torch.relu(1 - real_logits).mean() + torch.relu(1 + fake_logits).mean()
        _descend(discriminator_optimiser, hinge_loss + reconstruction_loss)

        discriminator.requires_grad_(False)
        fake_logits, _ = discriminator(fake)
        _descend(generator_optimiser, -fake_logits.mean())
        discriminator.requires_grad_(True)

        steps += 1
        with torch.no_grad():
            newest_share = max(20 / (steps + 19), 0.002)
            for average, newest in zip(network.decoder.parameters(), generator.parameters(), strict=True):
                average.lerp_(newest, newest_share)
            if progress >= (sheets_shown + 1) / SAMPLE_SHEETS:
                show(network.decoder(sheet_codes), progress)
                sheets_shown += 1
    return sheet_codes, steps


def _train_encoder(run: TrainingRun, network: Inverter) -> None:
    """On real cells it lowers what refinement would. On generated ones it must find the code that they came from."""
    optimiser = torch.optim.AdamW(network.encoder.parameters(), weight_decay=0.05, fused=True)
    for progress in run.steps("Teaching the encoder"):
        real = network.disc(_random_affine(run.batch(12), _SLIGHT_TURN))
        with torch.no_grad():
            true_codes = _random_codes(network, len(real))
            fake = network.decoder(true_codes)
            real_features = network.perceive(real)
        real_codes, fake_codes = network.encoder(torch.cat([real, fake])).chunk(2)
        inversion_loss = network.inversion_loss(real, real_features, real_codes).mean()
        code_loss = functional.mse_loss(fake_codes, true_codes)
        _set_learning_rate(optimiser, 2e-3 * _decay(progress))
        _descend(optimiser, inversion_loss + 0.5 * code_loss)


def _random_codes(network: Inverter, count: int) -> Tensor:
    return torch.randn(count, network.code, device=network.scales.device)


def _decay(progress: float) -> float:
    return min(1, (1.01 - progress) / _DECAY_SHARE)


def _set_learning_rate(optimiser: torch.optim.Optimizer, rate: float) -> None:
    for group in optimiser.param_groups:
        group["lr"] = rate


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
