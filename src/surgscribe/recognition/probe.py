"""A fitted linear probe: complete by itself, and ready for recordings that have no labels."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field
from safetensors import SafetensorError
from safetensors import numpy as tensors

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import PROBE_FILE
from surgscribe.core.logistic import Linear, probabilities
from surgscribe.core.migrations import current_version
from surgscribe.core.reading import read_bytes, read_document
from surgscribe.core.table import Table
from surgscribe.core.version import __version__
from surgscribe.core.writing import check_folder, staged_folder, verify, write_text
from surgscribe.encoders import POOLING, Encoder, embed_windows, frame_times_of, load_encoder
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.precomputed import PrecomputedEncoder
from surgscribe.perception.out_of_distribution import Familiarity
from surgscribe.perception.phase_order import PhaseOrder
from surgscribe.recognition.fitting import Choice
from surgscribe.scoring.workflow import Task
from surgscribe.video.sources import ImageSequence, Recording, VideoFile
from surgscribe.video.windows import MAX_WINDOW

if TYPE_CHECKING:
    import pandas

T = TypeVar("T")

_WEIGHTS_FILE = "weights.safetensors"
_FAMILIAR_FILE = "familiar.safetensors"
_ORDER_FILE = "order.safetensors"


class ProbeCard(BaseModel):
    """All that a probe is, apart from its weights."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: int = current_version("probe")
    version: str = __version__
    task: Task
    encoder: str
    """What `load_encoder` takes. The encoder brings its own preprocessing."""
    encoder_key: str
    precision: str
    window: int = Field(ge=1, le=MAX_WINDOW)
    fps: float = Field(gt=0, le=1000)
    """The rate of a window's frames."""
    pooling: str = POOLING
    choice: Choice
    dataset: str
    data: str
    """The fingerprint of the training labels."""
    training_videos: tuple[str, ...]
    digests: tuple[str, ...] = Field(repr=False)
    """Of training videos and images, which tell them under any name."""
    knows_surgery: bool
    """Whether they look like surgery, as a phantom does not."""
    accuracy: float | None
    """On the training videos, each left out in turn, if there were enough."""


class Recognised(NamedTuple):
    times: NDArray[np.float64]
    probabilities: NDArray[np.float64]
    """Times by classes."""
    labels: list[tuple[str, ...]]
    """At each time the likeliest class or, in a multi-label task, those above the threshold."""

    def __repr__(self) -> str:
        return repr(self._table())

    def to_pandas(self) -> "pandas.DataFrame":
        return self._table().to_pandas()

    def _table(self) -> Table:
        rows = list(zip(self.times.tolist(), map("; ".join, self.labels), strict=True))
        return Table("Recognised", ["time", "labels"], rows, digits=2)


@dataclass(frozen=True)
class Probe:
    card: ProbeCard
    linear: Linear
    familiarity: Familiarity | None = None
    """Tells `describe` which frames are like the training videos. Older probes have none."""
    phase_order: PhaseOrder | None = None
    """For `describe`. `recognise` and the scores take each frame by itself."""

    def __repr__(self) -> str:
        card = self.card
        return f"<Probe on {card.encoder}, fitted to {card.dataset}: {card.task}>"

    @property
    def task(self) -> Task:
        return self.card.task

    def probabilities(self, features: Vectors) -> NDArray[np.float64]:
        """Each class's probability for rows of `embed_windows`."""
        if features.shape[1] != len(self.linear.weights):
            raise SurgscribeError(
                f"This probe takes {len(self.linear.weights)} features from {self.card.encoder}, "
                f"but was given {features.shape[1]}. Use the encoder that it was fitted on."
            )
        return probabilities(self.linear.logits(features), self.task.multi_label)

    def load_encoder(self, device: str | None = None) -> Encoder:
        """The encoder that this probe was fitted on, refused if it has changed since."""
        card = self.card
        encoder = load_encoder(card.encoder, device=device, precision=card.precision)
        # A folder of precomputed embeddings changes with every recording that is added to it.
        if encoder.key != card.encoder_key and not isinstance(encoder, PrecomputedEncoder):
            raise SurgscribeError(
                f"The weights or preprocessing of {card.encoder} have changed since this probe "
                "was fitted. Restore that version, or fit the probe again."
            )
        if card.precision != "float32":
            from surgscribe.encoders.hardware import choose_device
            from surgscribe.encoders.kernels import runs_fast

            # The lower precisions stand in for float32, which any hardware has.
            if not runs_fast(card.precision, choose_device(device)):
                return load_encoder(card.encoder, device=device, precision="float32")
        return encoder

    def recognise(
        self,
        recording: Recording | Path | str,
        *,
        fps: float | None = None,
        encoder: Encoder | str | Path | None = None,
    ) -> Recognised:
        """Label every image of a sequence, or a video `fps` times a second (default: as fitted)."""
        card, encoder = self.card, load_encoder(encoder) if encoder else self.load_encoder()
        if isinstance(recording, str | Path):
            path = Path(recording)
            recording = ImageSequence.from_folder(path) if path.is_dir() else VideoFile(path)
        times = frame_times_of(encoder, recording).moments(fps or card.fps)
        windows = embed_windows(encoder, recording, times, [card.window], spacing=1 / card.fps)
        scores = self.probabilities(windows[card.window])
        if self.task.multi_label:
            chosen = [np.flatnonzero(row >= card.choice.threshold) for row in scores]
        else:
            chosen = list(scores.argmax(axis=1, keepdims=True))
        labels = [tuple(self.task.classes[index] for index in row) for row in chosen]
        return Recognised(times, scores, labels)

    def save(self, folder: Path | str, force: bool = False) -> None:
        check_folder(folder := Path(folder), force)
        with staged_folder(folder, PROBE_FILE) as staged:
            fields = self.card.model_dump(mode="json") | {"choice": self.card.choice._asdict()}
            write_text(staged / PROBE_FILE, json.dumps(fields, indent=1) + "\n")
            (staged / _WEIGHTS_FILE).write_bytes(tensors.save(self.linear._asdict()))
            for name, part in ((_FAMILIAR_FILE, self.familiarity), (_ORDER_FILE, self.phase_order)):
                if part:
                    (staged / name).write_bytes(tensors.save(part.weights()))

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        path, weights = Path(folder, PROBE_FILE), Path(folder, _WEIGHTS_FILE)
        remedy = "Copy the whole folder again, or fit the probe anew."
        card = read_document(path, ProbeCard, "probe", remedy)
        verify(Path(folder), remedy, PROBE_FILE)
        try:
            linear = Linear(**tensors.load(read_bytes(weights)))
        except (SafetensorError, TypeError, KeyError) as error:
            raise SurgscribeError(f"{weights} is damaged ({error}). {remedy}") from error
        fits = linear.weights.shape[1:] == linear.bias.shape == (len(card.task.classes),)
        if not fits or not all(np.isfinite(array).all() for array in linear):
            raise SurgscribeError(f"{weights} does not belong to {path}. {remedy}")

        def optional(name: str, stored: Callable[[Mapping[str, Any]], T]) -> T | None:
            try:
                file = Path(folder, name)
                return stored(tensors.load(read_bytes(file))) if file.exists() else None
            except (SafetensorError, LookupError) as error:
                raise SurgscribeError(f"{file} is damaged ({error}). {remedy}") from error

        familiarity = optional(_FAMILIAR_FILE, Familiarity.stored)
        return cls(card, linear, familiarity, optional(_ORDER_FILE, PhaseOrder.stored))
