"""Caption raw pictures: detect, follow through time, build graphs, and put them into words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.graphs import Graph
from surgscribe.captioning.graphs.graph import Features, edges_of
from surgscribe.captioning.graphs.visual import cropped_features, load_crop_encoder
from surgscribe.captioning.model import Model
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import WHOLE_FRAME, Box, Instrument, Scene
from surgscribe.core.streams import in_blocks, runs
from surgscribe.core.vocabulary import NOTHING_ACTIVE
from surgscribe.encoders import ImageEncoder
from surgscribe.encoders.stills import Still, read_stills
from surgscribe.perception import tracking
from surgscribe.perception.backbone import View
from surgscribe.perception.observation import Candidates
from surgscribe.perception.pooling import pooled_features

LONGEST_GAP = 10.0
"""Seconds between two frames beyond which tracks and smoothing start anew."""
LEAST_SCORE = 0.28
_SURE_SCORE = 0.6
"""The detector's scores stop short of 1, as a box's centre is seldom that of a patch."""


class Glimpse(NamedTuple):
    """What is taken from one picture alone. Only arrays, so that it can be stored."""

    boxes: Features
    scores: Features
    classes: Features
    active: Features
    nodes: Features
    around: Features

    @property
    def candidates(self) -> Candidates:
        return Candidates(*self[:4])


class Glimpsed(NamedTuple):
    id: str
    time: float
    glimpse: Glimpse


class Found(NamedTuple):
    instrument: Instrument
    confidence: float
    track: int


class Watched(NamedTuple):
    time: float
    caption: Caption
    found: list[Found]


class _Staged(NamedTuple):
    time: float
    graph: Graph
    found: list[Found]

    @property
    def is_busy(self) -> bool:
        return any(entry.instrument.active for entry in self.found)


class Watcher:
    """`given` says that the boxes come from another detector, in place of the model's own."""

    def __init__(self, model: Model, given: bool = False) -> None:
        recipe = model.card.recipe
        if recipe.features or recipe.inputs == "labelled":
            reads = "released feature files" if recipe.features else "annotated actions"
            raise SurgscribeError(
                f"This model reads {reads}, which raw video does not have. "
                "Train one on a data set with images."
            )
        if not (model.perception or given):
            raise SurgscribeError(
                "This model has no detector, so it cannot find instruments in raw pictures. Train "
                "one on a data set with images, or give another detector's boxes to "
                "`describe --detections`."
            )
        self._model, self._given = model, given
        self.vocabulary = model.captioner.corpus.vocabulary
        self._classes = list(self.vocabulary.instruments)
        self._most_of_class = Counter[str]()
        for example in model.captioner.corpus.examples:
            self._most_of_class |= Counter(tool.name for tool in example.instruments)

    def glimpse(
        self, view: View, image: Image.Image | None, given: Sequence[Instrument] = ()
    ) -> Glimpse:
        """Only a model that embeds crops needs the `image`."""
        perception, recipe = self._model.perception, self._model.card.recipe
        found = (
            perception.detect(view) if perception and not self._given else self._adopt(view, given)
        )
        if recipe.pooling == "patches":
            return Glimpse(*found, *pooled_features(view.grid, WHOLE_FRAME, found.boxes))
        if recipe.encoder and image:
            boxes = [Box(*box) for box in found.boxes.tolist()]
            return Glimpse(*found, *cropped_features(self._crop_encoder, image, boxes))
        nothing = np.zeros((1 + len(found.scores), 0), np.float32)
        return Glimpse(*found, nothing, nothing[1:])

    @property
    def needs_images(self) -> bool:
        recipe = self._model.card.recipe
        return bool(recipe.encoder) and recipe.pooling == "crops"

    def watch(self, frames: Iterable[Glimpsed]) -> Iterator[Watched]:
        """Caption one recording's frames. Only a few minutes are held at once."""
        tracker = tracking.Tracker()
        for run in runs(frames, LONGEST_GAP):
            yield from self._captioned(self._staged(run, tracker))

    def _captioned(self, frames: Iterable[_Staged]) -> Iterator[Watched]:
        captioner = self._model.captioner
        reach = captioner.reach(captioner.settings)
        for around, wanted in in_blocks(frames, reach):
            block = [around[number] for number in wanted]
            busy = [staged.graph for staged in block if staged.is_busy]
            said = iter(captioner.caption(busy, [s.graph for s in around]) if busy else ())
            for staged in block:
                caption = next(said) if staged.is_busy else Caption(staged.graph.id, NOTHING_ACTIVE)
                yield Watched(staged.time, _discounted(caption, staged.found), staged.found)

    @cached_property
    def _crop_encoder(self) -> ImageEncoder:
        return load_crop_encoder(str(self._model.card.recipe.encoder), self._model.device)

    def _adopt(self, view: View, given: Sequence[Instrument]) -> Candidates:
        boxes = [detection.box.clipped() for detection in given if detection.box]
        names = [self.vocabulary.resolve("instruments", d.name, "A detection") for d in given]
        perception = self._model.perception
        return Candidates(
            np.array(boxes, np.float32).reshape(-1, 4),
            np.array([detection.confidence for detection in given], np.float32),
            np.eye(len(self._classes), dtype=np.float32)[list(map(self._classes.index, names))],
            perception.judge(view, boxes).active if perception else np.ones(len(boxes), np.float32),
        )

    def _staged(self, frames: Iterable[Glimpsed], tracker: tracking.Tracker) -> Iterator[_Staged]:
        tracker.forget()
        for around, wanted in in_blocks(frames, tracking.REACH):
            timed = [(frame.time, frame.glimpse.candidates) for frame in around]
            # Another detector's classes and scores are its own word, and stay as they are.
            steady = (
                [timed[number][1] for number in wanted]
                if self._given
                else tracking.steadied(timed, wanted)
            )
            for number, candidates in zip(wanted, steady, strict=True):
                yield self._stage(around[number], candidates, tracker)

    def _accepted(self, candidates: Candidates) -> NDArray[np.intp]:
        """Of our own, no more of a class than a training scene had: a shaft can pass for a tip."""
        room, rows = Counter(self._most_of_class), []
        for row in np.argsort(-candidates.scores, kind="stable"):
            name = self._classes[candidates.classes[row].argmax()]
            if candidates.scores[row] >= LEAST_SCORE and (room[name] > 0 or self._given):
                room[name] -= 1
                rows.append(row)
        return np.array(sorted(rows), np.intp)

    def _stage(self, frame: Glimpsed, candidates: Candidates, tracker: tracking.Tracker) -> _Staged:
        rows = self._accepted(candidates)
        kept = candidates.take(rows)
        tools = tuple(
            Instrument(self._classes[chances.argmax()], Box(*box.tolist()), bool(active >= 0.5))
            for box, _, chances, active in zip(*kept, strict=True)
        )
        scene, model = Scene(frame.id, "", frame.time, tools), self._model
        if model.card.recipe.encoder:
            nodes, around = frame.glimpse.nodes[[0, *(rows + 1)]], frame.glimpse.around[rows]
            edges = edges_of(scene, around[[tool.active for tool in tools]])
            graph = model.card.recipe.graph(scene, nodes, edges)
            graph = replace(graph, classes=kept.classes[list(graph.order)])
        else:
            (graph,) = model.card.recipe.build([scene], self.vocabulary)
        sureness = (kept.scores / (1 if self._given else _SURE_SCORE)).clip(max=1).tolist()
        tracks = tracker.follow(frame.time, tools)
        return _Staged(frame.time, graph, list(map(Found, tools, sureness, tracks)))


def caption_pictures(model: Model, scenes: Sequence[Scene]) -> list[Caption]:
    """From each scene's picture and time, and nothing else."""
    from surgscribe.encoders.hardware import one_thread_each

    watcher = Watcher(model)
    assert model.perception
    pairs = zip(scenes, model.perception.backbone.see_scenes(scenes), strict=True)
    if watcher.needs_images:
        by_still = {Still.of(scene): view for scene, view in pairs}
        made = read_stills(by_still, lambda s, image: (s, watcher.glimpse(by_still[s], image)), 1)
        glimpses = list(map(dict(made).__getitem__, map(Still.of, scenes)))
    else:
        with one_thread_each():
            glimpses = [watcher.glimpse(view, None) for _, view in pairs]
    captions = []
    for _, group in groupby(zip(scenes, glimpses, strict=True), lambda pair: pair[0].sequence):
        frames = (Glimpsed(scene.id, scene.time, glimpse) for scene, glimpse in group)
        captions += [watched.caption for watched in watcher.watch(frames)]
    return captions


def _discounted(caption: Caption, found: list[Found]) -> Caption:
    """A captioner takes its instruments as given, but a detector may be wrong about them."""
    active = [entry for entry in found if entry.instrument.active]

    def sureness(name: str) -> float:
        named = [entry for entry in active if entry.instrument.name == name]
        return max((entry.confidence for entry in named or active), default=0.0)

    claims = tuple(
        claim._replace(confidence=round(claim.confidence * sureness(claim.instrument), 4))
        for claim in caption.triplets
    )
    chances = {fact: p * sureness(fact.instrument) for fact, p in caption.chances.items()}
    return replace(caption, triplets=claims, chances=chances)
