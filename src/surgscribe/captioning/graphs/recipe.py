"""Which features a model reads, and building graphs that way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, cast, get_args

import numpy as np

from surgscribe.captioning.graphs.graph import Features, Graph, Inputs, node_order, visible
from surgscribe.captioning.graphs.layout import layout_features
from surgscribe.captioning.graphs.released import released_features
from surgscribe.core.errors import SurgscribeError, name_some, suggest
from surgscribe.core.scene import Scene
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.datasets.scenes import SceneSet

DEFAULT_ENCODER = "microsoft/resnet-18"


@dataclass(frozen=True)
class Recipe:
    inputs: Inputs
    encoder: str | None = None
    """The backbone that embeds the boxes."""
    features: str | None = None
    """The folder of released features that is read instead."""
    pooling: Literal["crops", "patches", "frame patches"] = "crops"
    """Each box cut out and embedded alone, or pooled from one pass over the endoscope's picture
    or over the whole frame."""

    @property
    def source(self) -> str | None:
        """Where visual features come from, without any path of this machine."""
        if self.features:
            return f"released:{self.features}"
        pooling = "" if self.pooling == "crops" else " patches"
        return self.encoder and "/".join(Path(self.encoder).parts[-2:]) + pooling

    def can_build(self, scene: Scene) -> bool:
        if self.inputs == "pixels":
            return scene.has_picture
        if self.features:
            return scene.features is not None
        return not self.encoder or (scene.has_picture and all(t.box for t in scene.instruments))

    def build(
        self, scenes: Sequence[Scene], vocabulary: Vocabulary, device: str | None = None
    ) -> list[Graph]:
        if self.inputs == "pixels":
            blank = np.zeros((1, 0), np.float32)
            return [
                Graph(s.id, s.sequence, s.time, (), blank, blank, source=s.unlabelled())
                for s in scenes
            ]
        if self.features:
            features = released_features(scenes, self.features)
        elif self.encoder:
            from surgscribe.captioning.graphs.visual import crop_features, patch_features
            from surgscribe.perception.backbone import Backbone

            if self.pooling == "crops":
                features = crop_features(scenes, self.encoder, device)
            else:
                backbone = Backbone(self.encoder, device, crops=self.pooling == "patches")
                features = patch_features(scenes, backbone)
        else:
            scenes = [in_vocabulary(scene, vocabulary, self.inputs) for scene in scenes]
            labelled = self.inputs == "labelled"
            features = [layout_features(scene, vocabulary, labelled) for scene in scenes]
        return [self.graph(scene, *rows) for scene, rows in zip(scenes, features, strict=True)]

    def graph(self, scene: Scene, nodes: Features, edges: Features) -> Graph:
        order = node_order(scene, self.inputs, nodes)
        rows = [0, *(1 + index for index in order)]
        seen = tuple(visible(scene.instruments[index], self.inputs) for index in order)
        return Graph(scene.id, scene.sequence, scene.time, seen, nodes[rows], edges[rows], order)


def choose_recipe(
    data: SceneSet, inputs: str | None = None, encoder: str | None = None, locates: bool = False
) -> Recipe:
    """By default `visual` where there are released features, or images and boxes; else `layout`.

    With a detector that `locates` the instruments, images need no boxes.
    """
    if inputs is None:
        has_images = any(scene.has_picture for scene in data.scenes)
        has_boxes = any(t.box or locates for scene in data.scenes for t in scene.instruments)
        has_more = locates and any(s.phase or s.labelled.anatomy for s in data.scenes)
        is_visual = encoder or data.feature_folders or (has_images and (has_boxes or has_more))
        inputs = "visual" if is_visual else "layout"
    if inputs not in get_args(Inputs):
        raise SurgscribeError(f"Unknown input {inputs!r}. {suggest(inputs, get_args(Inputs))}")
    if inputs == "pixels":
        return Recipe("pixels", encoder)
    if inputs != "visual":
        if encoder:
            raise SurgscribeError(f"{inputs} input reads no images. Leave out --encoder.")
        return Recipe(cast(Inputs, inputs))
    if encoder and Path(encoder).exists():
        return Recipe("visual", encoder=str(Path(encoder).resolve()))
    if encoder or not data.feature_folders:
        return Recipe("visual", encoder=encoder or DEFAULT_ENCODER)
    if len(data.feature_folders) > 1:
        raise SurgscribeError(
            f"{data.path} has several sets of released features. "
            f"Choose one with --features: {name_some(data.feature_folders, most=20)}."
        )
    return Recipe("visual", features=data.feature_folders[0])


def in_vocabulary(scene: Scene, vocabulary: Vocabulary, inputs: Inputs) -> Scene:
    """Spell the visible names as the model does, and refuse those that it does not know."""
    source = f"For this model, scene {scene.id}"
    tools = (visible(tool, inputs) for tool in scene.instruments)
    return replace(scene, instruments=tuple(vocabulary.respell(tool, source) for tool in tools))
