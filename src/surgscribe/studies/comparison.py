"""Methods side by side: their spread over seeds, and whether one beats the others."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from surgscribe.core.errors import SurgscribeError, look_up, name_some
from surgscribe.core.signature import sign
from surgscribe.core.table import Cell, Spread, Table, for_json, show_tables
from surgscribe.core.tabular import Keyed
from surgscribe.scoring.bootstrap import RESAMPLES, Difference, compare_methods, videos_needed
from surgscribe.scoring.captions import CaptionScores
from surgscribe.scoring.metrics import ERRORS, FACTUAL, LANGUAGE, METRICS

HEADLINE = ("cider_d", "exact_set", "triplet_f1", "instrument_hallucination")
_MUST_AGREE = ("tokenizer", "cider_idf", "meteor", "vocabulary", "annotations")
_SECTIONS = {
    "Language": list(LANGUAGE),
    "Facts": [name for name in FACTUAL if name not in ERRORS],
    "Errors": list(ERRORS),
}


@dataclass(frozen=True, repr=False)
class Comparison(Keyed[Sequence[CaptionScores]]):
    """One ranking: methods that had the same kind of input, scored on the same frames."""

    methods: Mapping[str, Sequence[CaptionScores]]
    """Best first, each with one run a seed."""
    chosen: str
    over_frames: Sequence[Difference]
    over_videos: Sequence[Difference]
    """The same tests in the same order, or none where there are not two videos."""
    videos: int | None
    settings: Mapping[str, object]
    notes: Sequence[str]

    def _entries(self) -> Mapping[str, Sequence[CaptionScores]]:
        return self.methods

    def __str__(self) -> str:
        return show_tables(self.tables())

    @property
    def signature(self) -> str:
        return sign(**self.settings)

    @property
    def metrics(self) -> list[str]:
        return list(self.methods[self.chosen][0].per_frame)

    def summary(self, method: str, metric: str) -> Spread | None:
        """The mean and sample standard deviation over seeds."""
        return _spread(self.methods[method], metric)

    def keeping(self, metrics: Sequence[str]) -> "Comparison":
        """With the tests of these metrics only."""
        frames, videos = (
            [test for test in tests if test.metric in metrics]
            for tests in (self.over_frames, self.over_videos)
        )
        return replace(self, over_frames=frames, over_videos=videos)

    def table(self) -> Table:
        """Every method's scores, the headline metrics first."""
        return self._scores("Scores", sorted(self.metrics, key=lambda name: name not in HEADLINE))

    def tables(self, all_tests: bool = False) -> list[Table]:
        """Scores, then tests. The last table has the notes; all have the signature."""
        tables = [*map(self._scores, _SECTIONS, _SECTIONS.values()), self._tests(all_tests)]
        *others, last = [table for table in tables if table.rows] or tables[:1]
        return [*others, replace(last, notes=self.notes)]

    def to_dict(self) -> dict[str, Any]:
        def scores(method: str, metric: str) -> dict[str, Any]:
            mean, sd = self.summary(method, metric) or (None, None)
            return {"mean": mean, "sd": sd, "runs": [run[metric] for run in self.methods[method]]}

        def test(result: Difference | None) -> Any:
            return result and for_json(
                result.interval._asdict() | {"p": result.p, "p_holm": result.p_holm}
            )

        return {
            "inputs": self.settings["inputs"],
            "frames": self.settings["frames"],
            "videos": self.videos,
            "enough_videos": (self.videos or 0) >= videos_needed(len(self.methods) - 1),
            "methods": {
                method: {
                    "seeds": [run.settings.get("seed") for run in runs],
                    "held_out": _held_out(runs),
                    **{metric: scores(method, metric) for metric in self.metrics},
                }
                for method, runs in self.methods.items()
            },
            "comparisons": [
                {
                    "method": frames.method,
                    "other": frames.other,
                    "metric": frames.metric,
                    "difference": for_json(frames.difference),
                    "over_frames": test(frames),
                    "over_videos": test(videos),
                }
                for frames, videos in self._both()
            ],
            "notes": list(self.notes),
            "signature": self.signature,
        }

    def _both(self) -> list[tuple[Difference, Difference | None]]:
        return list(zip_longest(self.over_frames, self.over_videos))

    def _label(self, method: str) -> str:
        return method + " (NOT HELD OUT)" * (_held_out(self.methods[method]) is False)

    def _scores(self, section: str, metrics: Sequence[str]) -> Table:
        shown = [
            metric
            for metric in metrics
            if metric in self.metrics and any(self.summary(name, metric) for name in self.methods)
        ]
        rows: list[list[Cell]] = [
            [self._label(method), len(runs), *(self.summary(method, metric) for metric in shown)]
            for method, runs in self.methods.items()
        ]
        title = f"{section}, {self.settings['inputs']} inputs"
        columns = ["Method", "Runs", *map(_heading, shown)]
        return Table(title, columns, rows if shown else [], signature=self.signature, digits=3)

    def _tests(self, all_tests: bool) -> Table:
        brief = not all_tests and len(self.metrics) > 4 and set(HEADLINE) & set(self.metrics)
        columns = ["Metric", "Other", "Difference", "95% over frames", "Holm p, frames"]
        columns += ["95% over videos", "Holm p, videos"] * bool(self.over_videos)
        rows: list[list[Cell]] = []
        for frames, videos in self._both():
            if (frames.metric in HEADLINE or not brief) and not math.isnan(frames.difference):
                rows.append([_heading(frames.metric), self._label(frames.other), frames.difference])
                for result in filter(None, (frames, videos)):
                    rows[-1] += [result.interval, result.p_holm]
        title = f"{self._label(self.chosen)} minus each other method"
        return Table(title, columns, rows, signature=self.signature)


def compare_scores(
    methods: Mapping[str, Sequence[CaptionScores] | CaptionScores],
    chosen: str | None = None,
    *,
    videos: Sequence[str] | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Comparison:
    """Test `chosen`, by default the first method, against each other. A method has a run a seed.

    `videos` names each frame's video, where the scores do not know it.
    """
    by_method = {k: [v] if isinstance(v, CaptionScores) else v for k, v in methods.items()}
    if not by_method or not all(by_method.values()):
        raise SurgscribeError("There is nothing to compare. Give each method at least one run.")
    chosen = next(iter(by_method)) if chosen is None else chosen
    first = look_up(by_method, chosen, "method")[0]
    require_comparable(by_method, chosen)
    runs = [run for method in by_method.values() for run in method]
    kinds = list(dict.fromkeys(str(run.settings.get("inputs") or "unstated") for run in runs))
    if len(set(kinds) - {"unstated"}) > 1:
        raise SurgscribeError(
            f"Runs with different inputs ({name_some(kinds)}) cannot share a ranking. "
            "Compare each kind by itself."
        )

    lead = "cider_d" if "cider_d" in first else first.metrics[0]
    sign_of_better = 1 if METRICS[lead].lower_is_better else -1

    def rank(method: str) -> float:
        summary = _spread(by_method[method], lead)
        return sign_of_better * summary.mean if summary else math.inf

    ranked = {method: by_method[method] for method in sorted(by_method, key=rank)}
    counts = {method: [run.counts for run in ranked[method]] for method in ranked}
    if videos is None:
        videos = next((run.videos for run in runs if run.videos), None)
    video_count = None if videos is None else len(set(videos))
    over_frames = compare_methods(counts, chosen, None, resamples, seed)
    over_videos = []
    if (video_count or 0) > 1:
        over_videos = compare_methods(counts, chosen, videos, resamples, seed)

    settings = {
        name: value
        for name, value in first.settings.items()
        if name != "seed" and all(run.settings.get(name) == value for run in runs)
    }
    settings["inputs"] = "+".join(kinds)
    if _held_out(runs) is False:
        settings["held_out"] = "no"
    settings |= {"resamples": resamples, "bootstrap_seed": seed}
    notes = _run_notes(ranked)
    if len(kinds) > 1:
        notes.append(
            "Some runs do not state their inputs. The ranking is fair only if they had the same; "
            "say which with --inputs."
        )
    if over_frames:
        notes.append(_video_note(video_count, videos_needed(len(by_method) - 1)))
    return Comparison(ranked, chosen, over_frames, over_videos, video_count, settings, notes)


def require_comparable(methods: Mapping[str, Sequence[CaptionScores]], chosen: str) -> None:
    """Refuse runs that were not scored in the same way on the same references."""
    first = methods[chosen][0]
    for method, runs in methods.items():
        for run in runs:
            if (run.ids, run.references) != (first.ids, first.references):
                described = [
                    f"{len(one.ids)} frames, fingerprint {one.settings['references']}"
                    for one in (first, run)
                ]
                raise SurgscribeError(
                    f"{chosen} and {method} were scored on different references "
                    f"({' against '.join(described)}). A paired test needs the same frames, with "
                    "the same references, in the same order."
                )
            differing = [
                key for key in _MUST_AGREE if run.settings.get(key) != first.settings.get(key)
            ]
            if differing or run.metrics != first.metrics:
                raise SurgscribeError(
                    f"{chosen} and {method} were scored with different "
                    f"{name_some(differing) or 'metrics'}. Score every run in the same way."
                )


def _run_notes(methods: Mapping[str, Sequence[CaptionScores]]) -> list[str]:
    """Each note once, with the methods that it concerns unless that is all of them."""
    concerned: dict[str, dict[str, None]] = {}
    for method, runs in methods.items():
        for note in (note for run in runs for note in run.notes):
            concerned.setdefault(note, {})[method] = None
    return [
        note if len(names) == len(methods) else f"{', '.join(names)}: {note}"
        for note, names in concerned.items()
    ]


def _video_note(videos: int | None, needed: int) -> str:
    caution = "The test over frames treats them as independent, which frames of a video are not."
    if videos is None:
        return f"{caution} For a test over videos, give frames a sequence, or ids like case1/0042."
    if videos < needed:
        return (
            f"Too few videos to conclude anything about new ones: there are {videos}, and "
            f"p < 0.05 takes at least {needed}. {caution}"
        )
    return f"{caution} Go by the test over the {videos} videos."


def spread_of(values: Sequence[float | None]) -> Spread | None:
    """The mean and standard deviation of the values that exist."""
    known = [value for value in values if value is not None and not math.isnan(value)]
    if not known:
        return None
    return Spread(statistics.fmean(known), statistics.stdev(known) if len(known) > 1 else None)


def _spread(runs: Sequence[CaptionScores], metric: str) -> Spread | None:
    values = [run[metric] for run in runs]
    return None if None in values else spread_of(values)


def _held_out(runs: Sequence[CaptionScores]) -> bool | None:
    flags = [run.held_out for run in runs]
    return False if False in flags else all(flags) or None


def _heading(metric: str) -> str:
    return METRICS[metric].label + " ↓" * METRICS[metric].lower_is_better
