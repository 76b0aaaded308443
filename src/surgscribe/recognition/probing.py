"""Evaluate linear probes on frozen embeddings, with more or less training data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import Names, whole_numbers, with_commas
from surgscribe.core.progress import progress_bar
from surgscribe.datasets.labels import LabelSet
from surgscribe.encoders import POOLING, Encoder, load_encoder
from surgscribe.recognition import partitions
from surgscribe.recognition.features import embed_labelled
from surgscribe.recognition.fitting import Choice, Examples, answer, fit_classifier
from surgscribe.recognition.partitions import Partition
from surgscribe.recognition.probe import Probe
from surgscribe.recognition.probe_training import probe_for_describing
from surgscribe.recognition.results import Result, Run

WINDOW = 32
SEEDS = 5


@dataclass(frozen=True, kw_only=True, repr=False)
class ProbeResult(Result):
    fit_probe: Callable[[], Probe]
    """The probe on all training videos; after leaving videos out in turn, on every video."""


def evaluate_probe(
    labels: LabelSet,
    encoder: Encoder | str | Path,
    *,
    split: Names | None = None,
    train_on: Names | None = None,
    leave_one_out: bool = False,
    window: int = WINDOW,
    percents: Names | int = (),
    shots: Names | int = (),
    seeds: int = SEEDS,
    null_triplets: bool = True,
) -> ProbeResult:
    """Train on each share of the training videos, and on each number of examples a class.

    The default is all training videos of the standard split. With `leave_one_out`, `split="all"`
    or too few videos for that split, each video is tested by a probe trained on the others.
    """
    shares, counts = whole_numbers(percents, "percents"), whole_numbers(shots, "shots")
    if seeds < 1 or any(not 0 < n <= 100 for n in shares) or any(n < 1 for n in counts):
        raise SurgscribeError("Give percentages from 1 to 100, and at least one shot and one seed.")
    settings = [("shots", count) for count in sorted(set(counts))]
    settings += [("percent", share) for share in sorted(set(shares)) or [100] * (not counts)]
    test, train = partitions.choose_sides(
        labels, with_commas(split), with_commas(train_on), leave_one_out
    )
    if train is not None and not train.videos:
        raise SurgscribeError(f"{labels.root} has no video left to train on. Choose --train-on.")
    encoder = load_encoder(encoder)
    test, examples = _embed(test, encoder, window)
    if train is None:
        train, training, folds = test, examples, partitions.left_out_in_turn(test)
    else:
        train, training = _embed(replace(train, problems=()), encoder, window)
        folds = [Partition(train.names, test.names)]
    examples = examples | training
    for fold in folds:
        partitions.refuse_copies(fold, examples)

    protocol = train.fingerprint if len(folds) == 1 else f"left-out-{len(folds)}-fold"
    shared = {"encoder": encoder.name, "weights": encoder.key, "train": protocol}
    shared |= {"fps": f"{labels.dataset.fps:g}", "pooling": POOLING, "probe": "logistic"}
    # Equal draws of whole videos are fitted once.
    fitted = cache(lambda names: fit_classifier(labels.task, [examples[name] for name in names]))
    runs = []
    draws = {setting: 1 if setting == ("percent", 100) else seeds for setting in settings}
    with progress_bar("Fitting probes", sum(draws.values()) * len(folds)) as advance:
        for (kind, amount), count in draws.items():
            predictions: list[dict[str, NDArray[Any]]] = [{} for _ in range(count)]
            records = []
            for seed, answers in enumerate(predictions):
                for fold in folds:
                    pool = {name: examples[name] for name in fold.train}
                    if kind == "percent":
                        seen = partitions.share_of_videos(pool, amount, seed)
                        linear, choice = fitted(tuple(seen))
                    else:
                        seen = partitions.examples_of_each_class(pool, amount, seed)
                        linear, choice = fit_classifier(labels.task, list(seen.values()))
                    for name in fold.test:
                        answers[name] = answer(labels.task, linear.logits(examples[name].features))
                    records.append(_record(seed, seen, fold, choice))
                    advance(1)
            signed = shared | {"seeds": f"0-{count - 1}" if count > 1 else "0"}
            setting = {"window": window, kind: amount}
            run = Run.scored(test, setting, predictions, signed, null_triplets=null_triplets)
            runs.append(replace(run, details={"seeds": count, "fits": records}))

    fit_probe = partial(probe_for_describing, replace(train, problems=()), encoder, window)
    return ProbeResult("probe", encoder.name, test, runs, len(runs) - 1, fit_probe=fit_probe)


def _embed(labels: LabelSet, encoder: Encoder, window: int) -> tuple[LabelSet, dict[str, Examples]]:
    embedded = list(embed_labelled(labels, encoder, [window]))
    examples = {video.name: Examples(rows[window], video.labels) for video, rows in embedded}
    return replace(labels, videos=[video for video, _ in embedded]), examples


def _record(
    seed: int, seen: Mapping[str, Examples], fold: Partition, choice: Choice
) -> dict[str, Any]:
    frames = sum(len(video.labels) for video in seen.values())
    return {
        "seed": seed,
        "train": list(seen),
        "frames": frames,
        "test": fold.test,
    } | choice._asdict()
