"""Score predicted scenes against labelled ones, on whatever parts those have."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.scene import UNSPECIFIED, Box, Claim, Instrument, Scene, Triplet, facts_of
from surgscribe.core.streams import grouped
from surgscribe.scoring.anatomy import anatomy_by_class, anatomy_floor, anatomy_scores, overlaps
from surgscribe.scoring.calibration import calibration_error
from surgscribe.scoring.evaluation import Evaluation, Scores
from surgscribe.scoring.statements import Pair, best_guesses, covered, judged, judged_guesses
from surgscribe.scoring.workflow.multi_label import class_precisions

_COMPONENTS = {
    "triplet_map": (0, 1, 2),
    "instrument_map": (0,),
    "action_map": (1,),
    "target_map": (2,),
    "instrument_action_map": (0, 1),
    "instrument_target_map": (0, 2),
}
_Sets = list[tuple[set[Any], set[Any]]]
"""For each frame, the classes that were said and those that are true."""


class NothingToScore(SurgscribeError):
    pass


def score_scenes(
    predicted: Sequence[Scene],
    truth: Sequence[Scene],
    floor: Sequence[Scene] | None = None,
    seen: Collection[str] = (),
) -> Evaluation:
    """`floor` defaults to the commonest answer in `truth`. `seen` names its training sequences."""
    pairs = list(zip(predicted, truth, strict=True))
    speaks = [scene.labelled for scene in predicted if scene.status == "described"]
    parts = _Parts(
        any(known.instruments for known in speaks) or not speaks,
        any(known.actions for known in speaks) or not speaks,
        any(scene.phase for scene in predicted) or not speaks,
    )
    outlines = any(scene.labelled.anatomy for scene in predicted) or not speaks
    regions = [overlap for pair in pairs for overlap in overlaps(*pair)] if outlines else []
    if not (scores := _scores(pairs, parts) | anatomy_scores(regions)):
        raise NothingToScore(
            "The data has no labels for what this model predicts. Give data with its instruments, "
            "its anatomy or its phases."
        )
    constant = floor or [commonest_answer(truth, parts.actions)] * len(truth)
    videos = grouped((pair[1].sequence, pair) for pair in pairs)
    notes = []
    if seen:
        notes.append(
            f"Not held out: the model trained on {name_some(sorted(seen))}, so these flatter it."
        )
    if withheld := sum(scene.status != "described" for scene in predicted):
        notes.append(f"{withheld} frames were not described, and count as saying nothing.")
    least = _scores(list(zip(constant, truth, strict=True)), parts) | anatomy_floor(regions)
    regions_in = grouped((overlap.video, overlap) for overlap in regions)
    return Evaluation(
        scores,
        # Giving each class its frequency is well calibrated, and says nothing.
        {name: least[name] for name in scores if name in least and "calibration" not in name},
        {
            video: _scores(own, parts) | anatomy_scores(regions_in.get(video, ()))
            for video, own in videos.items()
        },
        [*_by_class(pairs, parts), *anatomy_by_class(regions)],
        len(pairs),
        not seen,
        notes,
    )


def commonest_answer(scenes: Sequence[Scene], with_actions: bool) -> Scene:
    """What these labels suggest for any frame, unseen: the commonest instrument and phase, and as
    a best guess the commonest triplet."""
    listed = [scene for scene in scenes if scene.labelled.instruments]
    counts = Counter(
        f for s in listed for f in {f for t in s.instruments for f in t.triplet.levels()}
    )
    claims = [Claim(*fact, count / len(listed)) for fact, count in counts.most_common()]
    phases = Counter(scene.phase for scene in scenes if scene.phase).most_common(1)
    answer = Scene("", "", 0, phase=phases[0][0] if phases else None, alternatives=tuple(claims))
    if not claims:
        return answer
    deepest = max(claim.triplet.level for claim in claims) if with_actions else 1
    fact = next(claim.triplet for claim in claims if claim.triplet.level == deepest)
    boxes = [t.box for s in listed for t in s.instruments if t.box and t.name == fact.instrument]
    action, target = (None if part == UNSPECIFIED else part for part in fact[1:])
    box = Box(*np.median(boxes, axis=0).tolist()) if boxes else None
    guess = Instrument(fact.instrument, box, bool(action), action, target)
    stated = next(claim for claim in claims if claim.triplet.level == 1)
    return replace(answer, candidates=(guess,), triplets=(stated,))


class _Parts(NamedTuple):
    """What the predictions speak of."""

    instruments: bool
    actions: bool
    phases: bool


def _scores(pairs: Sequence[Pair], parts: _Parts) -> Scores:
    listed, acting, phased = _labelled(pairs, parts)
    scores: dict[str, float] = {}
    # Judging only the statements that stop at the instrument would skew their share.
    if stating := acting if parts.actions else listed:
        statements = judged(stating)
        scores["statement_precision"] = _mean([is_right for _, is_right in statements])
        scores["statement_coverage"] = _mean(list(covered(stating)))
        scores["calibration_error"] = (
            calibration_error(*zip(*statements, strict=True)) if statements else np.nan
        )
    for level, name in enumerate(("instrument", "action", "target"), 1):
        if guesses := judged_guesses(listed, level):
            scores[f"calibration_error_{name}"] = calibration_error(*zip(*guesses, strict=True))
    scores["triplet_f1"] = _f1(_triplets(acting))
    scores["instrument_f1"] = _f1(_instruments(listed))
    for name, component in _COMPONENTS.items():
        scores[name] = _map(listed if component == (0,) else acting, component)[0]
    scores["detection_ap50"] = _mean(list(_box_precisions(listed).values()))
    scores["phase_accuracy"] = _mean([said.phase == truth.phase for said, truth in phased])
    scores["phase_f1"] = _mean(list(_f1_by_class(_phases(phased)).values()))
    return {name: round(float(value), 6) for name, value in scores.items() if not np.isnan(value)}


def _labelled(pairs: Sequence[Pair], parts: _Parts) -> tuple[list[Pair], ...]:
    listed = [pair for pair in pairs if pair[1].labelled.instruments and parts.instruments]
    acting = [pair for pair in listed if pair[1].labelled.actions and parts.actions]
    return listed, acting, [pair for pair in pairs if pair[1].phase and parts.phases]


def _by_class(pairs: Sequence[Pair], parts: _Parts) -> Iterator[dict[str, Any]]:
    listed, acting, phased = _labelled(pairs, parts)
    kinds: list[tuple[str, list[Pair], _Sets, dict[Any, float]]] = [
        ("instrument", listed, _instruments(listed), _box_precisions(listed)),
        ("triplet", acting, _triplets(acting), _map(acting, (0, 1, 2))[1]),
        ("phase", phased, _phases(phased), {}),
    ]
    for kind, own, sets, precisions in kinds:
        for name, f1 in sorted(_f1_by_class(sets).items()):
            videos = [
                t.sequence for (_, t), (_, true) in zip(own, sets, strict=True) if name in true
            ]
            yield {
                "kind": kind,
                "name": " > ".join(name[: name.level]) if isinstance(name, Triplet) else name,
                "frames": len(videos),
                "videos": len(set(videos)),
                "f1": round(f1, 6),
                "ap": round(precisions[name], 6) if name in precisions else None,
            }


def _known(tools: Iterable[Instrument], truth: Scene) -> list[Instrument]:
    return [tool for tool in tools if tool.name not in truth.labelled.unknown_classes]


def _triplets(pairs: Sequence[Pair]) -> _Sets:
    return [(_guessed(said, truth), set(facts_of(truth.instruments))) for said, truth in pairs]


def _guessed(said: Scene, truth: Scene) -> set[Triplet]:
    """Each best guess, without the parts that the label leaves open."""
    whole = set(facts_of(truth.instruments))
    unfinished = {tool.triplet for tool in truth.instruments if tool.active}
    cut = (
        fact if fact in whole else next(filter(unfinished.__contains__, fact.levels()), fact)
        for fact in facts_of(_known(best_guesses(said), truth))
    )
    return {fact for fact in cut if fact.level > 1}


def _instruments(pairs: Sequence[Pair]) -> _Sets:
    return [
        (
            {tool.name for tool in _known(best_guesses(said), truth)},
            {tool.name for tool in truth.instruments},
        )
        for said, truth in pairs
    ]


def _phases(pairs: Sequence[Pair]) -> _Sets:
    return [({said.phase}, {truth.phase}) for said, truth in pairs]


def _f1(sets: _Sets) -> float:
    total = sum(len(said) + len(true) for said, true in sets)
    return 2 * sum(len(said & true) for said, true in sets) / total if total else np.nan


def _f1_by_class(sets: _Sets) -> dict[Any, float]:
    """Of the classes that are labelled."""
    said = Counter(name for names, _ in sets for name in names)
    true = Counter(name for _, names in sets for name in names)
    both = Counter(name for guessed, labelled in sets for name in guessed & labelled)
    return {name: 2 * both[name] / (said[name] + true[name]) for name in true}


def _map(pairs: Sequence[Pair], component: tuple[int, ...]) -> tuple[float, dict[Any, float]]:
    """Each class's AP is averaged over the videos that have it, as for CholecT50."""

    @cache
    def part_of(fact: tuple[str, ...]) -> Hashable:
        is_whole = Triplet(*fact).level == component[-1] + 1
        return tuple(fact[at] for at in component) if is_whole else None

    labels = [
        {part_of(f) for t in truth.instruments for f in t.triplet.levels()} for _, truth in pairs
    ]
    columns = {name: at for at, name in enumerate(set().union(*labels) - {None})}
    if not columns:
        return np.nan, {}
    truth, scores = (np.zeros((len(pairs), len(columns)), kind) for kind in (bool, float))
    for row, ((said, labelled), names) in enumerate(zip(pairs, labels, strict=True)):
        truth[row, [columns[name] for name in names - {None}]] = True
        for claim in (*said.alternatives, *said.triplets):
            column = columns.get(part_of(claim[:3]))
            if column is not None and claim.instrument not in labelled.labelled.unknown_classes:
                scores[row, column] = max(scores[row, column], claim.confidence)
    videos = np.array([labelled.sequence for _, labelled in pairs])
    own = [videos == name for name in np.unique(videos)]
    by_video, _ = class_precisions([truth[at] for at in own], [scores[at] for at in own])
    by_class = np.nanmean(by_video, axis=0)
    return float(by_class.mean()), dict(zip(columns, by_class.tolist(), strict=True))


def _box_precisions(pairs: Sequence[Pair]) -> dict[str, float]:
    """Each class's AP at an IoU of 0.5, over the whole curve, as for Pascal VOC."""
    videos = {truth.sequence for _, truth in pairs if any(t.box for t in truth.instruments)}
    boxed = [
        (said, truth)
        for said, truth in pairs
        if truth.sequence in videos and all(tool.box for tool in truth.instruments)
    ]
    totals = Counter(tool.name for _, truth in boxed for tool in truth.instruments)
    found = defaultdict(list)
    for said, truth in boxed:
        free = list(truth.instruments)
        for tool in sorted(_known(said.candidates, truth), key=lambda tool: -tool.confidence):
            own = [
                (t.box.iou(tool.box), at)
                for at, t in enumerate(free)
                if t.name == tool.name and t.box and tool.box
            ]
            iou, at = max(own, default=(0, 0))
            found[tool.name].append((tool.confidence, iou >= 0.5))
            if iou >= 0.5:
                del free[at]
    precisions = {}
    for name, total in totals.items():
        hits = np.array([hit for _, hit in sorted(found[name], key=lambda pair: -pair[0])], float)
        precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
        precisions[name] = float(np.maximum.accumulate(precision[::-1])[::-1] @ hits / total)
    return precisions


def _mean(values: Sequence[float]) -> float:
    return fmean(values) if values else np.nan
