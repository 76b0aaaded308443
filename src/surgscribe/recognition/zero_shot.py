"""Zero-shot recognition: each window against each class's prompts."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import Names, whole_numbers, with_commas
from surgscribe.datasets.labels import LabelSet
from surgscribe.encoders import POOLING, Encoder, load_encoder, unit_length
from surgscribe.encoders.cache import Vectors
from surgscribe.recognition.features import embed_labelled
from surgscribe.recognition.prompt_files import read_prompts
from surgscribe.recognition.prompts import Prompts, default_prompts
from surgscribe.recognition.results import Result, Run

WINDOW = 16


def evaluate_zero_shot(
    labels: LabelSet,
    encoder: Encoder | str | Path,
    *,
    split: Names | None = None,
    windows: Names | int = (WINDOW,),
    prompts: Prompts | Path | str | None = None,
    own_prompts: bool = False,
    null_triplets: bool = True,
) -> Result:
    """Score an encoder on a split, by default the test split, at each window length in one pass.

    Without `prompts`, SurgLaVi's annotations bring theirs, and other data gets the defaults.
    `own_prompts` declares that the encoder's authors evaluate it with the prompts used here.
    """
    if not (lengths := sorted(set(whole_numbers(windows, "windows")))):
        raise SurgscribeError("Give at least one window length.")
    labels = labels.select_test(with_commas(split))
    encoder = load_encoder(encoder)
    prompts = _choose_prompts(labels, encoder, prompts, own_prompts)
    classes = embed_classes(encoder, prompts)
    videos = []
    answers: dict[int, dict[str, NDArray[Any]]] = {length: {} for length in lengths}
    for video, vectors in embed_labelled(labels, encoder, lengths):
        videos.append(video)
        for length, rows in vectors.items():
            if rows.shape[1] != classes.shape[1]:
                raise SurgscribeError(
                    f"{encoder.name} gives {rows.shape[1]} features for pictures and "
                    f"{classes.shape[1]} for texts. Project both into the model's shared space."
                )
            scores = rows @ classes.T
            answers[length][video.name] = scores if labels.task.multi_label else scores.argmax(1)
    labels = replace(labels, videos=videos)
    shared = {"encoder": encoder.name, "weights": encoder.key, "prompts": prompts.fingerprint}
    shared |= {"fps": f"{labels.dataset.fps:g}", "pooling": POOLING}
    runs = [
        Run.scored(
            labels, {"window": length}, [answers[length]], shared, null_triplets=null_triplets
        )
        for length in lengths
    ]
    about = {"source": prompts.source, "hash": prompts.fingerprint, "own": prompts.own}
    principal = lengths.index(WINDOW) if WINDOW in lengths else 0
    details = {"prompts": about | {"texts": prompts.texts}}
    return Result("zero-shot", encoder.name, labels, runs, principal, details)


def embed_classes(encoder: Encoder, prompts: Prompts) -> Vectors:
    """A unit vector for each class: the direction of the mean of its prompts' unit vectors."""
    vectors = unit_length(encoder.embed_texts([text for texts in prompts.texts for text in texts]))
    edges = np.cumsum(list(map(len, prompts.texts)))[:-1]
    return unit_length(np.array([rows.mean(axis=0) for rows in np.split(vectors, edges)]))


def _choose_prompts(
    labels: LabelSet, encoder: Encoder, given: Prompts | Path | str | None, own: bool
) -> Prompts:
    if isinstance(given, Prompts):
        if len(given.texts) != len(labels.task.classes) or not all(given.texts):
            raise SurgscribeError(f"Give prompts for each of {len(labels.task.classes)} classes.")
        return replace(given, own=given.own or own)
    if given is not None and str(given) != "default":
        return read_prompts(given, labels, own)
    if given is None and labels.annotations:
        # SurgLaVi's annotations carry the prompts of its own model.
        return read_prompts(labels.annotations, labels, own or encoder.name.startswith("surgclip"))
    if own:
        raise SurgscribeError("The default prompts are no model's own. Give its with --prompts.")
    return default_prompts(labels)
