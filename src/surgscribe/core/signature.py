"""The line that says how a score was made."""

from surgscribe.core.version import __version__


def sign(**settings: object) -> str:
    """Join what a score depends on as `key:value|...`, leaving out what does not apply."""
    fields = {**settings, "version": __version__}
    return "|".join(f"{key}:{value}" for key, value in fields.items() if value is not None)
