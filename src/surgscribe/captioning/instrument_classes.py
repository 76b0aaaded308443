"""The class of each instrument in a query: given or, for visual input, predicted."""

import numpy as np

from surgscribe.captioning.captioner import Weights
from surgscribe.captioning.corpus import Corpus
from surgscribe.captioning.graphs.graph import Features, Graph
from surgscribe.core.logistic import Linear, LogisticProblem


class InstrumentClassifier:
    """Multinomial logistic regression on node features, fitted once and then frozen."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self.classes = list(corpus.vocabulary.instruments)
        weight = np.zeros((corpus.widths[0], len(self.classes)), dtype=np.float32)
        self._linear = Linear(weight, weight[0].copy())

    def fit(self) -> None:
        examples = self._corpus.examples
        labels = [self.classes.index(tool.name) for e in examples for tool in e.instruments]
        if self._corpus.inputs != "visual" or not labels:
            return
        nodes = np.concatenate([example.graph.nodes[1:] for example in examples])
        self._linear = LogisticProblem(nodes, np.array(labels), len(self.classes)).fit(0.01)

    def probabilities(self, graph: Graph) -> Features:
        """A row for each instrument, a column for each class."""
        if graph.classes is not None:
            return graph.classes
        if self._corpus.inputs == "visual":
            return self._linear.chances(graph.nodes[1:])
        given = [self.classes.index(tool.name) for tool in graph.instruments]
        return np.eye(len(self.classes), dtype=np.float32)[given]

    def names(self, graph: Graph) -> tuple[str, ...]:
        if self._corpus.inputs != "visual":
            return tuple(tool.name for tool in graph.instruments)
        return tuple(self.classes[best] for best in self.probabilities(graph).argmax(axis=1))

    def weights(self) -> Weights:
        return self._linear.named("classifier")

    def load_weights(self, weights: Weights) -> None:
        self._linear = Linear.stored(weights, "classifier")
