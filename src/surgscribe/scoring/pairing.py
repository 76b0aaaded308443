"""Put each prediction beside its references, by id or by position."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from surgscribe.core.errors import SurgscribeError, name_some

Caption = str | Iterable[str]
Captions = Iterable[Caption] | Mapping[Any, Caption]


def pair(
    predictions: Captions, references: Captions
) -> tuple[list[str], list[str], list[list[str]]]:
    """Each frame's id, prediction and references. Without ids, frames are numbered from 1."""
    if isinstance(predictions, str | bytes) or isinstance(references, str | bytes):
        raise SurgscribeError("Give a list of captions, even for one: ['a caption'].")
    if isinstance(predictions, Mapping) and isinstance(references, Mapping):
        require_same_ids(predictions, references)
        ids = list(map(str, references))
        predicted, expected = [predictions[key] for key in references], [*references.values()]
    elif isinstance(predictions, Mapping) or isinstance(references, Mapping):
        raise SurgscribeError("Give two dicts, to pair captions by id, or two lists.")
    else:
        predicted, expected = list(predictions), list(references)
        if len(predicted) != len(expected):
            raise SurgscribeError(
                f"There are {len(predicted)} predictions but references for {len(expected)} "
                "frames. Give one reference, or one list of references, for each prediction."
            )
        ids = [str(position + 1) for position in range(len(expected))]
    if not ids:
        raise SurgscribeError("There are no captions to score.")
    answers = [
        as_texts(value, f"Prediction {id}") for id, value in zip(ids, predicted, strict=True)
    ]
    if several := [id for id, texts in zip(ids, answers, strict=True) if len(texts) > 1]:
        raise SurgscribeError(
            f"There is more than one prediction for {name_some(several)}. Give one string a frame; "
            "predictions come first, then references."
        )
    truths = [as_texts(value, f"Reference {id}") for id, value in zip(ids, expected, strict=True)]
    return ids, [texts[0] for texts in answers], truths


def as_texts(value: object, source: str) -> list[str]:
    """One caption or several, as a list."""
    if isinstance(value, str):
        return [value]
    texts = list(value) if isinstance(value, Iterable) and not isinstance(value, Mapping) else []
    if not texts or not all(isinstance(text, str) for text in texts):
        raise SurgscribeError(f"{source} is {value!r:.60}. Give a string, or a list of strings.")
    return texts


def require_same_ids(predicted: Collection[Any], expected: Collection[Any]) -> None:
    faults = []
    if missing := [repr(id) for id in expected if id not in predicted]:
        faults.append(f"no prediction for {name_some(missing)}")
    if extra := [repr(id) for id in predicted if id not in expected]:
        faults.append(f"no reference for {name_some(extra)}")
    if faults:
        raise SurgscribeError(f"There is {', and '.join(faults)}. Make the ids the same.")
