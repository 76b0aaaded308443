"""Active instruments, each under one guess at its class, and their features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surgscribe.captioning.corpus import Corpus, Example
from surgscribe.captioning.graphs.graph import Features, Graph
from surgscribe.captioning.graphs.layout import box_geometry
from surgscribe.core.scene import Instrument, Triplet

_GEOMETRY_WIDTH = len(box_geometry(None))


class Subject(NamedTuple):
    graph: Graph
    place: int
    """Among the graph's instruments."""
    names: tuple[str, ...]
    """The class of each of the graph's instruments."""
    certainty: float = 1.0
    """That its own class is right."""

    @property
    def name(self) -> str:
        return self.names[self.place]

    @property
    def seen(self) -> Instrument:
        return self.graph.instruments[self.place]

    def others(self, active: bool) -> list[str]:
        pairs = enumerate(zip(self.names, self.graph.instruments, strict=True))
        return [name for at, (name, tool) in pairs if at != self.place and tool.active == active]


class Exemplar(NamedTuple):
    subject: Subject
    example: Example
    fact: Triplet | None
    """What the caption says of it, if anything."""


def exemplars_of(examples: Sequence[Example]) -> list[Exemplar]:
    exemplars = []
    for example in examples:
        names = tuple(tool.name for tool in example.instruments)
        for place, tool in enumerate(example.instruments):
            if tool.active:
                subject = Subject(example.graph, place, names)
                exemplars.append(Exemplar(subject, example, _fact_about(tool, example)))
    return exemplars


def _fact_about(tool: Instrument, example: Example) -> Triplet | None:
    """With two instruments of a class, the annotation tells which fact is whose."""
    facts = [fact for fact in example.reference.facts if fact.instrument == tool.name]
    return max(
        facts, key=lambda f: (f.action == tool.action, f.target == tool.target), default=None
    )


class SubjectFeatures(NamedTuple):
    """A row for each subject."""

    own_class: Features
    active_classes: Features
    idle_classes: Features
    own_label: Features
    geometry: Features
    appearance: Features
    """For visual input: the tissue's, the instrument's and the interaction's features."""


def features_of(subjects: Sequence[Subject], corpus: Corpus) -> SubjectFeatures:
    vocabulary, count = corpus.vocabulary, len(subjects)

    def marks(rows: Sequence[Sequence[str | None]], names: Sequence[str]) -> Features:
        columns = {name: column for column, name in enumerate(names)}
        marked = np.zeros((count, len(names)), dtype=np.float32)
        for row, present in enumerate(rows):
            for name in filter(None, present):
                marked[row, columns[name]] = 1
        return marked

    def table(rows: Sequence[Sequence[float] | NDArray[np.float32]], width: int) -> Features:
        return np.array(rows, dtype=np.float32).reshape(count, width)

    classes = list(vocabulary.instruments)
    appearance = table([], 0)
    if corpus.inputs == "visual":
        parts = (
            (s.graph.nodes[0], s.graph.nodes[1 + s.place], s.graph.edges[1 + s.place])
            for s in subjects
        )
        appearance = table(
            list(map(np.concatenate, parts)), 2 * corpus.widths[0] + corpus.widths[1]
        )
    return SubjectFeatures(
        own_class=marks([[subject.name] for subject in subjects], classes),
        active_classes=marks([subject.others(active=True) for subject in subjects], classes),
        idle_classes=marks([subject.others(active=False) for subject in subjects], classes),
        own_label=marks([[subject.seen.action] for subject in subjects], list(vocabulary.actions)),
        geometry=table([box_geometry(subject.seen.box) for subject in subjects], _GEOMETRY_WIDTH),
        appearance=appearance,
    )


def for_each_class(own_class: Features, features: Features) -> Features:
    """A copy of the features for each class, zero but for the subject's own."""
    crossed: Features = own_class[:, :, None] * features[:, None]
    return crossed.reshape(len(features), own_class.shape[1] * features.shape[1])
