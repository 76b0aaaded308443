"""A scene as a captioner sees it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import WHOLE_FRAME, Box, Instrument, Scene
from surgscribe.core.streams import batches

if TYPE_CHECKING:
    from PIL.Image import Image

Inputs = Literal["visual", "layout", "labelled", "pixels"]
Features = NDArray[np.float32]

HIDDEN = ""
"""Stands in for a class name that the kind of input withholds."""
_CONTEXT_AROUND_INSTRUMENT = 1.5
_PICTURES_AT_ONCE = 64


@dataclass(frozen=True, slots=True, eq=False)
class Graph:
    """Holds nothing that its kind of input forbids, so no captioner can use it by mistake."""

    id: str
    sequence: str
    time: float
    instruments: tuple[Instrument, ...]
    nodes: Features
    """The tissue, then each instrument."""
    edges: Features
    """Row j joins the tissue and node j. It is zero unless that instrument is active."""
    order: tuple[int, ...] = ()
    """Each instrument's place in its scene. Only for pairing a training graph with its labels."""
    classes: Features | None = None
    """For each instrument, a detector's chance of each class, where one found them."""
    source: Scene | None = None
    """For `pixels` input, in place of all else: where its picture is, and no label."""

    def picture(self) -> "Image":
        (image,) = pictures_of([self])
        return image


def pictures_of(graphs: Sequence[Graph]) -> Iterator["Image"]:
    """The frames as recorded, in order. From videos this is far quicker than one at a time."""
    from surgscribe.video.scene_pictures import read_pictures

    if not all(sources := [graph.source for graph in graphs]):
        raise SurgscribeError("Only a captioner with `reads_pixels = True` is given pictures.")
    for _, run in groupby(filter(None, sources), lambda scene: scene.video):
        for batch in batches(run, _PICTURES_AT_ONCE):
            read = dict(read_pictures(batch, lambda _, image: image))
            yield from (read[at] for at in range(len(batch)))


def visible(instrument: Instrument, inputs: Inputs) -> Instrument:
    if inputs == "labelled":
        return instrument
    name = HIDDEN if inputs == "visual" else instrument.name
    return Instrument(name, instrument.box, instrument.active)


def node_order(scene: Scene, inputs: Inputs, nodes: Features) -> tuple[int, ...]:
    """Order by what is visible: files list instruments by class or action, which would leak."""
    seen = [visible(instrument, inputs) for instrument in scene.instruments]
    keys = [
        (
            tool.box or (),
            tool.name,
            tool.active,
            tool.action or "",
            tool.target or "",
            node.tobytes(),
        )
        for tool, node in zip(seen, nodes[1:], strict=True)
    ]
    return tuple(sorted(range(len(keys)), key=keys.__getitem__))


def edges_of(scene: Scene, interactions: Features) -> Features:
    """A row for each node, from a row for each active instrument."""
    edges = np.zeros((1 + len(scene.instruments), interactions.shape[1]), np.float32)
    edges[[False, *(tool.active for tool in scene.instruments)]] = interactions
    return edges


def interaction_box(tissue: Box, instrument: Box) -> Box:
    """The box around both or, where the tissue is the whole frame, around the instrument."""
    if tissue == WHOLE_FRAME:
        return instrument.enlarged(_CONTEXT_AROUND_INSTRUMENT)
    return tissue.joined(instrument).clipped()
