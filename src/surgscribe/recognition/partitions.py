"""Which videos a probe learns from, and which it is tested on."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.datasets.labels import LabelSet, catalogue
from surgscribe.recognition.fitting import Examples

logger = logging.getLogger(__name__)

MAX_FOLDS = 20
"""Up to this many videos are left out one at a time; more are left out in this many groups."""


class Partition(NamedTuple):
    train: list[str]
    test: list[str]


def choose_sides(
    labels: LabelSet, split: str | None, train_on: str | None, leave_one_out: bool
) -> tuple[LabelSet, LabelSet | None]:
    """The test videos and the training videos; None for these means leaving videos out in turn."""
    if leave_one_out and train_on:
        raise SurgscribeError("Give --train-on or --leave-one-out, not both.")
    if leave_one_out or (split == "all" and not train_on):
        return labels.select(split or "all"), None
    if (
        not split
        and not train_on
        and (len(labels.members("test")) < 2 or not labels.members("train"))
    ):
        logger.warning("There are too few videos for a standard split: each is left out in turn.")
        return labels, None
    if train_on and not split and not labels.members("test"):
        train = labels.select(train_on)
        if len(train.videos) == len(labels.videos):
            raise SurgscribeError("Training on every video leaves none to test. Pass --split all.")
        trained = set(train.names)
        split = ",".join(name for name in labels.names if name not in trained)
    test = labels.select(split or "test")
    counterpart = re.sub(r"(test|val)$", "train", test.split)
    if train_on or (counterpart != test.split and counterpart in labels.dataset.splits):
        train = labels.select(train_on or counterpart)
    else:
        pool = labels.members("train") if test.split not in labels.dataset.splits else []
        tested = {operation(labels, name) for name in test.names}
        train = labels.keep([n for n in pool or labels.names if operation(labels, n) not in tested])
    refuse_shared(labels, train.names, test.names)
    return test, train


def operation(labels: LabelSet, name: str) -> str:
    """SAR-RARP50 has some operations in two videos, which must stay on one side."""
    in_parts = labels.dataset.name == catalogue.SAR_RARP50.name
    return re.sub(r"(_\d+)_\d+$", r"\1", name) if in_parts else name


def refuse_shared(labels: LabelSet, train: Sequence[str], test: Sequence[str]) -> None:
    trained = {operation(labels, name) for name in train}
    if shared := [name for name in test if operation(labels, name) in trained]:
        raise SurgscribeError(
            f"{name_some(shared)} would be both trained and tested on. "
            "Choose --train-on and --split so that they share no video."
        )


def refuse_copies(partition: Partition, examples: Mapping[str, Examples]) -> None:
    """Catch one recording that is on both sides under two names."""
    by_middle_row: dict[tuple[float, ...], list[str]] = {}

    def alike(name: str) -> list[str]:
        features = examples[name].features
        return by_middle_row.setdefault(tuple(features[len(features) // 2].tolist()), [])

    for trained in partition.train:
        alike(trained).append(trained)
    for tested in partition.test:
        for trained in alike(tested):
            if np.array_equal(examples[tested].features, examples[trained].features):
                raise SurgscribeError(
                    f"{trained} and {tested} are the same footage, which would be both trained "
                    "and tested on. Remove one of them."
                )


def left_out_in_turn(labels: LabelSet) -> list[Partition]:
    operations = list(dict.fromkeys(operation(labels, name) for name in labels.names))
    if len(operations) < 2:
        raise SurgscribeError(
            f"{labels.root} has footage and labels for only {operations[0]}. A probe needs at "
            "least two videos, as it is never tested on one that it was trained on."
        )
    folds = min(len(operations), MAX_FOLDS)
    places = {name: place for place, name in enumerate(operations)}
    fold_of = {name: places[operation(labels, name)] % folds for name in labels.names}
    return [
        Partition(
            [name for name in labels.names if fold_of[name] != fold],
            [name for name in labels.names if fold_of[name] == fold],
        )
        for fold in range(folds)
    ]


def share_of_videos(videos: Mapping[str, Examples], percent: int, seed: int) -> dict[str, Examples]:
    """A random share, at least one video. For one seed, a larger share holds each smaller one."""
    count = max(1, (len(videos) * percent + 50) // 100)
    chosen = set(np.random.default_rng(seed).permutation(len(videos))[:count].tolist())
    return {name: video for at, (name, video) in enumerate(videos.items()) if at in chosen}


def examples_of_each_class(
    videos: Mapping[str, Examples], shots: int, seed: int
) -> dict[str, Examples]:
    """`shots` random frames of each class, or all of a class that has fewer."""
    labels = np.concatenate([video.labels for video in videos.values()])
    order = np.random.default_rng(seed).permutation(len(labels))
    present = labels[order] if labels.ndim == 2 else labels[order, None] == np.unique(labels)
    chosen = np.zeros(len(labels), dtype=bool)
    for column in present.T:
        chosen[order[column][:shots]] = True
    edges = np.cumsum([len(video.labels) for video in videos.values()])[:-1]
    parts = zip(videos.items(), np.split(chosen, edges), strict=True)
    return {name: video.take(rows) for (name, video), rows in parts if rows.any()}
