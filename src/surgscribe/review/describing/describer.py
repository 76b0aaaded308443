"""What `describe` needs of a model, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from surgscribe.captioning.predictor import Watched
from surgscribe.core.scene import Instrument
from surgscribe.core.timeline import Origin, Status
from surgscribe.encoders.cache import Vectors
from surgscribe.review.describing.journal import Arrays, Entry
from surgscribe.review.describing.sampling import Sampling

UNMEASURED = "Its accuracy on this recording is not known. A confidence is an estimate."
NOTHING = np.zeros(0, np.float32)


class Picture(NamedTuple):
    """A frame that is not blank."""

    whole: Image.Image
    small: Image.Image
    detections: Sequence[Instrument]


class Observation(NamedTuple):
    number: int
    status: Status
    vector: Vectors = NOTHING
    phases: Vectors = NOTHING
    """The chance of each."""
    watched: Watched | None = None


class Describer(ABC):
    key: str
    """Changes with anything in the model that changes its descriptions."""
    origin: Origin
    trained_on: Sequence[str] = ()
    """The training videos' names and, where known, their digests."""
    warnings: Sequence[str] = ()
    phases: Sequence[str] = ()
    phase_change: float = 12.0
    """What a change of phase costs in smoothing. At 12, a sure phase must last about 5 s."""
    instruments: Sequence[str] = ()
    phrases: dict[str, dict[str, list[str]]]
    run: dict[str, Any]
    """What each line of frames.jsonl says of the model."""

    def lanes(self) -> AbstractContextManager[int]:
        """Prepare for `look`, and yield how many threads should call it at once."""
        return nullcontext(1)

    def vouches_for(self, picture: Picture) -> bool:
        """Whether a described frame surely shows no face, and so may become a key frame."""
        return True

    @abstractmethod
    def look(self, pictures: Sequence[Picture]) -> list[tuple[Status, Arrays]]:
        """What to keep of each picture. Called from several threads."""

    @abstractmethod
    def observe(self, sampling: Sampling, entries: Iterator[Entry]) -> Iterator[Observation]:
        """One for each entry that is still `described`, in order, from what `look` kept."""
