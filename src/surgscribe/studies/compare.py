"""Compare files of predicted captions."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from surgscribe.core.errors import SurgscribeError, look_up
from surgscribe.core.names import Names, with_commas
from surgscribe.core.vocabulary import AnyVocabulary
from surgscribe.datasets.captions import CaptionFile, read_captions
from surgscribe.scoring.bootstrap import RESAMPLES
from surgscribe.scoring.captions import CaptionScores
from surgscribe.scoring.metrics import choose_metrics
from surgscribe.studies.comparison import Comparison, compare_scores, require_comparable
from surgscribe.studies.references import read_references
from surgscribe.studies.score import score_files

if TYPE_CHECKING:
    from surgscribe.datasets.scenes import SceneSet

__all__ = ["Comparison", "compare_files", "compare_scores"]

_SEED_IN_NAME = re.compile(r"(?:[-_./ ]|^)(?:seed|s)[-_= ]?\d+(?![^-_./ ])", re.IGNORECASE)


def compare_files(
    runs: Iterable[str | Path],
    references: "str | Path | SceneSet",
    metrics: Iterable[str] | str | None = None,
    *,
    chosen: str | None = None,
    inputs: str | None = None,
    split: Names | None = None,
    vocabulary: AnyVocabulary | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> list[Comparison]:
    """Group runs into methods and compare them, in one ranking for each kind of input.

    A run is a path, or `NAME=PATH` to name its method. `inputs` is the kind of input of the runs
    that state none.
    """
    runs, split = [runs] if isinstance(runs, str | Path) else list(runs), with_commas(split)
    names, paths = zip(*map(_split_name, runs), strict=True) if runs else ((), ())
    if len(paths) < 2 or len({path.resolve() for path in paths}) < len(paths):
        raise SurgscribeError("Give two or more runs to compare, and each file once.")
    files = [read_captions(path, "predictions") for path in paths]
    for file in files:
        file.run["inputs"] = file.run.get("inputs") or inputs
    truth = read_references(references, vocabulary)
    wanted = None if metrics is None else choose_metrics(metrics)
    methods: dict[str, list[CaptionScores]] = defaultdict(list)
    for given, found, file in zip(names, _method_names(files), files, strict=True):
        scores = score_files(file, truth, wanted, split=split, vocabulary=vocabulary, floor=False)
        methods[given or found].append(scores)
    if chosen is not None:
        look_up(methods, chosen, "method")
    require_comparable(methods, next(iter(methods)))

    kinds = {name: scores[0].settings["inputs"] for name, scores in methods.items()}
    several = len(set(map(str, filter(None, kinds.values())))) > 1
    rankings: dict[str, dict[str, list[CaptionScores]]] = defaultdict(dict)
    for name, kind in kinds.items():
        rankings[str(kind) if several else ""][name] = methods[name]
    return [
        compare_scores(group, chosen if chosen in group else None, resamples=resamples, seed=seed)
        for group in rankings.values()
    ]


def _split_name(run: str | Path) -> tuple[str | None, Path]:
    name, equals, path = str(run).partition("=")
    return (name, Path(path)) if equals and not Path(run).exists() else (None, Path(run))


def _method_names(files: Sequence[CaptionFile]) -> list[str]:
    """Name runs so that those with one name differ only in their seed."""
    labels = _file_labels([file.path for file in files])
    names = [
        str(file.run.get("model") or _SEED_IN_NAME.sub("", label).strip("-_./ ") or "run")
        for file, label in zip(files, labels, strict=True)
    ]
    for key in ("inputs", "encoder"):
        values = [str(file.run.get(key)) for file in files]
        variants = Counter(name for name, _ in set(zip(names, values, strict=True)))
        names = [
            f"{name} ({value})" if variants[name] > 1 else name
            for name, value in zip(names, values, strict=True)
        ]
    # One model with one seed twice must differ in something else, which only the files can name.
    seeds = Counter(
        (name, str(file.run.get("seed")))
        for name, file in zip(names, files, strict=True)
        if file.run.get("model")
    )
    clashing = {name for (name, _), times in seeds.items() if times > 1}
    return [
        _SEED_IN_NAME.sub("", label).strip("-_./ ") or label if name in clashing else name
        for name, label in zip(names, labels, strict=True)
    ]


def _file_labels(paths: Sequence[Path]) -> list[str]:
    """The least of each path that tells it from the others."""
    stems = [path.stem for path in paths]
    if len(set(stems)) == len(paths):
        return stems
    whole = [path.resolve() for path in paths]
    if len(set(stems)) == 1 and len({path.parent for path in whole}) == len(paths):
        whole = [path.parent for path in whole]
    elif len({path.with_suffix("") for path in whole}) == len(paths):
        whole = [path.with_suffix("") for path in whole]
    root = os.path.commonpath([path.parent for path in whole])
    return [path.relative_to(root).as_posix() for path in whole]
