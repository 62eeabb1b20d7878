"""The detector's training loop. Its progress is measured by the clock, so that it ends on time on any computer."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from phenostream.models.networks.detector import Network
from phenostream.training import schedules
from phenostream.training.crops import Cropper, Picture
from phenostream.training.loss import detection_loss
from phenostream.training.optimiser import Optimiser

PIXELS_A_STEP = {"cpu": 6 * 128**2, "cuda": 32 * 128**2}
_SMALLEST_BATCH = 3
_WARM_UP_STEPS = 20
_DECAY_SHARE = 0.7
"""The learning rate falls linearly, almost to zero, over this last share of training."""
_SECONDS_BETWEEN_CHECKPOINTS = 30


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    key: str
    """A digest of the data and the options. A checkpoint of anything else is not resumed."""

    def save(self, network: Network, progress: float) -> None:
        """Replace the file in one step, so that an interruption leaves the last checkpoint whole."""
        state = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
        partial = self.path.with_suffix(".partial")
        safetensors.torch.save_file(state, partial, metadata={self.key: str(progress)})
        partial.replace(self.path)

    def restore(self, network: Network) -> float:
        """Load the saved weights, and return the share of training that is done: 0 if there is nothing to resume."""
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                progress = float(file.metadata()[self.key])
        except (OSError, KeyError, safetensors.SafetensorError):
            return 0.0
        network.load_state_dict(safetensors.torch.load_file(self.path))
        return progress


@dataclass
class TrainingLoop:
    network: Network
    pictures: list[Picture]
    cropper: Cropper
    rng: np.random.Generator
    device: str
    grades: np.ndarray | None = None
    """Each picture's grade in the curriculum, from 0 for the easiest."""
    measure_difficulty: Callable[[], np.ndarray] | None = None
    """Gives each class's difficulty. It is called once, early in training, to grade the pictures."""
    staged: bool = False
    steps: int | None = None
    """If given, progress is counted in steps, unless the clock runs out first."""

    def run(self, start: float, deadline: float, checkpoint: Checkpoint, report: Callable[[float], None]) -> int:
        """Train from the share `start` to the end, by `deadline` on the monotonic clock. Returns the steps taken."""
        network = self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = Optimiser(network)
        steps = 0
        progress = start
        began = last_saved = time.monotonic()
        try:
            while progress < 1:
                self._follow_schedules(progress)
                network.train()
                images, cover, weight, boxes, classes = self._batch(progress)
                with torch.autocast(self.device, torch.bfloat16, enabled=_has_bfloat16(self.device)):
                    output = network(images.contiguous(memory_format=torch.channels_last))
                detection_loss(output, cover, weight, boxes, classes).backward()
                steps += 1
                warm_up = steps / _WARM_UP_STEPS
                decay = (1.01 - progress) / _DECAY_SHARE
                optimiser.step(min(warm_up, 1, decay))

                now = time.monotonic()
                if not self.steps:
                    progress = min(1, start + (1 - start) * (now - began) / max(deadline - began, 1e-3))
                elif now > deadline:
                    progress = 1
                else:
                    progress = min(1, start + steps / self.steps)
                report(progress)
                if now - last_saved > _SECONDS_BETWEEN_CHECKPOINTS:
                    checkpoint.save(network, progress)
                    last_saved = now
        finally:
            checkpoint.save(network, progress)
        return steps

    def _follow_schedules(self, progress: float) -> None:
        if self.staged:
            schedules.unfreeze(self.network, progress)
        if self.measure_difficulty and self.grades is None and progress >= schedules.DIFFICULTY_MEASURED_AT:
            self.grades = schedules.grades_by_difficulty(self.pictures, self.measure_difficulty())

    def _batch(self, progress: float) -> list[Tensor]:
        """Crops and their targets' cover, weight, boxes and classes. Pictures with more objects are drawn more."""
        if self.grades is None:
            allowed = np.arange(len(self.pictures))
        else:
            allowed = schedules.in_curriculum(self.grades, progress)
        odds = np.sqrt([1 + len(self.pictures[index].objects) for index in allowed])
        batch_size = max(_SMALLEST_BATCH, round(PIXELS_A_STEP[self.device] / self.cropper.side**2))
        samples = []
        for index in self.rng.choice(allowed, batch_size, p=odds / odds.sum()):
            planes, target = self.cropper.draw(self.pictures[index])
            samples.append((planes, target.cover, target.weight, target.boxes, target.classes))
        return [torch.from_numpy(np.stack(arrays)).to(self.device) for arrays in zip(*samples, strict=True)]


def _has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())
