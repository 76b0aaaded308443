"""The captioned scenes that a captioner learns from and remembers."""

import hashlib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from surgscribe.captioning.graphs.graph import Features, Graph, Inputs, visible
from surgscribe.core.cache import fingerprint
from surgscribe.core.parser import TripletParser
from surgscribe.core.scene import Box, Instrument, Scene, Triplet, facts_of
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.scoring import tokenize

_FILLERS = ("a", "an", "the", "is")


@dataclass(frozen=True, eq=False)
class Reference:
    """A caption, as words and as facts. Scenes with the same caption share one."""

    text: str
    words: tuple[str, ...]
    facts: dict[Triplet, tuple[int, ...]]
    """Each triplet, and the places of the words that state it."""

    @classmethod
    def read(cls, text: str, words: Sequence[str], parser: TripletParser) -> Self:
        """The facts come from the text, since the words lack its punctuation."""
        found, cursor = {}, 0
        for place, word in enumerate(words):
            if match := re.compile(re.escape(word), re.IGNORECASE).search(text, cursor):
                found[place], cursor = match.span(), match.end()
        facts: dict[Triplet, set[int]] = {}
        for triplet, spans in parser.parse(text).statements:
            facts.setdefault(triplet, set()).update(
                place
                for place, (first, last) in found.items()
                if any(start < last and first < stop for start, stop in spans)
            )
        return cls(text, tuple(words), {fact: tuple(sorted(at)) for fact, at in facts.items()})

    @classmethod
    def worded(cls, facts: Iterable[Triplet], vocabulary: Vocabulary) -> Self:
        """For labels that nobody captioned. No text is parsed, so any class name will do."""
        places, start = {}, 0
        for fact, clause in vocabulary.clauses(facts).items():
            words = tokenize(clause)
            # As the parser has it, articles and "is" state nothing.
            places[fact] = tuple(
                start + at for at, word in enumerate(words) if word not in _FILLERS
            )
            start += len(words) + 1
        return cls(text := vocabulary.word(places), tuple(tokenize(text)), places)

    @cached_property
    def triplets(self) -> frozenset[Triplet]:
        return frozenset(self.facts)


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    graph: Graph
    instruments: tuple[Instrument, ...]
    """As annotated, in the graph's order."""
    reference: Reference


@dataclass(frozen=True)
class Corpus:
    examples: tuple[Example, ...]
    vocabulary: Vocabulary
    inputs: Inputs
    frames: tuple[Graph, ...] = ()
    """All frames of the examples' sequences, captioned or not. Only training has them."""

    @classmethod
    def of(
        cls,
        scenes: Iterable[Scene],
        frames: Iterable[Graph],
        vocabulary: Vocabulary,
        inputs: Inputs,
    ) -> Self:
        """Pair captioned scenes with their graphs among `frames`."""
        graphs = {graph.id: graph for graph in frames}
        parser = TripletParser(vocabulary)
        read = cache(lambda text: Reference.read(text, tokenize(text), parser))
        worded = cache(lambda facts: Reference.worded(facts, vocabulary))
        examples = tuple(
            Example(
                graphs[scene.id],
                tuple(scene.instruments[index] for index in graphs[scene.id].order),
                read(scene.caption)
                if scene.labelled.caption
                else worded(frozenset(facts_of(scene.instruments))),
            )
            for scene in scenes
        )
        return cls(examples, vocabulary, inputs, tuple(graphs.values()))

    @cached_property
    def graphs(self) -> list[Graph]:
        return [example.graph for example in self.examples]

    @cached_property
    def references(self) -> list[Reference]:
        return list(dict.fromkeys(example.reference for example in self.examples))

    @cached_property
    def sequences(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(graph.sequence for graph in self.graphs))

    @cached_property
    def parser(self) -> TripletParser:
        return TripletParser(self.vocabulary)

    @property
    def widths(self) -> tuple[int, int]:
        """Of node and of edge features."""
        return self.graphs[0].nodes.shape[1], self.graphs[0].edges.shape[1]

    def joined(self, newer: Self) -> Self:
        """Both corpora. A scene that both have is taken from the newer."""
        references = {reference.text: reference for reference in self.references}
        examples = {example.graph.id: example for example in self.examples}
        for example in newer.examples:
            shared = references.setdefault(example.reference.text, example.reference)
            examples[example.graph.id] = replace(example, reference=shared)
        return replace(self, examples=tuple(examples.values()))

    def only(self, sequences: Collection[str]) -> Self:
        wanted = frozenset(sequences)
        if wanted not in self._subsets:
            self._subsets[wanted] = replace(
                self,
                examples=tuple(e for e in self.examples if e.graph.sequence in wanted),
                frames=tuple(graph for graph in self.frames if graph.sequence in wanted),
            )
        return self._subsets[wanted]

    @cached_property
    def _subsets(self) -> dict[frozenset[str], Self]:
        return {}

    @cached_property
    def fingerprint(self) -> str:
        """Covers everything that training can read."""
        return fingerprint([self.describe(), digest_graphs([*self.graphs, *self.frames])])

    def describe(self) -> dict[str, Any]:
        """All but the features, for JSON. Words and facts are kept, so loading parses nothing."""
        numbers = {reference: number for number, reference in enumerate(self.references)}
        return {
            "vocabulary": asdict(self.vocabulary),
            "inputs": self.inputs,
            "captions": [
                {"text": caption.text, "words": caption.words, "facts": list(caption.facts.items())}
                for caption in self.references
            ],
            "scenes": [
                {
                    "id": example.graph.id,
                    "sequence": example.graph.sequence,
                    "time": example.graph.time,
                    "instruments": [tool.labels() for tool in example.instruments],
                    "caption": numbers[example.reference],
                }
                for example in self.examples
            ],
        }

    def features(self) -> dict[str, Features]:
        return {
            "nodes": np.concatenate([graph.nodes for graph in self.graphs]),
            "edges": np.concatenate([graph.edges for graph in self.graphs]),
        }

    @classmethod
    def restore(cls, description: dict[str, Any], features: dict[str, Features]) -> Self:
        inputs = description["inputs"]
        references = [
            Reference(
                caption["text"],
                tuple(caption["words"]),
                {Triplet(*fact): tuple(places) for fact, places in caption["facts"]},
            )
            for caption in description["captions"]
        ]
        examples, start = [], 0
        for scene in description["scenes"]:
            tools = tuple(
                Instrument(**tool | {"box": tool["box"] and Box(*tool["box"])})
                for tool in scene["instruments"]
            )
            rows = slice(start, start := start + 1 + len(tools))
            seen = tuple(visible(tool, inputs) for tool in tools)
            nodes, edges = features["nodes"][rows], features["edges"][rows]
            graph = Graph(scene["id"], scene["sequence"], scene["time"], seen, nodes, edges)
            examples.append(Example(graph, tools, references[scene["caption"]]))
        return cls(tuple(examples), Vocabulary(**description["vocabulary"]), inputs)


def digest_graphs(graphs: Sequence[Graph]) -> str:
    digest = hashlib.sha256()
    if sources := [graph.source for graph in graphs if graph.source]:
        from surgscribe.video.scene_pictures import picture_keys

        digest.update(repr(picture_keys(sources)).encode())
    for graph in graphs:
        digest.update(f"{graph.id} {graph.sequence} {graph.time}".encode(errors="replace"))
        digest.update(graph.nodes.tobytes() + graph.edges.tobytes())
    return digest.hexdigest()
