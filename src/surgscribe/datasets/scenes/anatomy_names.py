"""One spelling for each class of anatomy: the vocabulary's, where it is a target."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from surgscribe.core.names import class_key, composed, plain
from surgscribe.core.scene import BACKGROUND, VOID, Scene
from surgscribe.core.vocabulary import Vocabulary


def anatomy_name(name: str) -> str:
    """As it is, unless it is one of the ways to say `BACKGROUND` or `VOID`."""
    if plain(name) in (BACKGROUND, "bg", "black background"):
        return BACKGROUND
    is_void = plain(name) in ("", VOID, "ignore", "unlabelled", "unlabeled")
    return VOID if is_void else composed(name.strip())


def anatomy_classes(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(anatomy_name, names)) - {BACKGROUND, VOID}


class AnatomyNames:
    """Any other class keeps the spelling in which it is first met."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._spellings: dict[str, str] = {}
        self.name = cache(self._name)
        # Scenes share these, as they did before.
        self._classes = cache(lambda names: anatomy_classes(map(self.name, sorted(names))))
        self._indexed = cache(lambda names: tuple(map(self.name, names)))

    def respell(self, scene: Scene) -> Scene:
        if not (scene.anatomy or scene.labelled.anatomy):
            return scene
        return replace(
            scene,
            anatomy=tuple(replace(region, name=self.name(region.name)) for region in scene.anatomy),
            mask=scene.mask and scene.mask._replace(names=self._indexed(scene.mask.names)),
            labelled=scene.labelled._replace(anatomy=self._classes(scene.labelled.anatomy)),
        )

    def _name(self, typed: str) -> str:
        name = anatomy_name(typed)
        target = self._vocabulary.class_called("targets", name)
        return target or self._spellings.setdefault(class_key(name), name)
