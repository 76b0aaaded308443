"""What a model is made of. It has the parts that its training labels could teach."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, Field

from surgscribe.captioning.captioner import Captioner, Epoch
from surgscribe.captioning.graphs import Recipe
from surgscribe.captioning.statements import UNMEASURED_CAUTION
from surgscribe.core.migrations import current_version
from surgscribe.core.scene import UNLABELLED, Labelled
from surgscribe.core.version import __version__
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.perception.card import PerceptionCard

if TYPE_CHECKING:
    from surgscribe.perception.perception import Perception


class Card(BaseModel):
    """What `model.json` says about a model."""

    format_version: int = current_version("model")
    version: str = __version__
    model: str
    """The captioner's name or, where there is none, what the model recognises."""
    settings: dict[str, Any] | None = None
    """The captioner's, if there is one."""
    recipe: Recipe
    seed: int = 0
    data: str = ""
    trained_on: tuple[str, ...] = ()
    digests: dict[str, tuple[str, ...]] = Field(default={}, repr=False)
    """By sequence, of its video or images, which tell it under any name."""
    epochs: int | None = None
    selected_on: tuple[str, ...] = ()
    """The development sequences that chose `epochs`."""
    selection: tuple[Epoch, ...] = Field(default=(), repr=False)
    detector: PerceptionCard | None = None
    caution: float = UNMEASURED_CAUTION
    accuracy: str | None = None
    """What is known of how often it is right, in a few sentences."""
    measured: dict[str, Any] | None = Field(default=None, repr=False)
    """Its scores on the training videos, each left out in turn."""

    def also_trained_on(
        self, sequences: Iterable[str], digests: Mapping[str, Iterable[str]]
    ) -> Self:
        joined = {
            name: tuple(dict.fromkeys([*self.digests.get(name, ()), *more]))
            for name, more in digests.items()
        }
        trained_on = tuple(dict.fromkeys([*self.trained_on, *sequences]))
        return self.model_copy(update={"trained_on": trained_on, "digests": self.digests | joined})


@dataclass(frozen=True, repr=False, eq=False)
class Parts:
    card: Card
    vocabulary: Vocabulary
    captioner: Captioner[Any] | None = None
    perception: "Perception | None" = None
    """Makes scenes from raw pictures."""
    device: str | None = None

    @cached_property
    def speaks_of(self) -> Labelled:
        """The parts of the scenes that it predicts."""
        seen = self.perception.card if self.perception else PerceptionCard("", "")
        has_graphs = bool(self.captioner) and self.card.recipe.inputs != "pixels"
        actions = bool(seen.actions or self.captioner)
        instruments, anatomy = bool(seen.classes or has_graphs), frozenset(seen.anatomy)
        return UNLABELLED._replace(instruments=instruments, actions=actions, anatomy=anatomy)

    @cached_property
    def most_of_class(self) -> Counter[str]:
        """In any one scene that the captioner knows."""
        most = Counter[str]()
        for example in self.captioner.corpus.examples if self.captioner else ():
            most |= Counter(tool.name for tool in example.instruments)
        return most
