"""Every captioner by name. An ablation is the same class with other settings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from surgscribe.captioning.baselines.aoa import AttentionOnAttention
from surgscribe.captioning.baselines.get import GlobalEnhanced
from surgscribe.captioning.baselines.m2 import MeshedMemory, MeshedMemorySettings
from surgscribe.captioning.baselines.sgt import SceneGraphGuided, SceneGraphGuidedSettings
from surgscribe.captioning.baselines.transformer import BaselineSettings, Transformer
from surgscribe.captioning.captioner import Captioner, Settings
from surgscribe.captioning.floors import Floor, FloorSettings
from surgscribe.captioning.grac import Grac, GracSettings
from surgscribe.captioning.grounded import Grounded, GroundedSettings
from surgscribe.core.errors import SurgscribeError, suggest


class Entry(NamedTuple):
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


DEFAULT_CAPTIONER = "grounded"
CAPTIONERS = {
    "grounded": Entry(Grounded, GroundedSettings()),
    "grac": Entry(Grac, GracSettings()),
    "grac-no-edges": Entry(Grac, GracSettings(retrieved=0, edges=False)),
    "grac-graph-only": Entry(Grac, GracSettings(retrieved=0)),
    "grac-caption-only": Entry(Grac, GracSettings(comparison=False)),
    "grac-no-compatibility": Entry(Grac, GracSettings(compatibility_weight=0)),
    "grac-temporal": Entry(Grac, GracSettings(temporal=True)),
    "transformer": Entry(Transformer, BaselineSettings()),
    "m2": Entry(MeshedMemory, MeshedMemorySettings()),
    "aoa": Entry(AttentionOnAttention, BaselineSettings()),
    "get": Entry(GlobalEnhanced, BaselineSettings(learning_rate=3e-4)),
    "sgt": Entry(SceneGraphGuided, SceneGraphGuidedSettings(learning_rate=3e-4)),
    "top1-copy": Entry(Grac, GracSettings(copy_top_caption=True)),
    "constant": Entry(Floor, FloorSettings(rule="constant")),
    "lookup": Entry(Floor, FloorSettings(rule="lookup")),
    "template": Entry(Floor, FloorSettings(rule="template")),
}
