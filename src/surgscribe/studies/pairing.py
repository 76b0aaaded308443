"""Put each labelled scene beside the described frame that shows the same moment."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

from surgscribe.core.scene import Scene


def paired(frames: Sequence[Scene], labelled: Sequence[Scene]) -> Iterator[tuple[Scene, Scene]]:
    """Of one recording: by the image's name where both have images, and else by time."""
    times = [frame.time for frame in frames]
    step = min((later - time for time, later in pairwise(times)), default=1.0)
    by_name = {frame.id.rpartition("/")[2]: frame for frame in frames}
    # A video's frames are named by counting them, and an image may have such a name by chance.
    are_counted = not any(frame.image for frame in frames) and all(
        name.isdecimal() and abs(int(name) * step - frame.time) <= 0.01 * frame.time
        for name, frame in by_name.items()
    )
    if not are_counted and any(s.image and s.image.stem in by_name for s in labelled):
        for truth in labelled:
            if truth.image and truth.image.stem in by_name:
                yield by_name[truth.image.stem], truth
        return
    for truth in labelled if frames else ():
        at = bisect_left(times, truth.time)
        near = min(frames[max(at - 1, 0) : at + 1], key=lambda frame: abs(frame.time - truth.time))
        if abs(near.time - truth.time) <= min(step, 1) / 2:
            yield near, truth
