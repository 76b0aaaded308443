"""For each active instrument of some frames, the chance of each fact about it."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from surgscribe.captioning.corpus import Corpus
from surgscribe.captioning.graphs.graph import Features, Graph
from surgscribe.captioning.grounded.action_classifier import Act, ActionClassifier
from surgscribe.captioning.grounded.choice import Outcomes
from surgscribe.captioning.grounded.memory import Memory, Neighbour, keys_of
from surgscribe.captioning.grounded.smoothing import smoothed_classes, weighted_neighbours
from surgscribe.captioning.grounded.subjects import Subject, features_of
from surgscribe.captioning.instrument_classes import InstrumentClassifier
from surgscribe.captioning.neighbours import Neighbours
from surgscribe.core.scene import UNSPECIFIED, Triplet

_UNLIKELY_CLASS = 0.05


class Chances:
    def __init__(
        self,
        corpus: Corpus,
        classifier: InstrumentClassifier,
        actions: ActionClassifier,
        memory: Memory,
        queries: Sequence[Graph],
        frames: Sequence[Graph],
    ) -> None:
        self._vocabulary, self._actions = corpus.vocabulary, actions
        neighbours, seconds = Neighbours(frames), actions.settings.smoothing_seconds
        self._around = {query: weighted_neighbours(query, neighbours, seconds) for query in queries}
        classes = {frame: classifier.probabilities(frame) for frame in (*queries, *frames)}
        if corpus.inputs == "visual":
            classes |= {
                query: smoothed_classes(query, around, classes)
                for query, around in self._around.items()
                if query.classes is None  # A detector's are smoothed already.
            }

        self._subjects: list[Subject] = []
        self._rows: dict[Graph, range] = {}
        self._classes: dict[Graph, tuple[str, ...]] = {}
        for frame, chances in classes.items():
            start = len(self._subjects)
            self._classes[frame] = tuple(classifier.classes[best] for best in chances.argmax(1))
            self._subjects += self._guesses(frame, chances, classifier.classes)
            self._rows[frame] = range(start, len(self._subjects))

        rows = features_of(self._subjects, corpus)
        self._acts, self._mentions = actions.act_chances(rows), actions.mention_chances(rows)
        self._names = [subject.name for subject in self._subjects]
        self._voters = memory.nearest(self._names, keys_of(rows, actions), actions.settings.voters)

    def idle_classes(self, query: Graph) -> frozenset[str]:
        pairs = zip(self._classes[query], query.instruments, strict=True)
        return frozenset(name for name, tool in pairs if not tool.active)

    def outcomes(self, query: Graph) -> list[Outcomes]:
        """One entry for each active instrument, summed over the guesses at its class."""
        instruments: dict[int, Outcomes] = defaultdict(lambda: defaultdict(float))
        for row in self._rows[query]:
            subject = self._subjects[row]
            classified = self._classified(
                subject, self._smoothed_acts(subject, row), float(self._mentions[row])
            )
            for fact, chance in self._with_votes(subject, classified, self._voters[row]).items():
                instruments[subject.place][fact] += subject.certainty * chance
        return list(instruments.values())

    def subject_of(self, query: Graph, fact: Triplet) -> Subject:
        subjects = (self._subjects[row] for row in self._rows[query])
        return max(
            subjects, key=lambda subject: (subject.name == fact.instrument, subject.certainty)
        )

    def _guesses(self, frame: Graph, chances: Features, classes: list[str]) -> list[Subject]:
        names = self._classes[frame]
        return [
            Subject(frame, place, (*names[:place], name, *names[place + 1 :]), float(chance))
            for place, tool in enumerate(frame.instruments)
            for name, chance in zip(classes, chances[place], strict=True)
            if tool.active and (chance >= _UNLIKELY_CLASS or name == names[place])
        ]

    def _smoothed_acts(self, subject: Subject, own_row: int) -> Features:
        name, rows, weights = subject.name, [own_row], [subject.certainty]
        for frame, weight in self._around[subject.graph][1:]:
            for row in self._rows[frame]:
                if self._names[row] == name:
                    rows.append(row)
                    weights.append(weight * self._subjects[row].certainty)
        smoothed: Features = (np.array(weights, np.float32)[:, None] * self._acts[rows]).sum(axis=0)
        return smoothed

    def _classified(self, subject: Subject, chances: Features, mention: float) -> Outcomes:
        acts = dict(zip(self._actions.acts, chances.tolist(), strict=True))
        allowed = {act: p for act, p in acts.items() if p > 0 and self._allows(subject, act)}
        if not allowed and subject.seen.action:
            allowed = {(subject.seen.action, self._target(subject, subject.seen.action, acts)): 1.0}
        total = sum(allowed.values())
        outcomes: Outcomes = {
            Triplet(subject.name, *act): mention * p / total for act, p in allowed.items()
        }
        return outcomes | {None: 1 - mention if allowed else 1.0}

    def _with_votes(
        self, subject: Subject, classified: Outcomes, voters: list[Neighbour]
    ) -> Outcomes:
        settings, votes = self._actions.settings, dict(classified)
        for (_, _, fact), distance in voters:
            if fact is None or self._allows(subject, (fact.action, fact.target)):
                weight = settings.vote_weight * math.exp(-distance / settings.vote_bandwidth)
                votes[fact] = votes.get(fact, 0) + weight
        total = sum(votes.values())
        return {fact: vote / total for fact, vote in votes.items()}

    def _allows(self, subject: Subject, act: Act) -> bool:
        """An act must agree with the labels, and an instrument can be a target only if in view."""
        action, target = act
        if subject.seen.action not in (None, action) or subject.seen.target not in (None, target):
            return False
        if not subject.seen.target and (in_view := self._instrument_targets(subject, action)):
            return target in in_view
        return self._is_grounded(subject, target)

    def _is_grounded(self, subject: Subject, target: str) -> bool:
        if target not in self._vocabulary.instruments:
            return True
        return target in (*subject.others(active=True), *subject.others(active=False))

    def _instrument_targets(self, subject: Subject, action: str) -> list[str]:
        """Of the targets that an action is reserved for, the instruments in view."""
        reserved = self._vocabulary.only_on.get(action, ())
        return [
            t
            for t in reserved
            if t in self._vocabulary.instruments and self._is_grounded(subject, t)
        ]

    def _target(self, subject: Subject, action: str, acts: dict[Act, float]) -> str:
        """For a labelled action that no training caption has: the likeliest target of any."""
        usual = (target for _, target in sorted(acts, key=lambda act: -acts[act]))
        reserved = self._vocabulary.only_on.get(action)
        options = [subject.seen.target] if subject.seen.target else reserved or usual
        return next((t for t in options if self._allows(subject, (action, t))), UNSPECIFIED)
