"""Times, class names and doubts, as people read them."""

from typing import TYPE_CHECKING

from surgscribe.core.names import label

if TYPE_CHECKING:  # A search must not wait for pydantic.
    from surgscribe.core.timeline import Segment

NOTICE = "Machine-generated. Not for clinical decisions."
DOUBTS = ((0.5, "very unsure"), (0.75, "unsure"))
"""The words for a chance below each limit."""


def clock(seconds: float) -> str:
    """A position, as players show it: 4:05 or 1:04:05."""
    minutes, second = divmod(int(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


def length(seconds: float) -> str:
    """A duration, less exact the longer it is: 45 s, 4 min 5 s, 25 min or 1 h 4 min."""
    if 0 < seconds < 1:
        return "under 1 s"
    if seconds < 600:
        parts = zip(divmod(round(seconds), 60), ("min", "s"), strict=True)
    else:
        parts = zip(divmod(round(seconds / 60), 60), ("h", "min"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 s"


def doubt(confidence: float | None) -> str:
    """The words for a low chance. It is rounded first, to agree with the percentage shown."""
    chance = 1 if confidence is None else round(confidence, 2)
    return next((words for limit, words in DOUBTS if chance < limit), "")


def names_phase(segment: "Segment") -> bool:
    """Whether its caption is only the name of its phase."""
    return label(segment.phase or "").casefold() == segment.caption.casefold() != ""


def doubt_about(segment: "Segment") -> str:
    """What to add to a caption: nothing, "unsure", or "unsure about the hook"."""
    if not segment.triplets:
        return doubt(segment.confidence) if names_phase(segment) else ""
    doubted = [claim for claim in segment.triplets if doubt(claim.confidence)]
    sure = {claim.instrument for claim in segment.triplets if claim not in doubted}
    names: dict[str, dict[str, None]] = {}
    for claim in doubted:
        name = f"{'one' if claim.instrument in sure else 'the'} {label(claim.instrument)}"
        names.setdefault(doubt(claim.confidence), {})[name] = None
    if len(names) == 1 and not sure:
        return next(iter(names))
    return ", ".join(f"{words} about {' and '.join(some)}" for words, some in names.items())
