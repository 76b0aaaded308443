"""GRAC's steps, from a query graph to the decoder's memory and the training objective."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.captioner import Weights
from surgscribe.captioning.corpus import Corpus, Example
from surgscribe.captioning.grac.compatibility import Questioner, positive_weight
from surgscribe.captioning.grac.graph_encoder import Encoded
from surgscribe.captioning.grac.matching import Matching, match
from surgscribe.captioning.grac.network import GracNetwork
from surgscribe.captioning.grac.retrieval import Bank, ContrastiveSampler, Hit, info_nce
from surgscribe.captioning.grac.settings import GracSettings
from surgscribe.captioning.graphs import Graph
from surgscribe.captioning.instrument_classes import InstrumentClassifier
from surgscribe.captioning.neighbours import Neighbours
from surgscribe.captioning.neural.captioner import NeuralCaptioner
from surgscribe.captioning.neural.decoder import Memory
from surgscribe.captioning.neural.graph_batch import GraphBatch
from surgscribe.captioning.neural.packing import Packing, take
from surgscribe.core.scene import Evidence

logger = logging.getLogger(__name__)

ADJACENT_SECONDS = 1.5


class ForwardPass(NamedTuple):
    """All that one pass over a batch of queries yields."""

    memory: Memory
    hits: list[Hit]
    matchings: list[Matching]
    compared: Tensor | None
    embeddings: Tensor | None


class Losses(NamedTuple):
    caption: Tensor
    retrieval: Tensor | float = 0.0
    compatibility: Tensor | float = 0.0


class Grac(NeuralCaptioner[GracSettings]):
    network: GracNetwork

    def __init__(
        self, settings: GracSettings, corpus: Corpus, seed: int, device: str | None
    ) -> None:
        self.questioner = Questioner(corpus)
        super().__init__(settings, corpus, seed, device)
        self.classifier = InstrumentClassifier(corpus)
        self.bank = Bank(corpus.examples)
        self.sampler = ContrastiveSampler(corpus.examples, self.bank)
        self.positive_weight = 1.0

    @staticmethod
    def reach(settings: GracSettings) -> float:
        return ADJACENT_SECONDS if settings.temporal else 0.0

    def build_network(self) -> GracNetwork:
        return GracNetwork(
            self.settings, self.corpus.widths, len(self.words), self.max_length, self.questioner
        )

    def prepare(self) -> None:
        if self.settings.retrieved and len(self.corpus.sequences) < 2:
            logger.warning("Retrieval is learned across sequences, so with one it stays off.")
        if self.settings.compares:
            self.classifier.fit()
        if self.settings.supervises_compatibility:
            self.weights_changed()
            random, questions = np.random.default_rng(self.seed), []
            for batch in self.chunks(self.corpus.examples):
                queries = [example.graph for example in batch]
                hits = self.retrieve(queries, self.embed(queries))
                questions += self.questioner.ask(batch, hits, self.match(queries, hits), random)
            self.positive_weight = positive_weight(questions)

    def weights_changed(self, step: int | None = None) -> None:
        if self.settings.retrieved and (step is None or step % self.settings.refresh_steps == 0):
            self.bank.refresh(torch.cat(list(map(self.embed, self.chunks(self.corpus.graphs)))))

    def loss(self, batch: Sequence[Example], random: np.random.Generator) -> Tensor:
        """Equation 7."""
        caption, retrieval, compatibility = self.losses(batch, random)
        settings = self.settings
        return (
            caption
            + settings.retrieval_weight * retrieval
            + settings.compatibility_weight * compatibility
        )

    def losses(self, batch: Sequence[Example], random: np.random.Generator) -> Losses:
        settings, bank = self.settings, self.bank
        sizes = settings.positive_pairs, settings.hard_negatives, settings.random_scenes
        contrasted = self.sampler.sample(*sizes, random) if settings.retrieved else np.arange(0)
        reading = self.read(
            [example.graph for example in batch],
            self.training_frames,
            also_embed=[self.corpus.graphs[index] for index in contrasted],
            random=random,
        )
        losses = Losses(self.caption_loss(batch, reading.memory, settings.label_smoothing))
        if reading.embeddings is not None:
            embeddings = reading.embeddings[len(reading.embeddings) - len(contrasted) :]
            labels = bank.activities[contrasted], bank.sequences[contrasted]
            losses = losses._replace(retrieval=info_nce(embeddings, *labels, settings.temperature))
        if settings.supervises_compatibility and reading.compared is not None:
            questions = self.questioner.ask(batch, reading.hits, reading.matchings, random)
            head = self.network.compatibility_head
            losses = losses._replace(
                compatibility=head(reading.compared, questions, self.positive_weight)
            )
        return losses

    def remember(
        self, queries: Sequence[Graph], frames: Neighbours[Graph]
    ) -> tuple[Memory, list[tuple[Evidence, ...]]]:
        reading = self.read(queries, frames)
        return reading.memory, self._evidence(reading.hits, len(queries))

    def caption(self, queries: Sequence[Graph], frames: Sequence[Graph]) -> list[Caption]:
        if not self.settings.copy_top_caption:
            return super().caption(queries, frames)
        return [caption for batch in self.chunks(queries) for caption in self._copy(batch)]

    def read(
        self,
        queries: Sequence[Graph],
        frames: Neighbours[Graph],
        also_embed: Sequence[Graph] = (),
        random: np.random.Generator | None = None,
    ) -> ForwardPass:
        """Encode, retrieve, compare and condition. `random` switches caption dropout on."""
        network, settings = self.network, self.settings
        graphs, owners, moments = zip(*self._query_frames(queries, frames), strict=True)
        encoded = self.encode([*graphs, *also_embed])
        memory = network.query_encoder(encoded, np.array(owners), np.array(moments))
        if not settings.retrieved:
            return ForwardPass(memory, [], [], None, None)

        embeddings = network.retrieval_head(encoded.graphs)
        # Training on one sequence retrieves nothing, which leaves the caption memory untrained.
        can_retrieve = len(self.corpus.sequences) > 1
        hits = self.retrieve(queries, embeddings[: len(queries)]) if can_retrieve else []
        matchings, compared = [], None
        if settings.compares and hits:
            matchings = self.match(queries, hits)
            compared = self._compare(encoded, hits, matchings)
        if kept := self.kept_captions(hits, len(queries), random):
            references = [self.corpus.examples[hits[at].example].reference for at in kept]
            captions = [self.words.encode(reference.words) for reference in references]
            condition = (
                None if compared is None else network.conditioning(compared, matchings, kept)
            )
            rows = np.repeat([hits[at].query for at in kept], list(map(len, captions)))
            memory = Memory(
                torch.cat([memory.tokens, network.caption_encoder(captions, condition)]),
                Packing(np.concatenate([memory.packing.rows, rows]), len(queries), self.device),
            )
        return ForwardPass(memory, hits, matchings, compared, embeddings)

    def encode(self, graphs: Sequence[Graph]) -> Encoded:
        encoded: Encoded = self.network.graph_encoder(
            GraphBatch(graphs, self.device, self.settings.edges)
        )
        return encoded

    @torch.no_grad()
    def embed(self, graphs: Sequence[Graph]) -> Tensor:
        embeddings: Tensor = self.network.retrieval_head(self.encode(graphs).graphs)
        return embeddings

    def retrieve(self, queries: Sequence[Graph], embeddings: Tensor) -> list[Hit]:
        sequences = [query.sequence for query in queries]
        return self.bank.nearest(embeddings, sequences, self.settings.retrieved)

    def match(self, queries: Sequence[Graph], hits: Sequence[Hit]) -> list[Matching]:
        classes = [self.classifier.names(query) for query in queries]
        examples = (self.corpus.examples[hit.example] for hit in hits)
        return [
            match(
                classes[hit.query], tuple(tool.name for tool in found.instruments), found.reference
            )
            for hit, found in zip(hits, examples, strict=True)
        ]

    def kept_captions(
        self, hits: Sequence[Hit], queries: int, random: np.random.Generator | None
    ) -> list[int]:
        """The hits whose captions the decoder gets to see."""
        if random is None:
            return list(range(len(hits)))
        sees_any = random.random(queries) >= self.settings.all_captions_dropout
        is_kept = random.random(len(hits)) >= self.settings.caption_dropout
        return [at for at, hit in enumerate(hits) if is_kept[at] and sees_any[hit.query]]

    def weights(self) -> Weights:
        return super().weights() | self.classifier.weights()

    def load_weights(self, weights: Weights) -> None:
        self.classifier.load_weights(weights)
        super().load_weights(weights)

    def _query_frames(
        self, queries: Sequence[Graph], frames: Neighbours[Graph]
    ) -> list[tuple[Graph, int, int]]:
        """Each graph that goes into the query memory, with its query and its moment."""
        found = [(query, row, 0) for row, query in enumerate(queries)]
        for row, query in enumerate(queries if self.settings.temporal else ()):
            near = frames.within(ADJACENT_SECONDS, query)
            found += [(frame, row, 1) for frame in near if frame.time < query.time][-1:]
            found += [(frame, row, 2) for frame in near if frame.time > query.time][:1]
        return found

    def _compare(
        self, queries: Encoded, hits: Sequence[Hit], matchings: Sequence[Matching]
    ) -> Tensor:
        distinct, rows = np.unique([hit.example for hit in hits], return_inverse=True)
        retrieved = self.encode([self.corpus.graphs[index] for index in distinct])
        ours, theirs, similarities = [], [], []
        for hit, row, matching in zip(hits, rows, matchings, strict=True):
            for pair in matching.matches:
                ours.append(queries.batch.packing.starts[hit.query] + pair.query_node)
                theirs.append(retrieved.batch.packing.starts[row] + pair.retrieved_node)
                similarities.append(hit.similarity)
        compared: Tensor = self.network.comparison(
            (take(queries.nodes, ours), take(retrieved.nodes, theirs)),
            (take(queries.batch.edges, ours), take(retrieved.batch.edges, theirs)),
            torch.tensor(similarities, device=self.device),
        )
        return compared

    def _evidence(self, hits: Sequence[Hit], queries: int) -> list[tuple[Evidence, ...]]:
        evidence: list[tuple[Evidence, ...]] = [()] * queries
        for query, index, similarity in hits:
            found = self.corpus.examples[index]
            evidence[query] += (
                Evidence(found.graph.id, found.reference.text, round(similarity, 4)),
            )
        return evidence

    def _copy(self, queries: Sequence[Graph]) -> list[Caption]:
        evidence = self._evidence(self.retrieve(queries, self.embed(queries)), len(queries))
        return [
            Caption(query.id, "", evidence=scenes).top_evidence(self.corpus.parser)
            for query, scenes in zip(queries, evidence, strict=True)
        ]
