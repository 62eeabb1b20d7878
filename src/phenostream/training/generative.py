"""Teaching an autoencoder, a GAN, and the encoder that inverts the GAN."""

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from phenostream.models.networks import gan
from phenostream.models.networks.cells import Autoencoder, Inverter, radial_profiles
from phenostream.training.job import Job

MOST_EPOCHS = 400
"""An autoencoder gains nothing from more, and ends early."""


@dataclass(frozen=True)
class Course:
    job: Job
    crops: Tensor
    end: float

    def steps(self, name: str, share: float = 1, most: float = float("inf")) -> Iterator[float]:
        """How far along each step is, within this share of the time that is left."""
        began, most = time.monotonic(), self.job.steps or most
        seconds, step = max(share * (self.end - began), 1e-3), 0
        while not step or (step < most and time.monotonic() - began < seconds):
            done = step / most if self.job.steps else max(step / most, min((time.monotonic() - began) / seconds, 1))
            self.job.progress(name, int(100 * done), 100)
            yield done
            step += 1

    def batch(self, count: int) -> Tensor:
        return self.crops[torch.randint(len(self.crops), (count * (4 if self.crops.is_cuda else 1),))]


def jostled(crops: Tensor, turn: float) -> Tensor:
    """Mirrored at random, turned by up to so many radians, and moved and resized a little."""
    chance = 2 * torch.rand(6, len(crops), device=crops.device) - 1
    cos, sin = ((1 + 0.04 * chance[1]) * part(turn * chance[0]) for part in (torch.cos, torch.sin))
    across, down = chance[2].sign(), chance[3].sign()
    moves = torch.stack([cos * across, -sin * down, 0.04 * chance[4], sin * across, cos * down, 0.04 * chance[5]], 1)
    grid = functional.affine_grid(moves.view(-1, 2, 3), list(crops.shape), align_corners=False)
    return functional.grid_sample(crops, grid, "bicubic", align_corners=False)


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor, rate: float | None = None) -> None:
    for group in optimiser.param_groups if rate is not None else ():
        group["lr"] = rate
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def _strange(crops: Tensor) -> Tensor:
    """Enlarged or shrunk, with the channels blended, so that the form is also right for cells that are not normal."""
    count, channels = crops.shape[:2]
    zoom = torch.exp(0.3 * torch.randn(count, 1, 2, device=crops.device)) * torch.eye(2, device=crops.device)
    grid = functional.affine_grid(functional.pad(zoom, (0, 1)), list(crops.shape), align_corners=False)
    blend = (
        torch.eye(channels, device=crops.device) + 2 * torch.rand(count, channels, channels, device=crops.device) ** 3
    )
    crops = torch.einsum(
        "nij,njyx->niyx", blend, functional.grid_sample(crops, grid, padding_mode="border", align_corners=False)
    )
    crops = crops - crops.mean((2, 3), keepdim=True)
    return 0.85 * crops / (crops.std((2, 3), keepdim=True) + 1e-6)


def teach_autoencoder(course: Course, network: Autoencoder, variational: bool) -> int:
    """It sees a cell turned, noisy and with pixels dropped, and must draw it upright. So its code ignores the pose."""
    optimiser, steps = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True), 0
    for done in course.steps("Training", most=max(3000, MOST_EPOCHS * len(course.crops) / 64)):
        wanted = course.batch(48)
        cells = torch.cat([wanted, network.decoder[-1](_strange(course.batch(32)))])
        given = torch.where(torch.rand_like(cells[:, :1, :1, :1]) < 0.5, jostled(cells, torch.pi), cells)
        noise = torch.rand_like(given[:, :1, :1, :1]) ** 2
        encoded = network.encoder(
            (given + 0.2 * noise * torch.randn_like(given)) * (torch.rand_like(given) > 0.1 * noise)
        )
        profiles = functional.mse_loss(network.profiler(encoded[:, : network.form]), radial_profiles(cells))
        codes = encoded[: len(wanted)]
        if variational:
            mean, spread = codes.chunk(2, 1)
            codes = mean + torch.randn_like(mean) * (spread / 2).exp()
            penalty = 0.3 * (mean.square() + spread.exp() - spread - 1).sum(1).mean() / wanted[0].numel()
        else:
            codes, penalty = codes + 0.1 * torch.randn_like(codes), 0.002 * codes.square().mean()
        # The drawing does not shape the form, or it would fill it with the pose.
        drawn = network.decoder(torch.cat([codes[:, : network.form].detach(), codes[:, network.form :]], 1))
        steps += 1
        rate = 3e-3 * min(steps / 30, 1, (1.01 - done) / 0.6)
        _descend(optimiser, functional.mse_loss(drawn, wanted) + 5 * profiles + penalty, rate)
    return steps


def teach_gan(course: Course, network: Inverter, width: int, show: Callable[[Tensor, float], None]) -> int:
    """`show` gets a sheet of samples now and then. What is kept is a running average of the generator."""
    channels, size, device = course.crops.shape[1], course.crops.shape[2], course.crops.device
    generator = copy.deepcopy(network.decoder)
    critic = gan.Discriminator(channels, size, width).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    forger, judge = (torch.optim.Adam(each.parameters(), 1e-3, (0.5, 0.99), fused=True) for each in (generator, critic))
    sheet = torch.randn(32, network.decoder[0].start[0].in_features, device=device)  # type: ignore[index, union-attr]
    steps = shown = 0

    def noise(count: int) -> Tensor:
        return torch.randn(count, sheet.shape[1], device=device)

    for done in course.steps("Teaching the generator", 0.68):
        real = jostled(course.batch(16), 0.15) * network.decoder[1].inside  # type: ignore[operator]
        fake = gan.augment(generator(noise(len(real))))
        verdicts, error = critic(torch.cat([gan.augment(real), fake.detach()]), len(real))
        on_real, on_fake = verdicts.chunk(2)
        _descend(judge, torch.relu(1 - on_real).mean() + torch.relu(1 + on_fake).mean() + error)
        _descend(forger, -critic.requires_grad_(False)(fake)[0].mean())
        critic.requires_grad_()
        steps += 1
        with torch.no_grad():
            for kept, taught in zip(network.decoder.parameters(), generator.parameters(), strict=True):
                kept.lerp_(taught, max(20 / (steps + 19), 0.002))
            if done >= (shown + 1) / 5:
                show(network.decoder(sheet), done)
                shown += 1
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([noise(64) for _ in range(16)], network.decoder)
        show(network.decoder.eval().requires_grad_(False)(sheet), 1)
        network.fit_scales(course.crops[:512])
    _teach_encoder(course, network, noise)
    return steps


def _teach_encoder(course: Course, network: Inverter, noise: Callable[[int], Tensor]) -> None:
    """On real cells it lowers what refinement would. On drawn ones it must find the code that they came from."""
    encoder: nn.Module = network.encoder
    optimiser = torch.optim.AdamW(encoder.parameters(), weight_decay=0.05, fused=True)
    for done in course.steps("Teaching the encoder"):
        real = jostled(course.batch(12), 0.15) * network.decoder[1].inside  # type: ignore[operator]
        with torch.no_grad():
            drawn, seen = network.decoder(known := noise(len(real))), network.perceive(real)
        of_real, of_drawn = encoder(torch.cat([real, drawn])).chunk(2)
        loss = network.misfit(real, seen, of_real).mean() + 0.5 * functional.mse_loss(of_drawn, known)
        _descend(optimiser, loss, 2e-3 * min(1, (1.01 - done) / 0.6))
