"""Put the template, the styles, the scripts and a timeline into one page."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.timeline import Timeline
from surgscribe.review.report.content import Content, shown
from surgscribe.review.report.pictures import embedded
from surgscribe.review.summary import summarise
from surgscribe.review.wording import DOUBTS, NOTICE, clock, length

_FOLDER = Path(__file__).parent
_STYLES = ("theme", "page", "moment", "timeline", "panel", "print")
_SCRIPTS = (
    *("common", "download", "player", "keyframe", "moment", "timeline"),
    *("filter", "list", "link", "controls", "keys"),
)
_FOLDERS_OF_A_PATH = re.compile(
    r"""(?<![^\s("'=]) (?:[A-Za-z]:|~|\.\.|\\)? [/\\] (?!\s)
    # Spaces belong to the path only if it goes on to a file name. Otherwise they end it.
    (?: (?:(?:(?!\.\w+\s|[.:]\s)[^/\\\n])*[/\\])+ (?=[^/\\.\n]+\.\w) | (?:[^/\\\s]*[/\\])* )""",
    re.VERBOSE,
)


def render_report(
    timeline: Timeline,
    key_frames: Mapping[float, bytes],
    *,
    video: str | Sequence[str] | None = None,
    evidence_pictures: Mapping[str, bytes] | None = None,
) -> str:
    """The report's HTML.

    `key_frames` holds a JPEG picture for each segment's `key_frame` time. `video` is the name of
    a file beside the report, or a list of relative addresses, one for each of the recording's
    files. `evidence_pictures` holds JPEG pictures by `Evidence.id`: they show other patients, so
    give them only on request.
    """
    addresses = _addresses(video or (), len(timeline.parts) or 1)
    content = Content(timeline, key_frames, evidence_pictures or {})
    style = _joined("styles", _STYLES, ".css")
    script = _joined("scripts", _SCRIPTS, ".js")
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"clock": clock, "length_of_time": length, "unbroken": _unbroken}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("report.html.jinja").render(
        name=timeline.name,
        version=timeline.version,
        origin=timeline.origin,
        fps=timeline.fps,
        notice=NOTICE,
        doubts=DOUBTS,
        warnings=[_FOLDERS_OF_A_PATH.sub("", warning) for warning in timeline.warnings],
        summary=summarise(timeline),
        totals=timeline.totals(),
        shown=shown,
        classes=content.classes,
        data=content.data | {"video": addresses},
        pictures=embedded(list(content.pictures)),
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
    )
    # A file name that is not UTF-8 would otherwise stop the page from being saved.
    return page.encode(errors="replace").decode()


def _addresses(video: str | Sequence[str], files: int) -> list[str]:
    if isinstance(video, str):
        if Path(video).name != video:
            raise SurgscribeError(
                f"A report holds no paths, so it cannot play {video}. "
                "Put the video or a link to it beside the report, and give only its name."
            )
        video = [video]
    elif video and len(video) != files:
        raise SurgscribeError(
            f"The recording has {files} file(s), but `video` lists {len(video)}. Give one for each."
        )
    for address in video:
        if re.match(r"[/\\]|[A-Za-z][\w+.-]*:[/\\]", address):
            raise SurgscribeError(
                f"A report holds no absolute path or URL, so it cannot play {address}. "
                "Give the video's address relative to the report."
            )
    return [f"./{quote(address, errors='surrogateescape')}" for address in video]


def _joined(folder: str, names: tuple[str, ...], suffix: str) -> str:
    return "\n".join((_FOLDER / folder / f"{name}{suffix}").read_text("utf-8") for name in names)


def _unbroken(text: str) -> str:
    """Keep each duration on one line."""
    return re.sub(r"\d+ (?:h|min|s)\b(?: \d+ (?:min|s)\b)?", _without_breaks, text)


def _without_breaks(found: re.Match[str]) -> str:
    return found[0].replace(" ", "\N{NO-BREAK SPACE}")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
