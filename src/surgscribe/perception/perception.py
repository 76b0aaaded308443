"""All that a model needs to turn raw pictures into scenes: instruments, phase, familiarity."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.logistic import Linear, LogisticProblem, probabilities
from surgscribe.core.scene import WHOLE_FRAME, Box, Scene
from surgscribe.core.store import digest_files
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.hardware import choose_device, one_thread_each
from surgscribe.encoders.stills import Still, read_stills
from surgscribe.perception.backbone import Backbone, View
from surgscribe.perception.card import PerceptionCard
from surgscribe.perception.detector.head import Head, Maps, find, judge
from surgscribe.perception.detector.pseudo_boxes import Tools
from surgscribe.perception.detector.training import fit_head, locate
from surgscribe.perception.observation import Candidates
from surgscribe.perception.out_of_distribution import Familiarity
from surgscribe.perception.pooling import pooled_features

_CLASS_C, _PHASE_BY_LOOK_C, _PHASE_BY_INSTRUMENT_C = 0.03, 0.01, 0.3
"""Inverse penalties of the logistic regressions."""


@dataclass(frozen=True)
class Perception:
    card: PerceptionCard
    head: Head
    class_model: Linear
    """A second opinion on the class, from all patches of a box."""
    familiarity: Familiarity
    phase_model: Linear | None
    device: str | None = None

    @classmethod
    def fit(
        cls, scenes: Sequence[Scene], classes: list[str], name: str, seed: int, device: str | None
    ) -> tuple[Self, list[Scene]]:
        """Also returns the scenes, with a box for each instrument that had none."""
        backbone = Backbone(name, device)
        pooled, grids = [], None
        for row, view in enumerate(backbone.see_scenes(scenes)):
            if grids is None:
                grids = np.empty((len(scenes), *view.grid.shape), np.float16)
            grids[row] = view.grid
            pooled.append(view.pooled)
        assert grids is not None
        tools = [scene.instruments for scene in scenes]
        colours, where = partial(_patch_colours, scenes, grids.shape), choose_device(device)
        head, boxed = fit_head(torch.from_numpy(grids), colours, tools, classes, seed, where)
        class_model = _fit_classes(grids, boxed, classes)
        phases = tuple(dict.fromkeys(scene.phase for scene in scenes if scene.phase))
        videos = defaultdict(list)
        for scene, vector in zip(scenes, pooled, strict=True):
            if scene.instruments:  # Other frames may be from outside the body.
                videos[scene.sequence].append(vector)
        card = PerceptionCard(
            backbone=name,
            identity=backbone.encoder.identity,
            classes=tuple(classes),
            phases=phases if len(phases) > 1 else (),
            frames=len(scenes),
            frames_with_boxes=sum(all(tool.box for tool in some) for some in tools),
            videos=tuple(digest_files(sorted({scene.video for scene in scenes if scene.video}))),
        )
        familiarity = Familiarity.fit(list(map(np.array, videos.values())))
        located = [replace(s, instruments=t) for s, t in zip(scenes, boxed, strict=True)]
        perception = cls(card, head, class_model, familiarity, None, device)
        if card.phases:
            phase_model = perception._fit_phases(scenes, list(map(View, pooled, grids)))
            perception = replace(perception, phase_model=phase_model)
        return perception, located

    @cached_property
    def backbone(self) -> Backbone:
        backbone = Backbone(self.card.backbone, self.device)
        if backbone.encoder.identity != self.card.identity:
            raise SurgscribeError(
                f"The weights or preprocessing of {self.card.backbone} have changed since this "
                "model was trained. Restore that version, or train again."
            )
        return backbone

    def detect(self, view: View) -> Candidates:
        found = find(self._maps(view))
        logits = self.class_model.logits(_inside(view.grid, found.boxes))
        both = np.sqrt(found.classes * probabilities(logits, multi_label=False))
        return found._replace(classes=(both / both.sum(axis=1, keepdims=True)).astype(np.float32))

    def judge(self, view: View, boxes: list[Box]) -> Candidates:
        return judge(self._maps(view), boxes)

    def with_boxes(self, scenes: Sequence[Scene]) -> list[Scene]:
        """The scenes, with a box for each labelled instrument that had none."""
        classes = list(self.card.classes)
        lacking = [scene for scene in scenes if not all(tool.box for tool in scene.instruments)]
        views = self.backbone.see_scenes(lacking) if lacking else ()
        located = {
            scene.id: locate(self.head, torch.from_numpy(view.grid), scene.instruments, classes)
            for scene, view in zip(lacking, views, strict=True)
        }
        return [replace(s, instruments=located.get(s.id, s.instruments)) for s in scenes]

    def phase_chances(self, view: View, found: Candidates) -> Vectors:
        if self.phase_model is None:
            return np.zeros(0, np.float32)
        logits = self.phase_model.logits(np.concatenate([view.pooled, found.presence])[None])
        return np.asarray(probabilities(logits, multi_label=False)[0], np.float32)

    def weights(self) -> dict[str, NDArray[Any]]:
        arrays = {f"head.{name}": array.numpy() for name, array in self.head.state_dict().items()}
        arrays |= self.phase_model.named("phase") if self.phase_model else {}
        return arrays | self.class_model.named("class") | self.familiarity.weights()

    @classmethod
    def stored(
        cls, card: PerceptionCard, weights: Mapping[str, NDArray[Any]], device: str | None
    ) -> Self:
        head = Head(len(weights["head.mean"]), len(card.classes))
        head.load_state_dict({n: torch.tensor(weights[f"head.{n}"]) for n in head.state_dict()})
        phases = Linear.stored(weights, "phase") if card.phases else None
        classes = Linear.stored(weights, "class")
        return cls(card, head.eval(), classes, Familiarity.stored(weights), phases, device)

    def _fit_phases(self, scenes: Sequence[Scene], views: list[View]) -> Linear:
        """The picture and its instruments vote apart, as the few would drown among the many."""
        phases = self.card.phases
        labelled = [view for scene, view in zip(scenes, views, strict=True) if scene.phase]
        labels = np.array([phases.index(scene.phase) for scene in scenes if scene.phase])
        with one_thread_each():
            presence = [self.detect(view).presence for view in labelled]
        by_look, by_instrument = (
            LogisticProblem(np.array(rows), labels, len(phases)).fit(c, balanced=True)
            for rows, c in (
                ([view.pooled for view in labelled], _PHASE_BY_LOOK_C),
                (presence, _PHASE_BY_INSTRUMENT_C),
            )
        )
        weights = np.vstack([by_look.weights, by_instrument.weights])
        return Linear(weights, by_look.bias + by_instrument.bias)

    @torch.inference_mode()
    def _maps(self, view: View) -> Maps:
        maps: Maps = self.head(torch.from_numpy(view.grid)[None])
        return maps.of(0)


def _patch_colours(scenes: Sequence[Scene], shape: tuple[int, ...]) -> torch.Tensor:
    def shrink(still: Still, image: Image.Image) -> tuple[Still, NDArray[Any]]:
        return still, np.asarray(image.resize((shape[2], shape[1]), Image.Resampling.BOX))

    colours = dict(read_stills(stills := list(map(Still.of, scenes)), shrink, ahead=8))
    return torch.from_numpy(np.array([colours[still] for still in stills], np.float32))


def _inside(grid: NDArray[Any], boxes: Sequence[Box] | Vectors) -> Vectors:
    return pooled_features(grid, WHOLE_FRAME, boxes)[0][1:]


def _fit_classes(grids: NDArray[Any], frames: Sequence[Tools], classes: list[str]) -> Linear:
    pairs = zip(grids, frames, strict=True)
    rows = [_inside(grid, [tool.box for tool in tools if tool.box]) for grid, tools in pairs]
    labels = np.array([classes.index(tool.name) for tools in frames for tool in tools])
    return LogisticProblem(np.concatenate(rows), labels, len(classes)).fit(_CLASS_C, balanced=True)
