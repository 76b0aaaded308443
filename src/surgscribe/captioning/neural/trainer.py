"""Train a neural captioner: cosine annealing by epoch, and early stopping."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.captioner import Epoch, Selection
from surgscribe.captioning.corpus import Corpus, Example
from surgscribe.captioning.graphs import Graph
from surgscribe.captioning.neural.settings import NeuralSettings
from surgscribe.core.progress import progress_bar
from surgscribe.encoders.hardware import has_fast_bfloat16
from surgscribe.perception.training_loop import TrainingLoop, annealed
from surgscribe.scoring import cider_d

logger = logging.getLogger(__name__)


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


class Trainable(Protocol):
    """What training needs of a `NeuralCaptioner`."""

    corpus: Corpus
    seed: int
    device: torch.device

    @property
    def settings(self) -> NeuralSettings: ...
    @property
    def network(self) -> torch.nn.Module: ...
    def prepare(self) -> None: ...
    def weights_changed(self, step: int | None = None) -> None: ...
    def loss(self, batch: Sequence[Example], random: np.random.Generator) -> torch.Tensor: ...
    def cross_entropy(self, corpus: Corpus) -> float: ...
    def caption(self, queries: Sequence[Graph], frames: Sequence[Graph]) -> list[Caption]: ...


class Trainer:
    def __init__(self, captioner: Trainable, checkpoint: Path) -> None:
        self.captioner = captioner
        self.settings = settings = captioner.settings
        self.history: list[Epoch] = []
        self._dev_captions: Sequence[Caption] = ()
        self._loop = TrainingLoop(
            captioner.network,
            checkpoint,
            captioner.seed,
            settings.weight_decay,
            settings.gradient_clip,
            apart="decoder.",
        )
        _limit_kernel_caches()
        captioner.prepare()
        if stored := self._loop.resume():
            progress = Selection.from_dict(stored)
            self.history, self._dev_captions = list(progress.history), progress.captions
            logger.info("Resuming after epoch %d.", len(self.history))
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
        random = self._loop.random(epoch)
        order = random.permutation(len(examples))
        batches = np.split(order, range(settings.batch_size, len(order), settings.batch_size))
        rates = [
            annealed(rate, settings.final_learning_rate, epoch, settings.max_epochs)
            for rate in (
                settings.decoder_learning_rate or settings.learning_rate,
                settings.learning_rate,
            )
        ]

        def loss_of(batch: NDArray[np.int64]) -> torch.Tensor:
            with training_precision(settings, captioner.device):
                return captioner.loss([examples[index] for index in batch], random)

        total = 0.0
        with (
            seeded(int(random.integers(1 << 62)), captioner.device),
            progress_bar(f"Epoch {epoch + 1}", len(batches)) as advance,
        ):
            for step, loss in enumerate(self._loop.steps(batches, loss_of, lambda _: rates), 1):
                total += loss * len(batches[step - 1])
                captioner.weights_changed(step if step < len(batches) else None)
                advance(1)
        return total / len(examples)

    def _progress(self) -> Selection:
        epochs = _best(self.history, self.settings.select_by)
        return Selection(epochs, tuple(self.history), tuple(self._dev_captions))

    def _is_best(self, epoch: Epoch) -> bool:
        return _best([*self.history, epoch], self.settings.select_by) > len(self.history)

    def _record(self, epoch: Epoch, most: int) -> None:
        self.history.append(epoch)
        self._loop.save_if_due(self._progress().to_dict())
        names = "loss", "dev loss", "dev CIDEr-D"
        figures = (f"{n} {v:.4f}" for n, v in zip(names, epoch, strict=True) if v is not None)
        logger.info("Epoch %d/%d: %s", len(self.history), most, ", ".join(figures))


def _best(history: list[Epoch], criterion: str) -> int:
    """The number of the first best epoch, counting from 1; or 0 before any."""
    costs = [epoch.cost(criterion) for epoch in history]
    return costs.index(min(costs)) + 1 if costs else 0
