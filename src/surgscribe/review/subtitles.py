"""A timeline's captions as subtitles."""

import html

from surgscribe.core.escaping import printable
from surgscribe.core.timeline import Segment, Timeline
from surgscribe.review.wording import NOTICE, doubt_about


def to_webvtt(timeline: Timeline) -> str:
    """One cue for each described segment. Nothing is shown during the rest."""
    cues = (
        f"{_timestamp(segment.start)} --> {_timestamp(segment.end)}\n{text}"
        for segment in timeline.segments
        if (text := cue_text(segment))
    )
    return "\n\n".join(["WEBVTT", f"NOTE {NOTICE}", *cues]) + "\n"


def cue_text(segment: Segment) -> str:
    """The caption and its doubts on one line, where it can neither end its cue nor open a tag."""
    if not segment.described:
        return ""
    text = printable(segment.caption).strip()
    if text and (doubts := doubt_about(segment)):
        text += f" ({printable(doubts)})"
    return html.escape(text, quote=False)


def _timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
