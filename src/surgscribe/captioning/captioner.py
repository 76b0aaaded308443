"""The interface that every captioner has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.corpus import Corpus
from surgscribe.captioning.graphs import Graph

Weights = dict[str, NDArray[Any]]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


S = TypeVar("S", bound=Settings)


class Epoch(NamedTuple):
    loss: float
    dev_loss: float | None = None
    dev_cider_d: float | None = None

    def cost(self, criterion: str) -> float:
        """Lower is better."""
        return (self.dev_loss or 0) if criterion == "loss" else -(self.dev_cider_d or 0)


@dataclass(frozen=True)
class Selection:
    """How long to train, as found on development sequences."""

    epochs: int
    history: tuple[Epoch, ...]
    captions: tuple[Caption, ...]
    """Of the development scenes, after the chosen epoch."""

    def to_dict(self) -> dict[str, Any]:
        captions = [caption.to_dict() for caption in self.captions]
        return {"epochs": self.epochs, "history": self.history, "captions": captions}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        history = tuple(Epoch(*epoch) for epoch in record["history"])
        return cls(record["epochs"], history, tuple(map(Caption.from_dict, record["captions"])))


class Captioner(ABC, Generic[S]):
    """Built from its settings and corpus, then either fitted or given stored weights.

    Only `caption` must be written. One that learns adds `fit`, `weights` and `load_weights`.
    """

    trains_in_epochs: ClassVar[bool] = False
    learns_from_memory: ClassVar[bool] = False
    """Whether its weights stay valid when scenes are added to its corpus."""
    reads_pixels: ClassVar[bool] = False
    """Whether it gets each frame's picture, and no boxes or features."""

    def __init__(self, settings: S, corpus: Corpus, seed: int, device: str | None) -> None:
        self.settings = settings
        self.corpus = corpus
        self.seed = seed

    @staticmethod
    def reach(settings: S) -> float:
        """How many seconds before and after a scene it looks."""
        return 0.0

    def seconds_to_fit(self) -> float:
        """Roughly, on this machine; for one epoch if it trains in epochs."""
        return 0.0

    def select(self, dev: Corpus, checkpoint: Path) -> Selection:
        """Train while watching `dev`. Only for those that train in epochs."""
        raise NotImplementedError

    def fit(self, epochs: int | None, checkpoint: Path) -> None:
        """Learn from the corpus, going on from `checkpoint` if an earlier run left one."""

    @abstractmethod
    def caption(self, queries: Sequence[Graph], frames: Sequence[Graph]) -> list[Caption]:
        """Caption each query. `frames` holds the queries and their neighbours within reach."""

    def weights(self) -> Weights:
        """All that `fit` learned."""
        return {}

    def load_weights(self, weights: Weights) -> None:
        """In place of `fit`, when a saved model is opened."""
