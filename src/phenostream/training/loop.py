"""The training loop. Its progress is measured by the clock, so that it ends on time on any computer."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch

from phenostream.models.networks.detector import Network
from phenostream.training import schedules
from phenostream.training.crops import Cropper, Picture
from phenostream.training.loss import detection_loss
from phenostream.training.optimiser import Optimiser

PIXELS_A_STEP = {"cpu": 6 * 128**2, "cuda": 32 * 128**2}
_SECONDS_BETWEEN_CHECKPOINTS = 30


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    key: str
    """A digest of the data and the options. A checkpoint of anything else is not resumed."""

    def save(self, network: Network, progress: float) -> None:
        state = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
        safetensors.torch.save_file(state, partial := self.path.with_suffix(".partial"), {self.key: str(progress)})
        partial.replace(self.path)

    def restore(self, network: Network) -> float:
        """The share of training that is already done."""
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                progress = float(file.metadata()[self.key])
        except (OSError, KeyError, safetensors.SafetensorError):
            return 0.0
        network.load_state_dict(safetensors.torch.load_file(self.path))
        return progress


@dataclass
class Lesson:
    network: Network
    pictures: list[Picture]
    cropper: Cropper
    rng: np.random.Generator
    device: str
    grades: np.ndarray | None = None
    measure_difficulty: Callable[[], np.ndarray] | None = None
    staged: bool = False
    steps: int | None = None
    """If given, progress is counted in steps, unless the clock runs out first."""

    def teach(self, start: float, deadline: float, checkpoint: Checkpoint, report: Callable[[float], None]) -> int:
        """From the share `start` to the end, by `deadline` on the monotonic clock. Returns the number of steps."""
        network = self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser, steps = Optimiser(network), 0
        began = saved = time.monotonic()
        progress = start
        try:
            while progress < 1:
                self._arrange(progress)
                network.train()
                images, *target = self._batch(progress)
                with torch.autocast(self.device, torch.bfloat16, enabled=_has_bfloat16(self.device)):
                    output = network(images.contiguous(memory_format=torch.channels_last))
                detection_loss(output, *target).backward()
                steps += 1
                optimiser.step(min(steps / 20, 1, (1.01 - progress) / 0.7))
                now = time.monotonic()
                if self.steps:
                    progress = 1 if now > deadline else min(1, start + steps / self.steps)
                else:
                    progress = min(1, start + (1 - start) * (now - began) / max(deadline - began, 1e-3))
                report(progress)
                if now - saved > _SECONDS_BETWEEN_CHECKPOINTS:
                    checkpoint.save(network, progress)
                    saved = now
        finally:
            checkpoint.save(network, progress)
        return steps

    def _arrange(self, progress: float) -> None:
        if self.staged:
            schedules.unfreeze(self.network, progress)
        if self.measure_difficulty and self.grades is None and progress >= schedules.DIFFICULTY_MEASURED_AT:
            self.grades = schedules.grades_by_difficulty(self.pictures, self.measure_difficulty())

    def _batch(self, progress: float) -> list[torch.Tensor]:
        allowed = (
            np.arange(len(self.pictures)) if self.grades is None else schedules.in_curriculum(self.grades, progress)
        )
        odds = np.sqrt([1 + len(self.pictures[index].objects) for index in allowed])
        count = max(3, round(PIXELS_A_STEP[self.device] / self.cropper.side**2))
        drawn = [
            self.cropper.draw(self.pictures[index]) for index in self.rng.choice(allowed, count, p=odds / odds.sum())
        ]
        columns = zip(*((planes, *vars(target).values()) for planes, target in drawn), strict=True)
        return [torch.from_numpy(np.stack(column)).to(self.device) for column in columns]


def _has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())
