"""A saved probe, or an encoder with prompts, as a perception that names phases."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.logistic import Linear
from surgscribe.core.scene import Scene
from surgscribe.core.streams import batches
from surgscribe.encoders import Encoder, ImageEncoder, WindowEncoder, embed_windows, unit_length
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.recordings import briefest_window
from surgscribe.perception.card import PerceptionCard
from surgscribe.perception.observation import Observation
from surgscribe.perception.perception import PHASE_CHANGE, Perception, unfamiliar
from surgscribe.perception.phase_order import PhaseOrder
from surgscribe.perception.pictures import AsPlain, Picture
from surgscribe.recognition.probe import Probe
from surgscribe.recognition.prompts import Prompts
from surgscribe.recognition.zero_shot import WINDOW, embed_classes
from surgscribe.video.footage import open_footage
from surgscribe.video.sources import ImageSequence, VideoFile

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


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PhasePerception(Perception):
    """It reads a window of frames, prepared as the encoder's own benchmarks do."""

    window_encoder: Encoder
    window: int
    spacing: float
    texts: tuple[Vectors, Vectors] | None = None
    """Prompts of surgery, and of what else a camera may see."""

    has_patches: ClassVar[bool] = False

    @classmethod
    def of_probe(cls, probe: Probe, device: str | None) -> Self:
        card, encoder = probe.card, probe.load_encoder(device)
        if card.task.multi_label:
            raise SurgscribeError(
                f"This probe recognises {card.task.name}s, of which a frame may have several. "
                "Give one for phases, steps or actions, or a model from `train`."
            )
        # A short window says that the classes are brief, as gestures are.
        change = min(PHASE_CHANGE, 1 + card.window / card.fps)
        knows_surgery = card.knows_surgery or not probe.familiarity
        return cls(
            replace(_card(encoder, card.task.classes), knows_surgery=knows_surgery),
            phase_classifier=probe.linear,
            phase_order=probe.phase_order or PhaseOrder.flat(len(card.task.classes), change),
            familiarity=probe.familiarity,
            window_encoder=encoder,
            window=card.window,
            spacing=1 / card.fps,
        )

    @classmethod
    def of_prompts(cls, encoder: Encoder, phases: Sequence[str], prompts: Prompts) -> Self:
        classes = embed_classes(encoder, prompts)
        surgery, elsewhere = (unit_length(encoder.embed_texts(t)) for t in (_SURGERY, _ELSEWHERE))
        return cls(
            _card(encoder, phases),
            phase_classifier=Linear(classes.T / _TEMPERATURE, np.zeros_like(classes[:, 0])),
            window_encoder=encoder,
            window=WINDOW,
            spacing=1.0,
            texts=(np.vstack([classes, surgery]), elsewhere),
        )

    @property
    def encoder(self) -> Encoder:
        return self.window_encoder

    @property
    def space(self) -> str:
        return self.encoder.identity

    def observe_pictures(
        self, scenes: Sequence[Scene], pictures: Sequence[Picture], screens: bool
    ) -> list[Observation]:
        return [
            Observation(self._screened(s, p.status, screens))
            for s, p in zip(scenes, pictures, strict=True)
        ]

    def with_context(self, observations: Iterable[Observation], screens: bool) -> list[Observation]:
        assert self.phase_classifier
        scenes, made = [seen.scene for seen in observations], {}
        for some, frames, windows in self._embedded(scenes):
            known = self._knows(frames) if screens else np.ones(len(some), bool)
            chances = self.phase_classifier.chances(windows)
            for scene, frame, phases, is_known in zip(some, frames, chances, known, strict=True):
                seen = Observation(scene, embedding=frame, phases=phases)
                made[scene.id] = seen if is_known else Observation(unfamiliar(scene))
        return [made.get(scene.id) or Observation(scene) for scene in scenes]

    def _embedded(self, scenes: list[Scene]) -> Iterator[tuple[list[Scene], Vectors, Vectors]]:
        """The described scenes, with the embeddings of their frames and of their windows.

        Those of files go through the cache, which `embed`, `zero-shot` and `probe` share.
        """
        lengths = briefest_window(self.encoder, self.window), self.window
        for video, group in groupby(scenes, lambda scene: scene.video):
            own = list(group)
            described, name = [s for s in own if s.status == "described"], own[0].sequence
            if (
                not (images := {scene.time: scene.image for scene in own if scene.image})
                and not video
            ):
                for scene in described:  # A still is a window of its own.
                    assert scene.pixels
                    if not isinstance(self.encoder, ImageEncoder | WindowEncoder):
                        raise SurgscribeError(f"{self.encoder.name} cannot embed a new picture.")
                    frame = Picture.of(scene.pixels).view.as_plain(scene.pixels)
                    row = unit_length(self.encoder.embed_images([frame]))
                    yield [scene], row, row
                continue
            recording = (
                VideoFile(video, name) if video else ImageSequence.from_times(name, images.items())
            )
            footage = AsPlain(open_footage(recording))
            for some in batches(described, _FRAMES_AT_ONCE):
                times = [scene.time - scene.video_start for scene in some]
                rows = embed_windows(
                    self.encoder, footage, times, set(lengths), spacing=self.spacing
                )
                yield some, rows[lengths[0]], rows[lengths[1]]

    def _knows(self, frames: Vectors) -> NDArray[np.bool_]:
        if self.texts:
            inside, outside = ((frames @ texts.T).max(axis=1) for texts in self.texts)
            return np.asarray(inside >= outside)
        return self.familiarity.knows(frames) if self.familiarity else np.ones(len(frames), bool)


def _card(encoder: Encoder, phases: Sequence[str]) -> PerceptionCard:
    return PerceptionCard(encoder.name, encoder.identity, phases=tuple(phases), crops=False)
