"""Fit a perception on whatever parts its scenes have labelled."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from surgscribe.core.logistic import Linear, LogisticProblem
from surgscribe.core.scene import Box, Scene
from surgscribe.core.streams import grouped
from surgscribe.encoders.cache import Vectors
from surgscribe.perception.action_classifier import ActionClassifier, surroundings
from surgscribe.perception.anatomy import AnatomyHead
from surgscribe.perception.backbone import Backbone, FrameFeatures
from surgscribe.perception.card import PerceptionCard
from surgscribe.perception.detector.detector import Detector
from surgscribe.perception.detector.training import locate
from surgscribe.perception.out_of_distribution import Familiarity, Novelty
from surgscribe.perception.patch_network import Effort
from surgscribe.perception.perception import Perception
from surgscribe.perception.phase_order import PhaseOrder

_BY_LOOKS, _BY_INSTRUMENTS = 0.01, 0.3
"""Inverse penalties of the two votes on the phase."""

Example = tuple[Scene, FrameFeatures]


def card_for(
    examples: Sequence[Example], classes: Sequence[str], backbone: Backbone
) -> PerceptionCard:
    scenes = [scene for scene, _ in examples]
    tools = [tool for scene in scenes for tool in scene.instruments]
    phases = tuple(dict.fromkeys(scene.phase for scene in scenes if scene.phase))
    statuses = [features.status for _, features in examples]
    return PerceptionCard(
        backbone=backbone.encoder.name,
        identity=backbone.encoder.identity,
        classes=tuple(classes) if tools else (),
        actions=tuple(sorted({tool.action for tool in tools if tool.action})),
        targets=tuple(sorted({tool.target for tool in tools if tool.action and tool.target})),
        phases=phases if len(phases) > 1 else (),
        anatomy=tuple(sorted({name for scene in scenes for name in scene.labelled.anatomy})),
        frames=len(scenes),
        frames_with_boxes=sum(
            scene.labelled.instruments and all(tool.box for tool in scene.instruments)
            for scene in scenes
        ),
        knows_surgery=statuses.count("described") >= statuses.count("unfamiliar"),
    )


def fit_perception(
    examples: Sequence[Example], card: PerceptionCard, effort: Effort
) -> tuple[Perception, list[Scene]]:
    """Also returns the scenes, with a box for each instrument that had none."""
    perception, located = Perception(card), {}
    if outlined := [pair for pair in examples if pair[0].labelled.anatomy]:
        effort = effort.share(1 / 2)
        anatomy = AnatomyHead.trained(outlined, card.anatomy, effort)
        perception = replace(perception, anatomy=anatomy)
    listed = [pair for pair in examples if pair[0].labelled.instruments]
    if any(scene.instruments for scene, _ in listed):
        features = [frame for _, frame in listed]
        scenes = [_moved(scene, Box.within, frame.region) for scene, frame in listed]
        detector, scenes = Detector.fit(features, scenes, list(card.classes), effort)
        around = [
            surroundings(frame.of_boxes(boxes)[1], boxes, perception.anatomy_of(frame))
            for frame, scene in zip(features, scenes, strict=True)
            if (boxes := [tool.box for tool in scene.instruments if tool.box])
        ]
        actions = ActionClassifier.fit(np.concatenate(around), scenes, card)
        perception = replace(perception, detector=detector, actions=actions)
        for (scene, frame), boxed in zip(listed, scenes, strict=True):
            located[scene.id] = with_boxes_of(scene, _moved(boxed, Box.placed, frame.region))
    else:
        effort.advance(1)
    if with_phase := [pair for pair in examples if pair[0].phase in card.phases]:
        perception = replace(
            perception,
            phase_classifier=_phase_classifier(with_phase, perception),
            phase_order=phase_order([scene for scene, _ in with_phase], card),
        )
    usual = _usual_frames(examples, card)
    perception = replace(
        perception,
        familiarity=Familiarity.fit([np.array([f.pooled for f in video]) for video in usual]),
        novelty=Novelty.fit([np.array([f.texture for f in video]) for video in usual]),
    )
    return perception, [located.get(scene.id, scene) for scene, _ in examples]


def phase_order(
    scenes: Sequence[Scene], card: PerceptionCard, held_out: Sequence[Vectors] | None = None
) -> PhaseOrder:
    """`held_out` has each scene's chances of the phases, by a model that had not seen its video."""
    places = grouped((scene.sequence, at) for at, scene in enumerate(scenes))
    videos = [
        ([scenes[at].time for at in own], [card.phases.index(str(scenes[at].phase)) for at in own])
        for own in places.values()
    ]
    chances = held_out and [np.array([held_out[at] for at in own]) for own in places.values()]
    return PhaseOrder.fit(videos, len(card.phases), chances or None)


def with_boxes(perception: Perception, scenes: Sequence[Scene]) -> list[Scene]:
    """The scenes, with a box for each labelled instrument that had none."""
    lacking = [scene for scene in scenes if not all(tool.box for tool in scene.instruments)]
    if not (lacking and perception.detector):
        return list(scenes)
    located, classes = {}, list(perception.card.classes)
    for scene, frame in zip(lacking, perception.backbone.embed_scenes(lacking), strict=True):
        inside = _moved(scene, Box.within, frame.region).instruments
        boxed = replace(scene, instruments=locate(perception.detector.head, frame, inside, classes))
        located[scene.id] = with_boxes_of(scene, _moved(boxed, Box.placed, frame.region))
    return [located.get(scene.id, scene) for scene in scenes]


def with_boxes_of(scene: Scene, boxed: Scene) -> Scene:
    """Each instrument that has no box takes that of its place in `boxed`."""
    pairs = zip(scene.instruments, boxed.instruments, strict=True)
    tools = (replace(own, box=own.box or guess.box) for own, guess in pairs)
    return replace(scene, instruments=tuple(tools))


def _moved(scene: Scene, move: Callable[[Box, Box], Box], region: Box) -> Scene:
    tools = (replace(t, box=t.box and move(t.box, region).clipped()) for t in scene.instruments)
    return replace(scene, instruments=tuple(tools))


def _usual_frames(examples: Sequence[Example], card: PerceptionCard) -> list[list[FrameFeatures]]:
    """By video, without those that may be from outside the body."""
    wanted = "described" if card.knows_surgery else "unfamiliar"
    sound = [(s, f) for s, f in examples if f.status == wanted] or examples
    busy = [(s, f) for s, f in sound if s.instruments or not s.labelled.instruments] or sound
    return list(grouped((scene.sequence, features) for scene, features in busy).values())


def _phase_classifier(examples: Sequence[Example], perception: Perception) -> Linear:
    """The picture and its instruments vote apart, as the few would drown among the many."""
    phases, detector = perception.card.phases, perception.detector
    labels = np.array([phases.index(str(scene.phase)) for scene, _ in examples])

    def vote(rows: list[Vectors], inverse_penalty: float) -> Linear:
        problem = LogisticProblem(np.array(rows), labels, len(phases))
        return problem.fit(inverse_penalty, balanced=True, tolerance=1e-6)

    by_looks = vote([features.pooled for _, features in examples], _BY_LOOKS)
    if not perception.card.classes:
        return by_looks
    unseen = np.zeros(len(perception.card.classes), np.float32)
    presence = [detector.detect(frame).presence if detector else unseen for _, frame in examples]
    by_instruments = vote(presence, _BY_INSTRUMENTS)
    weights = np.vstack([by_looks.weights, by_instruments.weights])
    return Linear(weights, by_looks.bias + by_instruments.bias)
