"""The one training loop, for patch networks and neural captioners: AdamW, with checkpoints."""

import json
import logging
import math
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.writing import staged_file

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_CHECKPOINTS = 45.0

Batch = TypeVar("Batch")


class TrainingLoop:
    """Each epoch draws its randomness from the seed and its own number. A checkpoint therefore
    needs only weights and optimiser state, and a resumed run equals an unbroken one.

    The weights whose names start with `apart` form a first group, with a rate of its own.
    """

    def __init__(
        self,
        network: nn.Module,
        checkpoint: Path,
        seed: int,
        weight_decay: float,
        gradient_clip: float | None = None,
        apart: str | None = None,
    ) -> None:
        self._network, self._checkpoint, self._seed = network, checkpoint, seed
        self._parameters = dict(network.named_parameters())
        self._gradient_clip, self._saved_at = gradient_clip, time.monotonic()
        groups: dict[bool, list[Tensor]] = {True: [], False: []} if apart else {False: []}
        for name, parameter in self._parameters.items():
            groups[bool(apart and name.startswith(apart))].append(parameter)
        self._optimizer = torch.optim.AdamW(
            [{"params": group} for group in groups.values()], weight_decay=weight_decay, fused=True
        )

    def random(self, epoch: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, epoch])

    def steps(
        self,
        batches: Sequence[Batch],
        loss_of: Callable[[Batch], Tensor],
        rates: Callable[[int], Sequence[float]],
    ) -> Iterator[float]:
        """Take a step for each batch, and yield its loss. `rates` gives each group's at a step."""
        for step, batch in enumerate(batches):
            for group, rate in zip(self._optimizer.param_groups, rates(step), strict=True):
                group["lr"] = rate
            self._network.train()
            loss = loss_of(batch)
            self._optimizer.zero_grad()
            loss.backward()
            if self._gradient_clip:
                nn.utils.clip_grad_norm_(
                    self._parameters.values(), self._gradient_clip, foreach=True
                )
            self._optimizer.step()
            self._network.eval()
            if not math.isfinite(value := loss.item()):
                raise SurgscribeError(
                    "The loss overflowed. Lower learning_rate, or scale features."
                )
            yield value

    def save_if_due(self, progress: Any) -> None:
        """Call this between epochs. `progress` is anything that JSON can hold."""
        if time.monotonic() - self._saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
            self.save(progress)

    def save(self, progress: Any) -> None:
        tensors = {name: parameter.data for name, parameter in self._parameters.items()}
        for name, parameter in self._parameters.items():
            state = self._optimizer.state.get(parameter, {})
            tensors |= {f"{name}/{kind}": value for kind, value in state.items()}
        text = json.dumps(progress)
        with staged_file(self._checkpoint) as staged:
            try:
                save_file(tensors, staged, {"progress": text, "checksum": _crc(text, tensors)})
            except SafetensorError as error:
                raise OSError(str(error)) from error
        self._saved_at = time.monotonic()

    def resume(self) -> Any:
        """Go back to the checkpoint, and return its progress; or None if there is none."""
        if not self._checkpoint.exists():
            return None
        device = str(next(self._network.parameters()).device)
        try:
            with safe_open(self._checkpoint, "pt", device) as file:
                notes = file.metadata()
                tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            progress = json.loads(text := notes["progress"])
            if "checksum" in notes and notes["checksum"] != _crc(text, tensors):
                raise ValueError("it has changed")
        except (SafetensorError, ValueError, LookupError, TypeError):
            logger.warning("The checkpoint of an earlier run is damaged; starting again.")
            return None
        for key, tensor in tensors.items():
            name, _, kind = key.partition("/")
            if kind:
                self._optimizer.state[self._parameters[name]][kind] = tensor
            else:
                self._parameters[name].data.copy_(tensor)
        return progress


def _crc(progress: str, tensors: dict[str, Tensor]) -> str:
    crc = zlib.crc32(progress.encode())
    for name, tensor in sorted(tensors.items()):
        content = tensor.cpu().flatten().view(torch.uint8).numpy().data
        crc = zlib.crc32(content, zlib.crc32(name.encode(), crc))
    return str(crc)


def annealed(rate: float, final: float, step: float, steps: float) -> float:
    return final + (rate - final) * (1 + math.cos(math.pi * min(step / steps, 1))) / 2
