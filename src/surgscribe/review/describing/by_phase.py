"""Describe at the level of phases, with a saved probe or with an encoder and prompts."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.logistic import probabilities
from surgscribe.core.timeline import Origin, Status
from surgscribe.datasets.captions import RUN_FORMAT_VERSION
from surgscribe.encoders import Encoder, embed_windows, unit_length
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.recordings import briefest_window
from surgscribe.encoders.registry import without_path
from surgscribe.recognition.probe import Probe
from surgscribe.recognition.prompts import Prompts
from surgscribe.recognition.published import known_zero_shot_accuracy
from surgscribe.recognition.zero_shot import WINDOW, embed_classes
from surgscribe.review.describing.describer import UNMEASURED, Describer, Observation, Picture
from surgscribe.review.describing.journal import Arrays, Entry
from surgscribe.review.describing.sampling import Sampling
from surgscribe.review.describing.screening import has_tissue_colours
from surgscribe.review.wording import label

_TEMPERATURE = 0.01
"""CLIP's, which turns cosines into chances. They are not calibrated."""
_SURGERY = ("A view of organs inside the body during surgery.",)
_ELSEWHERE = (
    "A photo of a person's face.",
    "A photo of people in a room.",
    "A slide with text on it.",
    "A television test pattern.",
)
_FRAMES_AT_ONCE = 2048


class PhaseDescriber(Describer):
    def __init__(
        self, encoder: Encoder, phases: Sequence[str], window: int, fps: float, screens: bool
    ) -> None:
        self._encoder, self._window, self._spacing = encoder, window, 1 / fps
        self._screens = self._screens_by_colour = screens
        self.phases = phases
        self.phrases = {"phases": {phase: [label(phase)] for phase in phases}}

    @abstractmethod
    def _chances(self, windows: Vectors) -> NDArray[np.float64]: ...

    @abstractmethod
    def _familiar(self, frames: Vectors) -> NDArray[np.bool_]: ...

    def _introduce(self, origin: Origin, content: object) -> None:
        self.origin, self.key = origin, fingerprint([self._encoder.identity, content])
        self.run = {"format_version": RUN_FORMAT_VERSION, "model": origin.model, "inputs": "pixels"}
        self.run["encoder"] = origin.encoder

    def look(self, pictures: Sequence[Picture]) -> list[tuple[Status, Arrays]]:
        passes = (not self._screens_by_colour or has_tissue_colours(p.small) for p in pictures)
        return [("described" if passed else "unfamiliar", {}) for passed in passes]

    def observe(self, sampling: Sampling, entries: Iterator[Entry]) -> Iterator[Observation]:
        """Embeddings go through the cache, which `embed`, `zero-shot` and `probe` share."""
        statuses = {entry.number: entry.status for entry in entries}
        every = [number for number, status in statuses.items() if status == "described"]
        recording = sampling.readable(set(statuses))
        briefest = briefest_window(self._encoder, self._window)
        for start in range(0, len(every), _FRAMES_AT_ONCE):
            numbers, lengths = every[start : start + _FRAMES_AT_ONCE], {briefest, self._window}
            rows = embed_windows(
                self._encoder, recording, sampling.times[numbers], lengths, spacing=self._spacing
            )
            chances = self._chances(rows[self._window]).astype(np.float32)
            familiar = self._familiar(rows[briefest]) | (not self._screens)
            for number, vector, phases, known in zip(
                numbers, rows[briefest], chances, familiar, strict=True
            ):
                described = Observation(number, "described", vector, phases)
                yield described if known else Observation(number, "unfamiliar")


class ProbeDescriber(PhaseDescriber):
    def __init__(self, probe: Probe, device: str | None, screens: bool) -> None:
        card = probe.card
        if card.task.multi_label:
            raise SurgscribeError(
                f"This probe recognises {card.task.name}s, of which a frame may have several. "
                "Give one for phases, steps or actions, or a model from `train`."
            )
        encoder = probe.load_encoder(device)
        super().__init__(encoder, card.task.classes, card.window, card.fps, screens)
        # A short window says that the classes are brief, as gestures are.
        self.phase_change = min(self.phase_change, 1 + card.window / card.fps)
        self._probe, self.trained_on = probe, card.training_videos
        self._screens_by_colour = screens and probe.familiarity is None
        if self._screens_by_colour:
            self.warnings = [
                "No key frames: this probe cannot tell faces from tissue. Fit it anew."
            ]
        origin = Origin(
            kind="probe",
            model=f"{card.task.name} probe",
            encoder=without_path(encoder.name),
            space=encoder.identity,
            training_videos=len(card.training_videos),
            accuracy=UNMEASURED,
        )
        self._introduce(origin, [card.model_dump(mode="json"), probe.linear.bias.tolist()])

    def vouches_for(self, picture: Picture) -> bool:
        return not self._screens_by_colour

    def _chances(self, windows: Vectors) -> NDArray[np.float64]:
        return self._probe.probabilities(windows)

    def _familiar(self, frames: Vectors) -> NDArray[np.bool_]:
        familiarity = self._probe.familiarity
        return familiarity.knows(frames) if familiarity else np.ones(len(frames), bool)


class ZeroShotDescriber(PhaseDescriber):
    def __init__(
        self, encoder: Encoder, phases: Sequence[str], prompts: Prompts, screens: bool
    ) -> None:
        super().__init__(encoder, phases, WINDOW, 1.0, screens)
        self._classes = embed_classes(encoder, prompts)
        self._surgery = np.vstack([self._classes, unit_length(encoder.embed_texts(_SURGERY))])
        self._elsewhere = unit_length(encoder.embed_texts(_ELSEWHERE))
        origin = Origin(
            kind="zero-shot",
            model="zero-shot prompts",
            encoder=without_path(encoder.name),
            space=encoder.identity,
            accuracy=known_zero_shot_accuracy(encoder.name),
        )
        self._introduce(origin, [phases, prompts.texts])

    def _chances(self, windows: Vectors) -> NDArray[np.float64]:
        cosines = np.asarray(windows @ self._classes.T, np.float64)
        return probabilities(cosines / _TEMPERATURE, multi_label=False)

    def _familiar(self, frames: Vectors) -> NDArray[np.bool_]:
        inside, outside = ((frames @ t.T).max(axis=1) for t in (self._surgery, self._elsewhere))
        return np.asarray(inside >= outside)
