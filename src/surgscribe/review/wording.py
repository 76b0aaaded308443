"""Times and class names, as people read them."""

import re

NOTICE = "Machine-generated. Not for clinical decisions."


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


def label(name: str) -> str:
    """`cystic_duct`, `cystic-duct` and `CysticDuct` as words. Other names stay as they are."""
    if re.fullmatch(r"(?:[A-Z][a-z]{2,}){2,}", name):
        return re.sub(r"(?<!^)[A-Z]", lambda capital: f" {capital[0].lower()}", name)
    if re.fullmatch(r"(?![A-Z]-)[^\W_]+(?:[_-][^\W_]+)+", name):  # But not `L-Hook`.
        return name.replace("_" if "_" in name else "-", " ")
    return name
