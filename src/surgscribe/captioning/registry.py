"""Every captioner by name. An ablation is the same class with other settings."""

from collections import UserDict
from collections.abc import Mapping, MutableMapping
from itertools import takewhile
from pkgutil import resolve_name
from types import CodeType
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError

from surgscribe.captioning.captioner import Captioner, Settings
from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, suggest
from surgscribe.core.plugins import installed, load_plugins


class CaptionerKind(NamedTuple):
    captioner: type[Captioner[Any]]
    defaults: Settings

    def settings(self, changes: Mapping[str, object]) -> Settings:
        known = self.defaults.model_dump()
        for key in changes:
            if key not in known:
                raise SurgscribeError(f"This model has no setting {key!r}. {suggest(key, known)}")
        try:
            return self.defaults.model_validate(known | dict(changes))
        except ValidationError as error:
            first = error.errors()[0]
            where = "".join(f" {name}" for name in first["loc"][:1])
            raise SurgscribeError(f"Cannot use the setting{where}: {first['msg']}.") from error


class _Registry(UserDict[str, Any]):
    """Imports a captioner when it is looked up, so that only those that need PyTorch wait for it.

    It holds a `CaptionerKind`, or a class's place with the settings that differ from its own.
    """

    def __contains__(self, name: object) -> bool:
        load_plugins()
        if name not in self.data and (kind := installed("surgscribe.captioners", str(name))):
            register_captioner(str(name), kind)
        return name in self.data

    def __getitem__(self, name: str) -> CaptionerKind:
        if name not in self:
            raise KeyError(name)
        if isinstance(entry := self.data[name], CaptionerKind):
            return entry
        place, changes = entry
        captioner = resolve_name(f"{__package__}.{place}")
        (settings,) = get_args(captioner.__orig_bases__[0])  # As in `Captioner[FloorSettings]`.
        return CaptionerKind(captioner, settings(**changes))


_GRAC, _FLOOR = "grac:Grac", "floors:Floor"
_LEARNING = ("fit", "weights", "load_weights")

DEFAULT_CAPTIONER = "grounded"
CAPTIONERS: MutableMapping[str, CaptionerKind] = _Registry(
    {
        "grounded": ("grounded:Grounded", {}),
        "grac": (_GRAC, {}),
        "grac-no-edges": (_GRAC, {"retrieved": 0, "edges": False}),
        "grac-graph-only": (_GRAC, {"retrieved": 0}),
        "grac-caption-only": (_GRAC, {"comparison": False}),
        "grac-no-compatibility": (_GRAC, {"compatibility_weight": 0}),
        "grac-temporal": (_GRAC, {"temporal": True}),
        "transformer": ("baselines.transformer:Transformer", {}),
        "m2": ("baselines.m2:MeshedMemory", {}),
        "aoa": ("baselines.aoa:AttentionOnAttention", {}),
        "get": ("baselines.get:GlobalEnhanced", {"learning_rate": 3e-4}),
        "sgt": ("baselines.sgt:SceneGraphGuided", {"learning_rate": 3e-4}),
        "top1-copy": (_GRAC, {"copy_top_caption": True}),
        "constant": (_FLOOR, {"rule": "constant"}),
        "lookup": (_FLOOR, {"rule": "lookup"}),
        "template": (_FLOOR, {"rule": "template"}),
    }
)


def register_captioner(
    name: str, captioner: type[Captioner[Any]], settings: Settings | None = None
) -> None:
    """Make `name` a model that `train`, `caption` and `study` know, with these default settings."""
    if not (isinstance(captioner, type) and issubclass(captioner, Captioner)):
        raise SurgscribeError(f"{name} must be a class that derives from Captioner.")
    own = [getattr(captioner, method) is not getattr(Captioner, method) for method in _LEARNING]
    if any(own) and not all(own):
        raise SurgscribeError(
            f"{captioner.__name__} needs all or none of {', '.join(_LEARNING)}: a saved model "
            "keeps only what `weights` returns."
        )
    CAPTIONERS[name] = CaptionerKind(captioner, settings or Settings())


def identity_of(captioner: type[Captioner[Any]]) -> str:
    """Its name and, for a user's class, its code: an edited one must not get the old results."""

    def described(value: Any) -> object:
        if code := getattr(getattr(value, "__func__", value), "__code__", None):
            return described(code), described(getattr(value, "__defaults__", None))
        if isinstance(value, CodeType):
            return value.co_code.hex(), value.co_names, described(value.co_consts)
        if isinstance(value, property):
            return described(value.fget)
        if isinstance(value, tuple):
            return list(map(described, value))
        if isinstance(value, frozenset):
            return sorted(map(repr, value))
        return repr(value) if isinstance(value, str | int | float) else None

    own = takewhile(lambda kind: not kind.__module__.startswith("surgscribe."), captioner.__mro__)
    members = [
        (name, described(value))
        for kind in own
        for name, value in vars(kind).items()
        if callable(value) or not name.startswith("__")
    ]
    return captioner.__name__ + fingerprint(members) * bool(members)
