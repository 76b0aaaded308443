"""Score captions against references."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, look_up, name_some
from surgscribe.core.parser import TripletParser
from surgscribe.core.signature import sign
from surgscribe.core.table import Cell, Table
from surgscribe.core.tabular import Keyed
from surgscribe.core.vocabulary import Vocabulary, load_vocabulary
from surgscribe.scoring.arrays import Floats
from surgscribe.scoring.corpus import Corpus
from surgscribe.scoring.counts import Counts
from surgscribe.scoring.facts import count_facts, find_parser, unread_text
from surgscribe.scoring.meteor import count_meteor
from surgscribe.scoring.meteor.tables import HOW_TO_INSTALL, find_sources
from surgscribe.scoring.metrics import FACTUAL, LANGUAGE, METRICS, choose_metrics
from surgscribe.scoring.ngrams import count_ngrams
from surgscribe.scoring.pairing import Caption, Captions, as_texts, pair
from surgscribe.scoring.rouge import count_rouge
from surgscribe.scoring.tokenizer import tokenize
from surgscribe.scoring.unspaced import by_character, is_unspaced

TOKENIZERS: dict[str, Callable[[str], list[str]]] = {"coco": tokenize, "none": str.split}

_NO_VOCABULARY = (
    "Triplet metrics need a vocabulary, and no built-in one reads all these references. "
    "Choose one with --vocabulary."
)


@dataclass(frozen=True, repr=False, eq=False)
class CaptionScores(Keyed[float | None]):
    """Scores by metric, with `None` for one that could not be computed."""

    metrics: Sequence[str]
    ids: Sequence[str]
    references: Sequence[Sequence[str]]
    counts: Counts
    settings: Mapping[str, object]
    """What the scores depend on: the fields of the signature."""
    notes: Sequence[str] = ()
    unread: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """For "predictions" and "references", the text that the triplet parser could not read."""
    videos: Sequence[str] | None = None
    """Each frame's video, where that is known."""
    floor: Mapping[str, float | None] | None = None
    """The scores of a trivial answer, to show beside these."""

    def _entries(self) -> Mapping[str, float | None]:
        return self._scores

    @cached_property
    def _scores(self) -> dict[str, float | None]:
        defined = {name: v for name, v in self.counts.total().items() if not math.isnan(v)}
        return {metric: defined.get(metric) for metric in self.metrics}

    @property
    def signature(self) -> str:
        return sign(**self.settings)

    @property
    def held_out(self) -> bool | None:
        """False if the model trained on any of these frames' videos; `None` if that is unknown."""
        return {"yes": True, "no": False}.get(str(self.settings.get("held_out")))

    @cached_property
    def per_frame(self) -> Mapping[str, Floats]:
        """Each frame's scores, in the order of `ids`. NaN is undefined."""
        scores = self.counts.per_unit()
        return {metric: scores[metric] for metric in self.metrics if metric in scores}

    def table(self) -> Table:
        shown = {"Score": self} | ({"Floor": self.floor} if self.floor else {})
        rows: list[list[Cell]] = []
        for name in self.per_frame:
            metric = METRICS[name]
            scale = f"0 to {metric.maximum:g}" + ", lower is better" * metric.lower_is_better
            rows.append([metric.label, *(scores[name] for scores in shown.values()), scale])
        title = f"Caption scores on {len(self.ids):,} frame{'s' * (len(self.ids) > 1)}"
        title += " (NOT HELD OUT)" * (self.held_out is False)
        return Table(title, ["Metric", *shown, "Range"], rows, self.notes, self.signature)

    def frame_table(self) -> Table:
        columns = (scores.tolist() for scores in self.per_frame.values())
        rows = list(zip(self.ids, *columns, strict=True))
        return Table("Scores by frame", ["id", *self.per_frame], rows, self.notes, self.signature)

    def to_dict(self) -> dict[str, Any]:
        """Every metric's key is present, whether or not it was computed."""
        return {
            **{metric: self.get(metric) for metric in METRICS},
            "frames": len(self.ids),
            "held_out": self.held_out,
            "floor": dict(self.floor) if self.floor else None,
            "unread": {side: dict(pieces) for side, pieces in self.unread.items()},
            "notes": list(self.notes),
            "signature": self.signature,
        }


def score_captions(
    predictions: Captions,
    references: Captions,
    metrics: Iterable[str] | str | None = None,
    *,
    vocabulary: Vocabulary | str | Path | None = None,
    instruments: Sequence[Collection[str]] | None = None,
    tokenizer: str = "coco",
    cider_corpus: Iterable[Caption] | None = None,
) -> CaptionScores:
    """Score one prediction a frame against that frame's one or more references.

    Args:
        predictions: A list of strings, or a dict from id to string.
        references: The same, and each entry may be a list of strings.
        metrics: Names from `METRICS`, or "bleu", "language" and "factual". By default, all that
            can be computed. One that is named and cannot be computed is an error.
        vocabulary: For triplets. By default, a built-in one that reads all the references.
        instruments: The instruments in each frame, in the references' order, for hallucination.
        tokenizer: "coco", or "none" for text that is split at spaces and otherwise left as it is.
        cider_corpus: References of other frames, from which CIDEr-D learns which n-grams are rare.
    """
    ids, predicted, expected = pair(predictions, references)
    wanted = list(METRICS) if metrics is None else choose_metrics(metrics)
    split, tokenizer, notes = _choose_tokenizer(tokenizer, predicted, expected)
    tokenized = cache(lambda caption: " ".join(split(caption)))
    corpus = Corpus.of([*map(tokenized, predicted)], [[*map(tokenized, one)] for one in expected])
    parts = []
    settings: dict[str, object] = {
        "references": fingerprint(sorted(map(sorted, expected))),
        "frames": len(ids),
        "tokenizer": tokenizer,
    }

    if set(wanted) & set(LANGUAGE) - {"meteor", "rouge_l"}:
        documents = None
        if cider_corpus is not None:
            documents = [[*map(tokenized, one)] for one in _documents(cider_corpus)]
        parts.append(count_ngrams(corpus, documents))
        if "cider_d" in wanted:
            settings["cider_idf"] = fingerprint(sorted(documents)) if documents else "references"
            if not documents and len({frozenset(map(tokenized, one)) for one in expected}) == 1:
                notes.append(
                    "CIDEr-D is 0 because it weighs words by how rare they are among frames, and "
                    "every frame here has the same references. Score more frames together, or "
                    "give other captions as --cider-corpus."
                )
    if "rouge_l" in wanted:
        parts.append(count_rouge(corpus))
    if "meteor" in wanted:
        if metrics is None and not find_sources():
            notes.append(HOW_TO_INSTALL)
        else:
            parts.append(count_meteor(corpus))
            settings["meteor"] = "1.5"

    unread = {}
    if set(wanted) & set(FACTUAL):
        if parser := _parser(vocabulary, expected):
            present = _resolve(instruments, ids, parser.vocabulary)
            stated = [parser.parse(caption) for caption in predicted]
            true = [[parser.parse(caption) for caption in captions] for captions in expected]
            parts.append(count_facts(stated, true, present))
            settings["vocabulary"] = _name(parser.vocabulary)
            if present is not None:
                settings["annotations"] = fingerprint(sorted(map(sorted, present)))[:8]
            unread = {"predictions": unread_text(stated), "references": unread_text(chain(*true))}
            notes += [_unread_note(side, pieces) for side, pieces in unread.items() if pieces]
            if present is None and "instrument_hallucination" in wanted:
                notes.append("Hallucination needs annotations: give a data set as the references.")
        elif metrics is None:
            notes.append(_NO_VOCABULARY)
        else:
            raise SurgscribeError(_NO_VOCABULARY)

    for side, texts in (("predictions", corpus.predictions), ("references", corpus.references)):
        if "" in corpus.texts and (empty := (texts == corpus.texts.index("")).sum()):
            notes.append(f"Empty {side}, which are scored as they are: {empty}.")
    counts = Counts.join(parts, wanted)
    return CaptionScores(wanted, ids, expected, counts, settings, notes, unread)


def cider_d(predictions: Captions, references: Captions) -> float:
    """CIDEr-D alone, from 0 to 10. It loads nothing, so it suits a training loop."""
    return score_captions(predictions, references, ["cider_d"]).counts.total()["cider_d"]


def _choose_tokenizer(
    name: str, predicted: list[str], expected: list[list[str]]
) -> tuple[Callable[[str], list[str]], str, list[str]]:
    """With its name and notes. Only the references decide, so that all runs are split alike."""
    split, references = look_up(TOKENIZERS, name, "tokenizer"), list(chain(*expected))
    unspaced = sum(map(is_unspaced, references))
    if name == "coco" and 2 * unspaced >= len(references):
        note = (
            "The references have no spaces between words, so each Chinese, Japanese or Thai "
            "character counts as a word. These scores do not compare with scores of words."
        )
        return partial(by_character, split=split), "coco+characters", [note]
    unspaced += sum(map(is_unspaced, predicted))
    note = (
        f"Captions with no spaces between their words, which score about 0: {unspaced}. "
        "Put spaces between the words, or score each language by itself."
    )
    return split, name, [note] * bool(unspaced)


def _documents(corpus: Iterable[Caption]) -> list[list[str]]:
    entries = corpus.values() if isinstance(corpus, Mapping) else corpus
    documents = [as_texts(entry, "An entry of the CIDEr corpus") for entry in entries]
    if isinstance(corpus, str) or len(documents) < 2:
        raise SurgscribeError("A CIDEr corpus needs a list of at least two frames' captions.")
    return documents


def _parser(
    vocabulary: Vocabulary | str | Path | None, references: list[list[str]]
) -> TripletParser | None:
    if vocabulary is None:
        return find_parser(dict.fromkeys(chain(*references)))
    if isinstance(vocabulary, Vocabulary):
        return TripletParser(vocabulary)
    return TripletParser(load_vocabulary(vocabulary))


def _resolve(
    instruments: Sequence[Collection[str]] | None, ids: list[str], vocabulary: Vocabulary
) -> list[set[str]] | None:
    """Annotated names as the vocabulary spells them, so that no spelling counts as absence."""
    if instruments is None:
        return None
    if len(instruments) != len(ids):
        raise SurgscribeError(
            f"There are {len(ids)} frames but instruments for {len(instruments)}."
        )
    return [
        {vocabulary.resolve("instruments", name, f"Frame {id}") for name in names}
        for id, names in zip(ids, instruments, strict=True)
    ]


def _name(vocabulary: Vocabulary) -> str:
    """A built-in vocabulary is fixed by the version. Any other is known by its contents."""
    if vocabulary.is_built_in:
        return vocabulary.name
    return f"{vocabulary.name}@{fingerprint(asdict(vocabulary))[:8]}"


def _unread_note(side: str, pieces: Mapping[str, int]) -> str:
    examples = name_some((f"{piece[:40]!r} ({times})" for piece, times in pieces.items()), most=3)
    return f"Pieces of the {side} that state no triplet: {sum(pieces.values())}, as {examples}."
