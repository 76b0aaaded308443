"""Find an encoder by its name."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError, suggest
from surgscribe.core.plugins import installed, load_plugins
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


ENCODERS: dict[str, Factory] = {
    "transformers": _transformers,
    "surgclip": _surgclip,
    "precomputed": lambda request: PrecomputedEncoder(Path(request.argument).expanduser()),
    "colours": lambda request: ColourEncoder(),
}
_given: dict[str, Encoder] = {}


def register_encoder(kind: str, factory: Factory) -> None:
    """Make `kind` and `kind:argument` names that `load_encoder` knows, or replace them."""
    ENCODERS[kind] = factory


def load_encoder(
    name: str | Path | Encoder, *, device: str | None = None, precision: str = "auto"
) -> Encoder:
    """An encoder by its Hugging Face name, its folder, or `kind:argument`.

    Weights are loaded when first needed. A name never runs code that the user has not installed
    or listed in `SURGSCRIBE_PLUGINS`, so it is safe to take one from a saved model.
    An encoder is returned as it is, and this process then knows it by its `name`.
    """
    if isinstance(name, Encoder):
        if not name.is_built_in:
            if name.name in ENCODERS:  # It inherited that name, which would load its parent.
                name.name = type(name).__name__
            _given[name.name] = name
        return name
    name = name if isinstance(name, str) else str(name.expanduser().absolute())
    if precision not in PRECISIONS:
        raise SurgscribeError(f"Unknown precision {precision!r}. {suggest(precision, PRECISIONS)}")
    load_plugins()
    kind, _, argument = name.partition(":")
    if kind not in ENCODERS and (factory := installed("surgscribe.encoders", kind)):
        register_encoder(kind, factory)
    if kind not in ENCODERS:
        if "/" not in kind and not Path(name).expanduser().exists():
            if name in _given:
                return _given[name]
            raise SurgscribeError(
                f"Unknown encoder {name!r}. {suggest(kind, ENCODERS)} Or give a model's folder, or "
                "its full name on Hugging Face, such as google/siglip-base-patch16-224. "
                "An encoder of your own must first be registered under this name."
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
