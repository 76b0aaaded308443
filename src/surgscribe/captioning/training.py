"""From a data set to a saved model, going on where a killed run stopped."""

import json
import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from surgscribe.captioning.captioner import Selection
from surgscribe.captioning.graphs import Recipe, choose_recipe
from surgscribe.captioning.job import Job, locked, recipe_for
from surgscribe.captioning.model import Model
from surgscribe.captioning.parts import Card
from surgscribe.captioning.registry import CAPTIONERS, DEFAULT_CAPTIONER
from surgscribe.core.cache import cache_folder
from surgscribe.core.errors import SurgscribeError, look_up
from surgscribe.core.names import Names, with_commas
from surgscribe.core.reading import read_json
from surgscribe.core.scene import Scene
from surgscribe.core.vocabulary import AnyVocabulary
from surgscribe.core.writing import check_folder, write_text
from surgscribe.datasets.scenes import SceneSet
from surgscribe.datasets.scenes.mixing import Data, mixed, read_all

if TYPE_CHECKING:
    from surgscribe.captioning.perceiving import Trained
    from surgscribe.encoders import Encoder
    from surgscribe.perception.backbone import Backbone

logger = logging.getLogger(__name__)

MAX_FRAMES = 4000
_BESIDE_A_DETECTOR = {"grounded": {"fact_weight": 5.0}}
"""Defaults for captions from pixels, where the triplets matter more than the wording."""


def train(
    data: Data | Iterable[Data],
    out: str | Path | None = None,
    *,
    model: str | None = None,
    inputs: str | None = None,
    seed: int = 1,
    epochs: int | None = None,
    train_on: Names | None = None,
    encoder: "str | Path | Encoder | None" = None,
    settings: Mapping[str, object] | None = None,
    detector: bool = True,
    measure: bool = True,
    max_frames: int = MAX_FRAMES,
    vocabulary: AnyVocabulary | None = None,
    features: str | None = None,
    device: str | None = None,
    force: bool = False,
) -> Model:
    """Learn whatever the labels of one or more data sets hold, and save that to `out` if given.

    From pictures, at most `max_frames` of them, it learns instruments, actions, phases and
    anatomy, and will `measure` itself on videos left out in turn. From captions or triplets, it
    trains a captioner.

    `train_on` names splits or sequences, by default the training and validation splits. Nothing
    outside it is read. A run that was killed goes on from its checkpoint when called again.
    """
    if out is not None:
        check_folder(Path(out), force)
    if seed < 0 or (epochs is not None and epochs < 1):
        raise SurgscribeError("The seed must be 0 or more, and the number of epochs 1 or more.")
    if max_frames < 1:
        raise SurgscribeError("--max-frames must be 1 or more.")
    name, settings = model or DEFAULT_CAPTIONER, settings or {}
    kind = look_up(CAPTIONERS, name, "model")
    kind.settings(settings)  # A mistake in these should not wait for the detector.
    mix = mixed(read_all(data, vocabulary, features), vocabulary)
    data, choice = mix.data, with_commas(train_on) or mix.data.training_splits
    recipe = _recipe(data, name, inputs, _name_of(encoder), detector)
    seen = None
    if detector and (backbone := _backbone(data, recipe, bool(encoder), device)):
        from surgscribe.captioning.perceiving import train_perception

        scenes = data.select(choice)
        sample = _sample(scenes, max_frames, f"{choice} in {data.path}")
        mix.warn_of_unused(sample, "labelled picture")
        seen = train_perception(sample, data.vocabulary, backbone, seed, device, measure)
        # The paper's networks keep its crops; the others share the detector's pass.
        if not kind.captioner.trains_in_epochs:
            recipe = Recipe("visual", backbone.encoder.name, pooling="patches")
            settings = {**_BESIDE_A_DETECTOR.get(name, {}), **settings}
        data, choice = replace(data, scenes=_for_captioner(scenes, seen, recipe)), "all"
    else:
        mix.warn_of_unused(data.captioned(choice), "caption or triplet")

    with ExitStack() as until_saved:
        if seen and not (model or any(map(_tells_of_action, data.scenes))):
            knows = seen.perception.card
            what = "detector" if knows.classes else "phases" if knows.phases else "anatomy"
            card = Card(model=what, recipe=recipe, seed=seed, data=data.name)
            trained = Model(card, data.vocabulary, device=device)
        else:
            job = Job.prepare(data, name, settings, recipe, choice, seed, device)
            trained = until_saved.enter_context(_fitted(job, epochs))
        if seen:
            trained = _with_perception(trained, seen)
        if out is not None:
            trained.save(out, force)
    return trained


def _recipe(
    data: SceneSet, model: str, inputs: str | None, encoder: str | None, detector: bool
) -> Recipe:
    recipe = recipe_for(data, model, inputs, encoder, detector)
    if recipe.inputs == "pixels" and not CAPTIONERS[model].captioner.reads_pixels:
        # It reads the graphs that a detector makes of the pixels.
        return choose_recipe(replace(data, feature_folders=()), "visual", recipe.encoder)
    return recipe


def _sample(scenes: list[Scene], most: int, source: str) -> list[Scene]:
    from surgscribe.captioning.perceiving import varied_sample

    if not (labelled := list(filter(_teaches_perception, scenes))):
        raise SurgscribeError(f"No labelled scene of {source} has its picture.")
    sample = varied_sample(labelled, most)
    logger.info("Learning to see from %d of %d labelled frames.", len(sample), len(labelled))
    return sample


def _for_captioner(scenes: list[Scene], seen: "Trained", recipe: Recipe) -> tuple[Scene, ...]:
    """The sample, to which the detector added boxes; or all, where crops can be cut from all."""
    labelled = filter(_teaches_perception, scenes)
    keeps_all = recipe.pooling == "crops" and all(map(recipe.can_build, labelled))
    return tuple(s for s in (scenes if keeps_all else seen.scenes) if s.labelled.instruments)


@contextmanager
def _fitted(job: Job, epochs: int | None) -> Iterator[Model]:
    """Its checkpoints are kept until the block ends without an error."""
    if epochs and not job.trains_in_epochs:
        logger.info("%s does not train in epochs, so their number has no effect.", job.name)
    folder = cache_folder("training") / f"{job.key}-{epochs or 'selected'}"
    with locked(folder.with_suffix(".lock")):
        selection = _selection(job, folder) if epochs is None and job.trains_in_epochs else None
        yield job.fit(folder, selection or epochs)
        shutil.rmtree(folder, ignore_errors=True)


def _with_perception(model: Model, seen: "Trained") -> Model:
    card = model.card.model_copy(update=seen.card)
    card = card.also_trained_on(model.card.trained_on, model.card.digests)
    return replace(model, card=card, perception=seen.perception)


def _teaches_perception(scene: Scene) -> bool:
    if scene.caption and scene.instruments:
        return True  # Should its picture be missing, that is an error.
    # Where people write captions, a scene with none and no instrument may be unlabelled.
    is_known_empty = scene.labelled.instruments and (scene.caption or not scene.labelled.actions)
    return scene.has_picture and bool(_has_labels(scene) or is_known_empty)


def _has_labels(scene: Scene) -> bool:
    return bool(scene.instruments or scene.phase or scene.labelled.anatomy)


def _tells_of_action(scene: Scene) -> bool:
    return bool(scene.caption) and any(tool.active for tool in scene.instruments)


def _name_of(encoder: "str | Path | Encoder | None") -> str | None:
    if encoder is None or isinstance(encoder, str | Path):
        return str(encoder) if encoder else None

    from surgscribe.encoders import load_encoder

    return load_encoder(encoder).name


def _backbone(
    data: SceneSet, recipe: Recipe, is_named: bool, device: str | None
) -> "Backbone | None":
    """For a detector, if one can be trained: the encoder that the user named, or the default."""
    name = recipe.encoder if recipe.inputs == "visual" else None
    if not (name and any(map(_has_labels, data.scenes))):
        return None

    from PIL import Image

    from surgscribe.encoders import load_encoder
    from surgscribe.encoders.hardware import choose_device
    from surgscribe.perception.backbone import DEFAULT_BACKBONE, Backbone
    from surgscribe.perception.pictures import Picture

    choose_device(device)  # A wrong one should neither wait for the frames nor blame the encoder.
    if not is_named:
        return Backbone(DEFAULT_BACKBONE, device)
    load_encoder(name, precision="float32")  # A wrong name is an error of its own.
    with suppress(SurgscribeError):
        backbone = Backbone(name, device)
        backbone.embed([Picture.of(Image.new("RGB", (64, 64)))])
        return backbone
    logger.warning("%s has no patch features, so the model gets no detector.", name)
    return None


def _selection(job: Job, folder: Path) -> Selection:
    """Kept, so that a run killed while it retrains does not choose again."""
    record = folder / "selection.json"
    with suppress(SurgscribeError, LookupError, TypeError):  # It is missing or damaged.
        return Selection.from_dict(read_json(record))
    write_text(record, json.dumps((selection := job.select(folder)).to_dict()))
    return selection
