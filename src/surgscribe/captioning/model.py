"""A trained captioner with all that it needs to caption new data, and its folder on disk."""

import json
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from surgscribe.captioning.captioner import Captioner, Epoch
from surgscribe.captioning.corpus import Corpus
from surgscribe.captioning.graphs import Graph, Recipe
from surgscribe.captioning.graphs.recipe import in_vocabulary
from surgscribe.captioning.neighbours import with_neighbours
from surgscribe.captioning.predictions import Predictions
from surgscribe.captioning.registry import CAPTIONERS
from surgscribe.core.errors import SurgscribeError, look_up, name_some
from surgscribe.core.migrations import current_version
from surgscribe.core.reading import read_json, read_stored
from surgscribe.core.scene import Scene
from surgscribe.core.version import __version__
from surgscribe.core.writing import (
    check_folder,
    staged_folder,
    verify,
)
from surgscribe.datasets.scenes import SceneSet, read_scenes
from surgscribe.perception.card import PerceptionCard

if TYPE_CHECKING:
    from surgscribe.perception.perception import Perception

logger = logging.getLogger(__name__)

CARD_FILE = "model.json"
_DETECTOR_FILE = "detector.safetensors"


class Card(BaseModel):
    """What `model.json` says about a model."""

    format_version: int = current_version("model")
    version: str = __version__
    model: str
    settings: dict[str, Any]
    recipe: Recipe
    seed: int
    data: str
    trained_on: tuple[str, ...]
    epochs: int | None = None
    selected_on: tuple[str, ...] = ()
    """The development sequences that chose `epochs`."""
    selection: tuple[Epoch, ...] = ()
    detector: PerceptionCard | None = None


@dataclass(frozen=True)
class Model:
    card: Card
    captioner: Captioner[Any]
    device: str | None = None
    perception: "Perception | None" = None
    """Finds instruments in raw pictures."""

    def caption(
        self,
        data: str | Path | SceneSet,
        split: str | None = None,
        *,
        vocabulary: str | Path | None = None,
        detect: bool = False,
    ) -> Predictions:
        """Caption a split or a list of sequences: by default `test` if there is one, else all.

        With `detect`, or where instruments lack boxes, the model's detector finds them and no
        label is read. The input is then called `pixels`.
        """
        card, corpus = self.card, self.captioner.corpus
        if not isinstance(data, SceneSet):
            data = read_scenes(data, vocabulary=vocabulary, features=card.recipe.features)
        split = split or ("test" if "test" in data.splits else "all")
        scenes = data.select(split)
        sequences = tuple(scene.sequence for scene in scenes)
        captioned = set(sequences)
        if seen := [name for name in card.trained_on if name in captioned]:
            logger.warning(
                "The model trained on %s, so captions of %s are not held-out.",
                *(name_some(seen), "that sequence" if len(seen) == 1 else "those sequences"),
            )
        lacks_boxes = not all(tool.box for scene in scenes for tool in scene.instruments)
        detect = detect or bool(self.perception and lacks_boxes)
        if detect:
            from surgscribe.captioning.predictor import caption_pictures

            captions = caption_pictures(self, scenes)
        else:
            reach = self.captioner.reach(self.captioner.settings)
            usable = filter(card.recipe.can_build, data.scenes)
            frames = self._graphs(with_neighbours(scenes, usable, reach))
            captions = self.captioner.caption(frames[: len(scenes)], frames)
        run = {
            "model": card.model,
            "inputs": "pixels" if detect else card.recipe.inputs,
            "encoder": card.recipe.source,
            "seed": card.seed,
            "data": data.name,
            **corpus.vocabulary.stamp(),
            "split": split,
        }
        return Predictions(tuple(captions), sequences, frozenset(card.trained_on), run)

    def remember(self, data: str | Path | SceneSet, split: str | None = None) -> "Model":
        """The same weights with more captioned scenes in memory, by default the training splits."""
        card, old = self.card, self.captioner
        if not old.learns_from_memory:
            raise SurgscribeError(f"{card.model} must be trained again to learn. Use grounded.")
        if not isinstance(data, SceneSet):
            data = read_scenes(data, features=card.recipe.features)
        vocabulary, chosen = old.corpus.vocabulary, data.captioned(split or data.training_splits)
        scenes = [in_vocabulary(scene, vocabulary, "labelled") for scene in chosen]
        scenes = self.perception.with_boxes(scenes) if self.perception else scenes
        corpus = old.corpus.joined(
            Corpus.of(scenes, self._graphs(scenes), vocabulary, card.recipe.inputs)
        )
        captioner = type(old)(old.settings, corpus, card.seed, self.device)
        captioner.load_weights(old.weights())
        trained_on = tuple(dict.fromkeys([*card.trained_on, *corpus.sequences]))
        card = card.model_copy(update={"trained_on": trained_on})
        return replace(self, card=card, captioner=captioner)

    def save(self, path: str | Path, force: bool = False) -> None:
        check_folder(Path(path), force)
        corpus = self.captioner.corpus
        with staged_folder(Path(path), CARD_FILE) as folder:
            (folder / "weights.safetensors").write_bytes(save(self.captioner.weights()))
            (folder / "memory.safetensors").write_bytes(save(corpus.features()))
            (folder / "memory.json").write_text(json.dumps(corpus.describe()), encoding="utf-8")
            if self.perception:
                (folder / _DETECTOR_FILE).write_bytes(save(self.perception.weights()))
            (folder / CARD_FILE).write_text(self.card.model_dump_json(indent=2), encoding="utf-8")

    def _graphs(self, scenes: list[Scene]) -> list[Graph]:
        corpus = self.captioner.corpus
        graphs = self.card.recipe.build(scenes, corpus.vocabulary, self.device)
        if (widths := (graphs[0].nodes.shape[1], graphs[0].edges.shape[1])) != corpus.widths:
            raise SurgscribeError(
                f"{scenes[0].features or self.card.recipe.encoder} gives nodes and edges of widths "
                f"{widths}, but the model trained on {corpus.widths}. Use the same features."
            )
        return graphs


def load_model(path: str | Path, device: str | None = None) -> Model:
    folder = Path(path)
    if not (folder / CARD_FILE).is_file():
        raise SurgscribeError(f"{folder} has no {CARD_FILE}. Give a folder that `train` wrote.")
    remedy = "Copy the model again, or train it anew."
    stored = read_stored(folder / CARD_FILE, "model", remedy)
    verify(folder, remedy, CARD_FILE)
    try:
        card = Card.model_validate(stored)
        entry = look_up(CAPTIONERS, card.model, "model")
        description = read_json(folder / "memory.json")
        corpus = Corpus.restore(description, load_file(folder / "memory.safetensors"))
        captioner = entry.captioner(entry.settings(card.settings), corpus, card.seed, device)
        captioner.load_weights(load_file(folder / "weights.safetensors"))
        perception = None
        if card.detector:
            from surgscribe.perception.perception import Perception

            perception = Perception.stored(
                card.detector, load_file(folder / _DETECTOR_FILE), device
            )
    except SurgscribeError:
        raise
    except (OSError, SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise SurgscribeError(
            f"The model in {folder} is incomplete or damaged ({cause}). Copy or train it again."
        ) from error
    return Model(card, captioner, device, perception)
