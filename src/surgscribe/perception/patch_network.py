"""What the light networks on a frozen backbone's patches share: their first layer and training."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from surgscribe.core.cache import cache_folder
from surgscribe.encoders.hardware import has_fast_bfloat16
from surgscribe.perception.backbone import FrameFeatures
from surgscribe.perception.training_loop import TrainingLoop, annealed

BATCH = 16
_DROPOUT = 0.3
_REDUNDANT = 128
"""With fewer features than this, none can be spared for dropout."""
_PASSES = 14
_LEAST_STEPS, _MOST_STEPS = 250, 2000
_EPOCHS = 25
"""Equal shares of the steps, between which a checkpoint may be saved."""
_LEARNING_RATE = 4e-3
_WARM_UP = 0.1


class Effort(NamedTuple):
    seed: int
    device: torch.device
    advance: Callable[[float], None]
    """Is told of each share of the work that is done. They add up to 1."""
    finished: list[Path] | None = None
    """If given, a finished network keeps its checkpoint and lists it here. The caller deletes them
    once all its networks are fitted, so that a killed run fits none twice."""

    def share(self, part: float) -> Self:
        return self._replace(advance=lambda done: self.advance(done * part))


class PatchNetwork(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.project = nn.Linear(features, width)

    def initialise(self, random: np.random.Generator) -> None:
        """PyTorch's usual weights, but not from its one generator, which all threads share."""
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                bound = layer.weight[0].numel() ** -0.5
                for part in layer.parameters():
                    part.data.copy_(torch.from_numpy(random.uniform(-bound, bound, part.shape)))

    def fit(
        self,
        features: Sequence[FrameFeatures],
        targets: Sequence[Tensor],
        present: NDArray[Any],
        loss: Callable[[Any, list[Tensor], bool], Tensor],
        effort: Effort,
    ) -> Self:
        """`present` says which classes each frame shows. `loss` gets the network's answer, a
        batch's targets, and whether it was mirrored."""
        grids = [torch.from_numpy(frame.grid) for frame in features]
        self.initialise(np.random.default_rng(effort.seed))
        self.mean, self.scale = standardisation(grids)
        # Frames with a rare class are drawn more often; empty ones as the commonest are.
        counts = present.sum(axis=0).clip(min=1)
        importance = (
            (present * np.sqrt(counts.max() / counts)).max(axis=1).clip(min=1).astype(float)
        )
        shares = importance / importance.sum()
        steps = int(np.clip(_PASSES * len(grids) / BATCH, _LEAST_STEPS, _MOST_STEPS)) // _EPOCHS

        def loss_of(random: np.random.Generator, rows: NDArray[np.int64]) -> Tensor:
            batch = torch.stack([grids[row] for row in rows]).to(effort.device)
            wanted = [part[rows].to(effort.device) for part in targets]
            is_mirrored = random.random() < 0.5
            return loss(self(batch.flip(2) if is_mirrored else batch, random), wanted, is_mirrored)

        def rates(epoch: int, step: int) -> list[float]:
            done = (epoch + (step + 1) / steps) / _EPOCHS
            rate = annealed(_LEARNING_RATE, 0, max(done - _WARM_UP, 0), 1 - _WARM_UP)
            return [rate * min(done / _WARM_UP, 1)]

        key = hashlib.sha256(np.array([effort.seed, steps]).tobytes())
        for part in (*(frame.pooled for frame in features), *(t.numpy() for t in targets)):
            key.update(part.tobytes())
        checkpoint = cache_folder("training") / f"head-{key.hexdigest()[:16]}.safetensors"
        loop = TrainingLoop(self.to(effort.device), checkpoint, effort.seed, weight_decay=0.05)
        effort.advance((first := loop.resume() or 0) / _EPOCHS)
        for epoch in range(first, _EPOCHS):
            random = loop.random(epoch)
            batches = list(random.choice(len(grids), (steps, BATCH), p=shares))
            for _ in loop.steps(batches, partial(loss_of, random), partial(rates, epoch)):
                effort.advance(1 / (steps * _EPOCHS))
            loop.save_if_due(epoch + 1)
        if effort.finished is None:
            checkpoint.unlink(missing_ok=True)
        else:
            loop.save(_EPOCHS)
            effort.finished.append(checkpoint)
        return self.cpu().eval()

    def named(self, name: str) -> dict[str, NDArray[Any]]:
        return {f"{name}.{part}": array.numpy() for part, array in self.state_dict().items()}

    def restored(self, weights: Mapping[str, NDArray[Any]], name: str) -> Self:
        self.load_state_dict({n: torch.tensor(weights[f"{name}.{n}"]) for n in self.state_dict()})
        return self.eval()

    def _project(self, grids: Tensor, random: np.random.Generator | None) -> Tensor:
        """Standardising and dropout are folded into the weights, which are the smaller array."""
        gains = (1 / self.scale).expand(len(grids), -1)
        if random and len(self.scale) >= _REDUNDANT:
            kept = torch.from_numpy(random.random(gains.shape) >= _DROPOUT).to(gains.device)
            gains = gains * kept / (1 - _DROPOUT)
        weights = gains[..., None] * self.project.weight.T
        bias = self.project.bias - self.mean @ weights
        is_rough = random and len(self.scale) >= _REDUNDANT and has_fast_bfloat16(gains.device)
        kind = torch.bfloat16 if is_rough else torch.float32
        rows = torch.bmm(grids.flatten(1, 2).to(kind), weights.to(kind)) + bias[:, None]
        return rows.view(*grids.shape[:3], -1)


def mixing_blocks(width: int, count: int) -> nn.ModuleList:
    """Each lets a patch see two more of its neighbours each way."""
    return nn.ModuleList(
        nn.Sequential(
            nn.Conv2d(width, width, 5, padding=2, groups=width),
            nn.GELU(),
            nn.Conv2d(width, width, 1),
        )
        for _ in range(count)
    )


def standardisation(grids: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Each feature's mean and spread. One that hardly varies is not blown up."""
    sample = torch.stack(list(grids[:: 1 + len(grids) // 100])).flatten(0, 2).float()
    spread = sample.std(dim=0)
    return sample.mean(dim=0), spread.clamp(min=0.1 * float(spread.mean()) + 1e-6)
