"""Find an encoder by its name."""

import os
import re
import runpy
from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError, suggest
from surgscribe.encoders.base import Encoder
from surgscribe.encoders.colours import ColourEncoder
from surgscribe.encoders.precomputed import PrecomputedEncoder

PRECISIONS = ("auto", "float32", "bfloat16", "half-int8", "int8")


class Request(NamedTuple):
    """What the user asked for. `argument` is what follows the colon in `kind:argument`."""

    argument: str
    device: str | None
    precision: str


Factory = Callable[[Request], Encoder]


def _transformers(request: Request) -> Encoder:
    from surgscribe.encoders.pretrained import PretrainedEncoder

    return PretrainedEncoder(*request)


def _surgclip(request: Request) -> Encoder:
    from surgscribe.encoders.surgclip import SurgClipEncoder

    return SurgClipEncoder(*request)


def _precomputed(request: Request) -> Encoder:
    return PrecomputedEncoder(Path(request.argument).expanduser())


def _colours(request: Request) -> Encoder:
    return ColourEncoder()


ENCODERS: dict[str, Factory] = {
    "transformers": _transformers,
    "surgclip": _surgclip,
    "precomputed": _precomputed,
    "colours": _colours,
}


def register_encoder(kind: str, factory: Factory) -> None:
    """Make `kind` and `kind:argument` names that `load_encoder` knows."""
    if kind in ENCODERS:
        raise SurgscribeError(f"There is already an encoder called {kind!r}. Choose another name.")
    ENCODERS[kind] = factory


def load_encoder(name: str, *, device: str | None = None, precision: str = "auto") -> Encoder:
    """An encoder by its Hugging Face name, its folder, or `kind:argument`.

    Weights are loaded when first needed. A name never runs code that the user has not installed
    or listed in `SURGSCRIBE_PLUGINS`, so it is safe to take one from a saved model.
    """
    if precision not in PRECISIONS:
        raise SurgscribeError(f"Unknown precision {precision!r}. {suggest(precision, PRECISIONS)}")
    for plugin in filter(None, os.environ.get("SURGSCRIBE_PLUGINS", "").split(os.pathsep)):
        _run_plugin(Path(plugin).expanduser().resolve())
    kind, _, argument = name.partition(":")
    if kind not in ENCODERS and "/" not in kind:
        for entry in entry_points(group="surgscribe.encoders", name=kind):
            register_encoder(kind, entry.load())
    if kind not in ENCODERS:
        if "/" not in kind and not Path(name).expanduser().exists():
            raise SurgscribeError(
                f"Unknown encoder {name!r}. {suggest(kind, ENCODERS)} Or give a model's folder, or "
                "its full name on Hugging Face, such as google/siglip-base-patch16-224."
            )
        kind, argument = "transformers", name
    encoder = ENCODERS[kind](Request(argument, device, precision))
    encoder.name = name
    return encoder


def from_anywhere(name: str) -> str:
    """Make the path in `name` or `kind:argument` absolute, if there is one."""
    kind, colon, argument = name.partition(":")
    for prefix, text in (("", name), (kind + colon, argument)):
        # As in `load_encoder`, a kind wins over a folder of the same name.
        if text and (prefix or kind not in ENCODERS) and (path := Path(text).expanduser()).exists():
            return f"{prefix}{path.absolute()}"
    return name


def without_path(name: str) -> str:
    """An encoder's name for others to read: of a folder or file, only its last part."""
    kind, _, argument = name.partition(":")
    if argument and kind in ENCODERS:
        return f"{kind}:{without_path(argument)}"
    return name if re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name) else Path(name).name


@cache
def _run_plugin(path: Path) -> None:
    if not path.is_file():
        raise SurgscribeError(f"SURGSCRIBE_PLUGINS names {path}, which is not a file.")
    runpy.run_path(str(path))
