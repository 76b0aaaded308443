"""The one grammar for choosing videos: `all`, `train`, `case7`, `12`, `49-80`, or a list."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from surgscribe.core.errors import SurgscribeError, suggest
from surgscribe.core.names import Names, video_key, with_commas
from surgscribe.core.streams import grouped


def choose(
    choice: Names | int, splits: Collection[str], names: Sequence[str], source: Path, kind: str
) -> tuple[list[str], set[str]]:
    """The splits and the names that are chosen. `kind` is what has the names, for messages."""
    by_key = grouped((video_key(name), name) for name in names)
    chosen: set[str] = set()
    chosen_splits, known = [], set(names)
    for part in _parts(with_commas(choice) or "", names):
        if split := next((each for each in (part, part.lower()) if each in splits), None):
            chosen_splits.append(split)
        elif part == "all":
            chosen.update(names)
        elif part in known:
            chosen.add(part)
        elif found := _numbered(part, names) or by_key.get(video_key(part)):
            chosen.update(found)
        else:
            choices = suggest(part, ["all", *splits, *names])
            raise SurgscribeError(f"{source} has no split or {kind} {part!r}. {choices}")
    return list(dict.fromkeys(chosen_splits)), chosen


def _parts(text: str, names: Iterable[str]) -> Iterator[str]:
    """Split at commas, but not at those within a name."""
    with_commas = sorted((name for name in names if "," in name), key=len, reverse=True)
    part = "|".join([*map(re.escape, with_commas), "[^,]*"])
    return (match[1].strip() for match in re.finditer(rf"(?:^|,)\s*({part})\s*(?=,|$)", text))


def _numbered(part: str, names: Iterable[str]) -> list[str]:
    """Those whose first number is the one given, or lies in the range."""
    if not (span := re.fullmatch(r"(\d{1,9})(?: ?- ?(\d{1,9}))?", part)):
        return []
    low, high = int(span[1]), int(span[2] or span[1])
    numbered = ((name, re.search(r"\d{1,18}", name)) for name in names)
    return [name for name, found in numbered if found and low <= int(found[0]) <= high]
