"""From pictures to scenes: first each picture by itself, then all of a recording together."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.logistic import Linear
from surgscribe.core.regions import regions_of
from surgscribe.core.scene import Scene, Status
from surgscribe.encoders import Encoder
from surgscribe.encoders.cache import Vectors
from surgscribe.perception.action_classifier import ActionClassifier, surroundings
from surgscribe.perception.backbone import Backbone, FrameFeatures
from surgscribe.perception.calibration import Calibration, Cues
from surgscribe.perception.card import PerceptionCard
from surgscribe.perception.observation import Candidates, Observation
from surgscribe.perception.out_of_distribution import (
    Familiarity,
    Novelty,
    is_other_footage,
)
from surgscribe.perception.phase_order import PhaseOrder
from surgscribe.perception.pictures import Picture
from surgscribe.perception.tracking import smoothed

if TYPE_CHECKING:
    from surgscribe.perception.anatomy import AnatomyHead
    from surgscribe.perception.detector.detector import Detector

PHASE_CHANGE = 12.0
"""What a change of phase costs where no order is known. A sure phase must then last about 5 s."""


@dataclass(frozen=True, repr=False, eq=False)
class Perception:
    """It has the parts that its training labels could teach."""

    card: PerceptionCard
    detector: "Detector | None" = None
    actions: ActionClassifier | None = None
    calibration: Calibration = Calibration()  # noqa: RUF009
    phase_classifier: Linear | None = None
    """On the pooled features, followed by how clearly each instrument shows."""
    phase_order: PhaseOrder | None = None
    familiarity: Familiarity | None = None
    novelty: Novelty | None = None
    device: str | None = None
    anatomy: "AnatomyHead | None" = None

    has_patches: ClassVar[bool] = True

    @cached_property
    def backbone(self) -> Backbone:
        backbone = Backbone(self.card.backbone, self.device, self.card.crops)
        if backbone.encoder.identity != self.card.identity:
            raise SurgscribeError(
                f"The weights or preprocessing of {self.card.backbone} have changed since this "
                "model was trained. Restore that version, or train again."
            )
        return backbone

    @property
    def encoder(self) -> Encoder:
        return self.backbone.encoder

    @property
    def space(self) -> str:
        """Only embeddings of one space can be compared."""
        return fingerprint([self.encoder.identity, "cropped" if self.card.crops else "whole"])

    def observe_pictures(
        self, scenes: Sequence[Scene], pictures: Sequence[Picture], screens: bool
    ) -> list[Observation]:
        """Only the pictures that may be described go through the backbone."""
        screened = [
            self._screened(s, p.status, screens) for s, p in zip(scenes, pictures, strict=True)
        ]
        wanted = [
            p for p, scene in zip(pictures, screened, strict=True) if scene.status == "described"
        ]
        features = iter(self.backbone.embed(wanted) if wanted else ())
        return [
            self.observe(scene, next(features), screens)
            if known.status == "described"
            else Observation(known)
            for scene, known in zip(scenes, screened, strict=True)
        ]

    def observe(self, scene: Scene, features: FrameFeatures, screens: bool) -> Observation:
        """If the scene has instruments labelled, they are another detector's, and are taken."""
        screened, novelty = self._screened(scene, features.status, screens), 0.0
        if screened.status == "described" and screens and self.familiarity:
            (distance,) = self.familiarity.distances(features.pooled[None])
            screened = unfamiliar(screened) if distance > self.familiarity.reach else screened
            if self.novelty:
                reach = self.familiarity.reach
                novelty = self.novelty.of_frame(features.texture, float(distance), reach)
        if screened.status != "described":
            return Observation(screened)
        found = Candidates(classes=np.zeros((0, len(self.card.classes)), np.float32))
        if scene.labelled.instruments:
            found = self._adopted(scene, features)
        elif self.detector:
            found = self.detector.detect(features)
        anatomy = self.anatomy_of(features)
        if self.anatomy:
            regions = regions_of(anatomy, self.card.anatomy, features.region)
            screened = replace(screened, anatomy=regions)
        if self.actions:
            logits = self.actions.looks.logits(surroundings(found.around, found.boxes, anatomy))
            found = found._replace(action_logits=logits.astype(np.float32))
        # A trial may have had no phases to learn from, though its card names them.
        phases = np.zeros(len(self.card.phases), np.float32)
        if self.phase_classifier:
            inputs = np.concatenate([features.pooled, found.presence])
            phases = self.phase_classifier.chances(inputs[None])[0]
        return Observation(screened, features.region, features.pooled, phases, novelty, found)

    def anatomy_of(self, features: FrameFeatures) -> Vectors:
        """A map of the background's chance, and then of each structure's."""
        if self.anatomy:
            return self.anatomy.chances(features)
        return np.zeros((1 + len(self.card.anatomy), 1, 1), np.float32)

    def with_context(
        self, observations: Iterable[Observation], screens: bool
    ) -> Iterable[Observation]:
        """For a model that reads the frames around each, too. The result is read twice."""
        return observations

    def over_time(self, observations: Iterable[Observation], step: float) -> Iterator[Observation]:
        """One recording's, with phases decoded and candidates smoothed. They are read twice."""
        described = [
            (seen.time, seen.phases, seen.novelty)
            for seen in observations
            if seen.scene.status == "described"
        ]
        times, chances, novelties = zip(*described, strict=True) if described else ((), (), ())
        if is_other_footage(times, novelties):
            unknown = (seen.scene for seen in observations)
            return (Observation(s if s.status == "blank" else unfamiliar(s)) for s in unknown)
        if self.phase_classifier and described:
            order = self.phase_order or PhaseOrder.flat(len(self.card.phases), PHASE_CHANGE)
            observations = self._with_phases(
                observations, *order.decode(times, np.array(chances), step)
            )
        return smoothed(observations)

    def cues(self, observation: Observation) -> Cues:
        assert self.actions
        return Cues.of(observation.candidates, self.actions, observation.phases)

    def weights(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {}
        for part in (self.detector, self.actions, self.calibration, self.familiarity):
            arrays |= part.weights() if part else {}
        if self.phase_order:
            arrays |= {f"order.{name}": a for name, a in self.phase_order.weights().items()}
        arrays |= self.phase_classifier.named("phase") if self.phase_classifier else {}
        arrays |= self.anatomy.named("anatomy") if self.anatomy else {}
        arrays |= self.novelty.whitening.named("novelty") if self.novelty else {}
        return {name: np.ascontiguousarray(array) for name, array in arrays.items()}

    @classmethod
    def stored(
        cls, card: PerceptionCard, weights: Mapping[str, NDArray[Any]], device: str | None
    ) -> Self:
        detector = anatomy = None
        if card.classes:
            from surgscribe.perception.detector.detector import Detector

            detector = Detector.stored(weights)
        if card.anatomy:
            from surgscribe.perception.anatomy import AnatomyHead

            anatomy = AnatomyHead.stored(weights, len(card.anatomy))
        parts = {name.partition(".")[0] for name in weights}
        order = {n.removeprefix("order."): a for n, a in weights.items() if n.startswith("order.")}
        return cls(
            card,
            detector,
            ActionClassifier.stored(weights) if "action" in parts else None,
            Calibration.stored(weights) if "calibration" in parts else Calibration(),
            Linear.stored(weights, "phase") if card.phases else None,
            PhaseOrder.stored(order) if order else None,
            Familiarity.stored(weights),
            Novelty(Linear.stored(weights, "novelty")) if "novelty" in parts else None,
            device,
            anatomy,
        )

    def _screened(self, scene: Scene, by_pixels: Status, screens: bool) -> Scene:
        """A model of a phantom may describe what does not look like surgery, but not show it."""
        is_waived = by_pixels == "unfamiliar" and not (screens and self.card.knows_surgery)
        status = "described" if is_waived else by_pixels
        may_show = by_pixels == "described" or (is_waived and not screens)
        return replace(scene, status=status, may_show=may_show, instruments=())

    def _adopted(self, scene: Scene, features: FrameFeatures) -> Candidates:
        tools, classes = scene.instruments, self.card.classes
        corners = [tool.box.within(features.region).clipped() for tool in tools if tool.box]
        boxes = np.array(corners, np.float32).reshape(-1, 4)
        return Candidates(
            boxes,
            np.array([tool.confidence for tool in tools], np.float32),
            np.eye(len(classes), dtype=np.float32)[[classes.index(tool.name) for tool in tools]],
            self.detector.activity(features, boxes) if self.detector else np.ones_like(boxes[:, 0]),
            *features.of_boxes(boxes),
        )

    def _with_phases(
        self, observations: Iterable[Observation], path: NDArray[np.intp], chances: NDArray[Any]
    ) -> Iterator[Observation]:
        decoded = zip(path.tolist(), chances.tolist(), strict=True)
        for seen in observations:
            if seen.scene.status == "described":
                best, chance = next(decoded)
                name = self.card.phases[best]
                scene = replace(seen.scene, phase=name, phase_confidence=round(chance, 4))
                phases = chance * np.eye(len(seen.phases), dtype=np.float32)[best]
                seen = seen._replace(scene=scene, phases=phases)
            yield seen


def unfamiliar(scene: Scene) -> Scene:
    return replace(scene, status="unfamiliar", may_show=False, anatomy=())
