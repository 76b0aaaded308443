"""Choose the frames of a clip that become scenes, and say what is in each."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Instrument, Region
from surgscribe.datasets.files import expecting
from surgscribe.datasets.scenes.exports.clips import Clip, Span
from surgscribe.datasets.scenes.scene_set import MAX_INSTRUMENTS
from surgscribe.video.windows import ROUNDING, Seconds

LONGEST_EMPTY = 30.0
"""Seconds. A longer stretch without a box was more likely skipped than seen to be empty."""

Frames = NDArray[np.int64]


def labelled_frames(clip: Clip, frames: Frames, times: Seconds) -> NDArray[np.bool_]:
    """Which frames someone looked at, as far as an export can tell."""
    if not clip.lists_unlabelled:
        return np.ones(len(frames), dtype=bool)
    labelled = frames_with([s for s in clip.spans if s.is_object or s.means_empty], frames)
    runs = np.flatnonzero(np.diff(labelled, prepend=False, append=False)).reshape(-1, 2)
    for (before, first), (stop, after) in zip(runs[:-1].tolist(), runs[1:].tolist(), strict=True):
        # Boxes on every 25th frame leave gaps as well, but longer ones than what is around them.
        is_pause = stop - first < (first - before) + (after - stop) - 1
        labelled[first:stop] = is_pause and times[stop] - times[first] <= LONGEST_EMPTY
    return labelled


def frames_with(spans: list[Span], frames: Frames) -> NDArray[np.bool_]:
    changes = np.zeros(len(frames) + 1, dtype=np.int64)
    firsts, stops = _places(spans, frames)
    np.add.at(changes, firsts, 1)
    np.add.at(changes, stops, -1)
    return changes.cumsum()[:-1] > 0


def frames_with_a_phase(
    clip: Clip, frames: Frames, changes: Mapping[int, str | None]
) -> NDArray[np.bool_]:
    """A tag holds until the next one. But a track that is let go ends the labelling."""
    known = np.array([False, *map(bool, changes.values())])
    found: NDArray[np.bool_] = known[np.searchsorted(list(changes), frames, "right")]
    firsts, stops = _places([span for span in clip.spans if span.box and span.stated_phase], frames)
    if len(stops) and ((firsts < stops.max() - 1) & (stops >= stops.max() - 1)).any():
        found[stops.max() :] = False
    return found


def first_of_each_second(times: Seconds, *kinds: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each kind of frame. Anatomy is drawn on few frames, and none should be lost."""
    seconds = np.floor(times + ROUNDING)
    firsts = [
        own[np.unique(seconds[own], return_index=True)[1]] for own in map(np.flatnonzero, kinds)
    ]
    return np.unique(np.concatenate(firsts))


def contents(
    clip: Clip, frames: Frames, changes: Mapping[int, str | None], source: object
) -> Iterator[tuple[tuple[Instrument, ...], str | None]]:
    """Each frame's instruments and phase. `changes` are the whole video's `phase_changes`."""
    objects = [span for span in clip.spans if span.is_object]
    tools: list[list[Instrument]] = [[] for _ in frames]
    firsts, stops = _places(objects, frames)
    for index in np.flatnonzero(firsts < stops):
        span = objects[index]
        for at in range(firsts[index], stops[index]):
            if span.box is None:
                tools[at].append(span.instrument(None))
            elif (box := span.box_at(int(frames[at]))) and min(box[2:]) > 0 and box.clipped().area:
                tools[at].append(span.instrument(box.clipped()))
            if len(tools[at]) > MAX_INSTRUMENTS:
                raise SurgscribeError(
                    f"{source}: frame {frames[at]} is past the limit of {MAX_INSTRUMENTS} shapes. "
                    'End each track where its instrument leaves the picture ("outside").'
                )
    phases = [None, *changes.values()]
    for found, at in zip(tools, np.searchsorted(list(changes), frames, "right"), strict=True):
        yield tuple(found), phases[at]


def anatomy_of(clip: Clip, frames: Frames, source: object) -> list[tuple[Region, ...]]:
    found: list[tuple[Region, ...]] = [()] * len(frames)
    with expecting(source, "a usable export", "Export it again."):
        for span, first, stop in zip(clip.anatomy, *_places(clip.anatomy, frames), strict=True):
            for at in range(first, stop):
                found[at] += tuple(span.regions(int(frames[at])))
    return found


def _places(spans: list[Span], frames: Frames) -> NDArray[np.intp]:
    """Where each span begins and stops among `frames`, as two rows."""
    return np.searchsorted(frames, [[span.first for span in spans], [span.stop for span in spans]])


def phase_changes(spans: list[Span]) -> dict[int, str | None]:
    """By the frame from which it holds. Where a frame has two phases, it has none."""
    named = [(span.first, phase) for span in spans if (phase := span.stated_phase)]
    if not named:
        tags = (s for s in spans if not (s.box or s.is_object or s.means_empty or s.names_phase))
        named = [(tag.first, tag.label.strip()) for tag in tags]
    changes: dict[int, str | None] = {}
    for frame, phase in sorted(named):
        changes[frame] = phase if changes.get(frame, phase) == phase else None
    return changes
