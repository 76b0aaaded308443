"""The one training loop: AdamW with cosine annealing, early stopping and checkpoints."""

import json
import logging
import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.captioner import Epoch, Selection
from surgscribe.captioning.corpus import Corpus
from surgscribe.captioning.neural.settings import NeuralSettings
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.progress import progress_bar
from surgscribe.core.writing import staged_file
from surgscribe.encoders.hardware import has_fast_bfloat16
from surgscribe.scoring import cider_d

if TYPE_CHECKING:
    from surgscribe.captioning.neural.captioner import NeuralCaptioner

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_CHECKPOINTS = 45.0


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make a block repeat exactly, and leave the caller's random state as it was."""
    on_gpu = device.type == "cuda"
    was_deterministic = torch.are_deterministic_algorithms_enabled()
    with torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.manual_seed(seed)
        if on_gpu and not was_deterministic:
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.use_deterministic_algorithms(True, warn_only=True)
        try:
            yield
        finally:
            if on_gpu and not was_deterministic:
                torch.use_deterministic_algorithms(False)


def training_precision(settings: NeuralSettings, device: torch.device) -> torch.autocast:
    is_fast = settings.precision == "auto" and has_fast_bfloat16(device)
    return torch.autocast(device.type, torch.bfloat16, is_fast or settings.precision == "bfloat16")


def _limit_kernel_caches() -> None:
    """Packed batches seldom share a shape, so oneDNN would keep 800 MB of bfloat16 kernels."""
    for name in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(name, "128")


class Trainer:
    """Each epoch draws its randomness from the seed and its own number. A checkpoint therefore
    needs only weights and optimiser state, and a resumed run equals an unbroken one."""

    def __init__(self, captioner: "NeuralCaptioner[Any]", checkpoint: Path) -> None:
        self.captioner = captioner
        self.settings = settings = captioner.settings
        self.history: list[Epoch] = []
        self._dev_captions: Sequence[Caption] = ()
        self._checkpoint = checkpoint
        self._saved_at = time.monotonic()
        self._parameters = dict(captioner.network.named_parameters())
        self._rates = (
            settings.decoder_learning_rate or settings.learning_rate,
            settings.learning_rate,
        )
        groups = [
            {
                "params": [
                    p
                    for name, p in self._parameters.items()
                    if name.startswith("decoder.") == is_decoder
                ]
            }
            for is_decoder in (True, False)
        ]
        self._optimizer = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
        _limit_kernel_caches()
        captioner.prepare()
        self._resume()
        captioner.weights_changed()

    def fit(self, epochs: int) -> None:
        while len(self.history) < epochs:
            self._record(Epoch(self.run_epoch()), epochs)

    def select(self, dev: Corpus) -> Selection:
        """Train until `patience` epochs have passed since the best one."""
        references = [example.reference.text for example in dev.examples]
        most = self.settings.max_epochs
        while len(self.history) < min(
            most, _best(self.history, self.settings.select_by) + self.settings.patience
        ):
            epoch = Epoch(self.run_epoch(), self.captioner.cross_entropy(dev))
            if self.settings.select_by == "cider_d" or self._is_best(epoch):
                captions = self.captioner.caption(dev.graphs, dev.frames)
                score = cider_d([caption.text for caption in captions], references)
                epoch = epoch._replace(dev_cider_d=score)
                if self._is_best(epoch):
                    self._dev_captions = captions
            self._record(epoch, most)
        return self._progress()

    def run_epoch(self) -> float:
        """Train on every example once, and give the mean loss."""
        captioner, settings, epoch = self.captioner, self.settings, len(self.history)
        examples = captioner.corpus.examples
        random = np.random.default_rng([captioner.seed, epoch])
        order = random.permutation(len(examples))
        batches = np.split(order, range(settings.batch_size, len(order), settings.batch_size))
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = annealed(rate, settings.final_learning_rate, epoch, settings.max_epochs)
        total = 0.0
        with (
            seeded(int(random.integers(1 << 62)), captioner.device),
            progress_bar(f"Epoch {epoch + 1}", len(batches)) as advance,
        ):
            for step, batch in enumerate(batches, start=1):
                captioner.network.train()
                with training_precision(settings, captioner.device):
                    loss = captioner.loss([examples[index] for index in batch], random)
                self._descend(loss)
                total += loss.item() * len(batch)
                captioner.network.eval()
                captioner.weights_changed(step if step < len(batches) else None)
                advance(1)
        if not math.isfinite(total):
            raise SurgscribeError(
                f"The loss overflowed in epoch {epoch + 1}. Lower learning_rate, or scale features."
            )
        return total / len(examples)

    def _descend(self, loss: torch.Tensor) -> None:
        self._optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(
            self._parameters.values(), self.settings.gradient_clip, foreach=True
        )
        self._optimizer.step()

    def _progress(self) -> Selection:
        epochs = _best(self.history, self.settings.select_by)
        return Selection(epochs, tuple(self.history), tuple(self._dev_captions))

    def _is_best(self, epoch: Epoch) -> bool:
        return _best([*self.history, epoch], self.settings.select_by) > len(self.history)

    def _record(self, epoch: Epoch, most: int) -> None:
        self.history.append(epoch)
        if time.monotonic() - self._saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
            self._save()
        names = "loss", "dev loss", "dev CIDEr-D"
        figures = (f"{n} {v:.4f}" for n, v in zip(names, epoch, strict=True) if v is not None)
        logger.info("Epoch %d/%d: %s", len(self.history), most, ", ".join(figures))

    def _save(self) -> None:
        tensors = {name: parameter.data for name, parameter in self._parameters.items()}
        for name, parameter in self._parameters.items():
            state = self._optimizer.state.get(parameter, {})
            tensors |= {f"{name}/{kind}": value for kind, value in state.items()}
        progress = json.dumps(self._progress().to_dict())
        with staged_file(self._checkpoint) as staged:
            try:
                save_file(tensors, staged, {"progress": progress})
            except SafetensorError as error:
                raise OSError(str(error)) from error
        self._saved_at = time.monotonic()

    def _resume(self) -> None:
        if not self._checkpoint.exists():
            return
        try:
            with safe_open(self._checkpoint, "pt", str(self.captioner.device)) as file:
                progress = Selection.from_dict(json.loads(file.metadata()["progress"]))
                tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        except (SafetensorError, ValueError):
            logger.warning("The checkpoint of an earlier run is damaged; starting again.")
            return
        for key, tensor in tensors.items():
            name, _, kind = key.partition("/")
            if kind:
                self._optimizer.state[self._parameters[name]][kind] = tensor
            else:
                self._parameters[name].data.copy_(tensor)
        self.history, self._dev_captions = list(progress.history), progress.captions
        logger.info("Resuming after epoch %d.", len(self.history))


def annealed(rate: float, final: float, epoch: int, epochs: int) -> float:
    return final + (rate - final) * (1 + math.cos(math.pi * min(epoch / epochs, 1))) / 2


def _best(history: list[Epoch], criterion: str) -> int:
    """The number of the first best epoch, counting from 1; or 0 before any."""
    costs = [epoch.cost(criterion) for epoch in history]
    return costs.index(min(costs)) + 1 if costs else 0
