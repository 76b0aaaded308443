"""The class of each instrument in a query: given or, for visual input, predicted."""

import warnings
from collections.abc import Sequence

import numpy as np

from surgscribe.captioning.captioner import Weights
from surgscribe.captioning.corpus import Corpus
from surgscribe.graphs.graph import Features, Graph


class InstrumentClassifier:
    """Multinomial logistic regression on node features, fitted once and then frozen."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self.classes = list(corpus.vocabulary.instruments)
        self.weight = np.zeros((corpus.widths[0], len(self.classes)), dtype=np.float32)
        self.bias = np.zeros(len(self.classes), dtype=np.float32)

    def fit(self) -> None:
        examples = self._corpus.examples
        labels = [self.classes.index(tool.name) for e in examples for tool in e.instruments]
        if self._corpus.inputs != "visual" or not labels:
            return
        seen = np.unique(labels)
        self.bias[:] = -1e9
        self.bias[seen] = 0
        if len(seen) > 1:
            nodes = np.concatenate([example.graph.nodes[1:] for example in examples])
            self.weight[:, seen], self.bias[seen] = _logistic_regression(nodes, labels)

    def probabilities(self, graph: Graph) -> Features:
        """A row for each instrument, a column for each class."""
        if self._corpus.inputs != "visual":
            given = [self.classes.index(tool.name) for tool in graph.instruments]
            return np.eye(len(self.classes), dtype=np.float32)[given]
        logits = graph.nodes[1:] @ self.weight + self.bias
        odds: Features = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def names(self, graph: Graph) -> tuple[str, ...]:
        if self._corpus.inputs != "visual":
            return tuple(tool.name for tool in graph.instruments)
        return tuple(self.classes[best] for best in self.probabilities(graph).argmax(axis=1))

    def weights(self) -> Weights:
        return {"classifier.weight": self.weight, "classifier.bias": self.bias}

    def load_weights(self, weights: Weights) -> None:
        self.weight[:], self.bias[:] = weights["classifier.weight"], weights["classifier.bias"]


def _logistic_regression(nodes: Features, labels: Sequence[int]) -> tuple[Features, Features]:
    """Fit on standardised features, and fold the standardising into the result."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    mean, scale = nodes.mean(axis=0), nodes.std(axis=0) + 1e-6
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = LogisticRegression(C=0.01, max_iter=300).fit((nodes - mean) / scale, labels)
    weight, bias = model.coef_.T / scale[:, None], model.intercept_
    if len(bias) == 1:
        # For two classes scikit-learn gives only the second one's logit.
        weight, bias = weight * [0, 1], bias * [0, 1]
    return weight, bias - mean @ weight
