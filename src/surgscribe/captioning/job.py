"""One training: choose its duration on development sequences, then fit on all of them."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from surgscribe.captioning.captioner import Captioner, Selection, Settings
from surgscribe.captioning.corpus import Corpus
from surgscribe.captioning.graphs import Recipe, choose_recipe
from surgscribe.captioning.model import Model, digests_of
from surgscribe.captioning.neighbours import with_neighbours
from surgscribe.captioning.parts import Card
from surgscribe.captioning.registry import CAPTIONERS, identity_of
from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, look_up, name_some
from surgscribe.core.version import __version__
from surgscribe.datasets.scenes import SceneSet

logger = logging.getLogger(__name__)

DEV_SHARE = 0.15
_TRAINING_VERSION = "0.1.0"
"""The last release that changed what a job gives. Checkpoints and studies since then go on."""


@dataclass(frozen=True)
class Job:
    """One model to be trained with one seed on one corpus."""

    name: str
    settings: Settings
    recipe: Recipe
    corpus: Corpus
    data: SceneSet
    seed: int
    device: str | None

    @classmethod
    def prepare(
        cls,
        data: SceneSet,
        name: str,
        changes: Mapping[str, object],
        recipe: Recipe,
        train_on: str | None,
        seed: int,
        device: str | None,
    ) -> Self:
        entry = look_up(CAPTIONERS, name, "model")
        settings = entry.settings(changes)
        scenes = data.captioned(train_on or data.training_splits)
        frames = with_neighbours(
            scenes, filter(recipe.can_build, data.scenes), entry.captioner.reach(settings)
        )
        graphs = recipe.build(frames, data.vocabulary, device)
        corpus = Corpus.of(scenes, graphs, data.vocabulary, recipe.inputs)
        typed = dict.fromkeys(str(scene.caption) for scene in scenes if scene.labelled.caption)
        if unread := [text for text in typed if corpus.parser.parse(text).unread]:
            logger.warning(
                "%d of %d distinct captions hold text that states no triplet, such as %r. "
                "`surgscribe inspect` shows it.",
                *(len(unread), len(corpus.references), unread[0]),
            )
        return cls(name, settings, recipe, corpus, data, seed, device)

    @property
    def trains_in_epochs(self) -> bool:
        return CAPTIONERS[self.name].captioner.trains_in_epochs and not self.needs_detector

    @property
    def needs_detector(self) -> bool:
        """Whether it is to caption pixels, though its captioner reads graphs."""
        return self.recipe.inputs == "pixels" and not CAPTIONERS[self.name].captioner.reads_pixels

    @property
    def reach(self) -> float:
        return CAPTIONERS[self.name].captioner.reach(self.settings)

    @cached_property
    def key(self) -> str:
        """Covers all that the result depends on, but for the number of epochs."""
        kind = identity_of(CAPTIONERS[self.name].captioner)
        held_back = [self.data.splits.get(split) for split in ("dev", "val")]
        parts = [kind, self.settings.model_dump(), self.corpus.fingerprint, held_back, self.seed]
        seeing = [self.recipe.encoder, __version__] * self.needs_detector
        return fingerprint([*parts, *seeing, _TRAINING_VERSION])

    def dev_sequences(self) -> tuple[str, ...]:
        """The data set's development split where it is among the training sequences; else the
        last training sequences, enough for `DEV_SHARE` of the scenes."""
        sizes = Counter(graph.sequence for graph in self.corpus.graphs)
        if len(sizes) < 2:
            raise SurgscribeError(
                f"Choosing the duration needs a second sequence, and {self.data.path} gives only "
                f"{name_some(sizes)}. Add one, or pass --epochs."
            )
        listed = {*self.data.splits.get("dev", ()), *self.data.splits.get("val", ())}
        named = {graph.sequence: None for graph in self.corpus.graphs if graph.id in listed}
        if 0 < len(named) < len(sizes):
            return tuple(named)
        dev: tuple[str, ...] = ()
        for sequence in reversed(list(sizes)[1:]):
            if sum(sizes[name] for name in dev) < DEV_SHARE * sizes.total():
                dev = (sequence, *dev)
        return dev

    def select(self, folder: Path) -> Selection:
        dev = self.dev_sequences()
        fit = [name for name in self.corpus.sequences if name not in dev]
        logger.info(
            "Choosing the duration: training on %s; judging on %s.", name_some(fit), name_some(dev)
        )
        checkpoint = folder / "selection.safetensors"
        selection = self.captioner(self.corpus.only(fit)).select(self.corpus.only(dev), checkpoint)
        chosen = selection.history[selection.epochs - 1]
        logger.info("Chose %d epochs: dev CIDEr-D %.4f.", selection.epochs, chosen.dev_cider_d)
        return selection

    def fit(self, folder: Path, duration: Selection | int | None) -> Model:
        selection = duration if isinstance(duration, Selection) else None
        epochs = duration.epochs if isinstance(duration, Selection) else duration
        logger.info(
            "Training %s with %s input on %d scenes of %s.",
            *(
                self.name,
                self.recipe.inputs,
                len(self.corpus.examples),
                name_some(self.corpus.sequences),
            ),
        )
        captioner = self.captioner()
        captioner.fit(epochs, folder / f"training-{epochs}.safetensors")
        card = Card(
            model=self.name,
            settings=self.settings.model_dump(),
            recipe=self.recipe,
            seed=self.seed,
            data=self.data.name,
            trained_on=self.corpus.sequences,
            digests=digests_of(
                [s for s in self.data.scenes if s.sequence in self.corpus.sequences]
            ),
            epochs=epochs if self.trains_in_epochs else None,
            selected_on=self.dev_sequences() if selection else (),
            selection=selection.history if selection else (),
        )
        return Model(card, self.corpus.vocabulary, captioner, None, self.device)

    def captioner(self, corpus: Corpus | None = None) -> Captioner[Any]:
        kind = CAPTIONERS[self.name].captioner
        return kind(self.settings, corpus or self.corpus, self.seed, self.device)


def recipe_for(
    data: SceneSet, model: str, inputs: str | None, encoder: str | None, locates: bool = False
) -> Recipe:
    if not look_up(CAPTIONERS, model, "model").captioner.reads_pixels:
        return choose_recipe(data, inputs, encoder, locates)
    if inputs not in (None, "pixels"):
        raise SurgscribeError(f"{model} reads pixels, not {inputs} input. Leave out --inputs.")
    return Recipe("pixels")


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Keep other processes out of a training's checkpoints."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path).acquire(blocking=wait)
    except Timeout:
        raise
    except OSError as error:
        raise SurgscribeError(
            f"Cannot keep checkpoints in {path.parent}: {error.strerror}. "
            "Use a folder that can be written; SURGSCRIBE_CACHE moves the cache."
        ) from error
    with lock:
        yield
