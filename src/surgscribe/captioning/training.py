"""From a data set to a saved model, going on where a killed run stopped."""

import json
import logging
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from surgscribe.captioning.captioner import Selection
from surgscribe.captioning.detecting import FOR_DESCRIBING, MAX_FRAMES, backbone_for, fit_detector
from surgscribe.captioning.graphs import Recipe, choose_recipe
from surgscribe.captioning.job import Job, locked
from surgscribe.captioning.model import Model
from surgscribe.captioning.registry import CAPTIONERS, DEFAULT_CAPTIONER
from surgscribe.core.cache import cache_folder
from surgscribe.core.errors import SurgscribeError, look_up
from surgscribe.core.reading import read_json
from surgscribe.core.writing import check_folder, write_text
from surgscribe.datasets.scenes import SceneSet, read_scenes

logger = logging.getLogger(__name__)


def train(
    data: str | Path | SceneSet,
    out: str | Path | None = None,
    *,
    model: str | None = None,
    inputs: str | None = None,
    seed: int = 1,
    epochs: int | None = None,
    train_on: str | None = None,
    encoder: str | None = None,
    settings: Mapping[str, object] | None = None,
    detector: bool = True,
    max_frames: int = MAX_FRAMES,
    device: str | None = None,
    force: bool = False,
) -> Model:
    """Train a captioner, and save it to `out` if that is given.

    Visual input from pictures also gets a `detector`, from at most `max_frames` frames.

    `train_on` names splits or sequences, by default the training and validation splits. Nothing
    outside it is read. A run that was killed goes on from its checkpoint when called again.
    """
    if out is not None:
        check_folder(Path(out), force)
    if seed < 0 or (epochs is not None and epochs < 1):
        raise SurgscribeError("The seed must be 0 or more, and the number of epochs 1 or more.")
    data = data if isinstance(data, SceneSet) else read_scenes(data)
    name, settings = model or DEFAULT_CAPTIONER, settings or {}
    entry = look_up(CAPTIONERS, name, "model")
    entry.settings(settings)  # A mistake in these should not wait for the detector.
    recipe, perception = choose_recipe(data, inputs, encoder, locates=detector), None
    if detector and (backbone := backbone_for(data, recipe, bool(encoder), device)):
        # The paper's networks keep its crops; the others share the detector's pass.
        if not entry.captioner.trains_in_epochs:
            recipe = Recipe("visual", backbone, pooling="patches")
            settings = {**FOR_DESCRIBING.get(name, {}), **settings}
        perception, data = fit_detector(data, train_on, recipe, backbone, max_frames, seed, device)
        train_on = "all"
    job = Job.prepare(data, name, settings, recipe, train_on, seed, device)
    if epochs and not job.trains_in_epochs:
        logger.info("%s does not train in epochs, so their number has no effect.", job.name)
    folder = cache_folder("training") / f"{job.key}-{epochs or 'selected'}"
    with locked(folder.with_suffix(".lock")):
        selection = _selection(job, folder) if epochs is None and job.trains_in_epochs else None
        trained = job.fit(folder, selection or epochs)
        if perception:
            card = trained.card.model_copy(
                update={"detector": perception.card, "trained_on": data.sequences}
            )
            trained = replace(trained, card=card, perception=perception)
        if out is not None:
            trained.save(out, force)
        shutil.rmtree(folder, ignore_errors=True)
    return trained


def _selection(job: Job, folder: Path) -> Selection:
    """Kept, so that a run killed while it retrains does not choose again."""
    record = folder / "selection.json"
    with suppress(SurgscribeError, LookupError, TypeError):  # It is missing or damaged.
        return Selection.from_dict(read_json(record))
    write_text(record, json.dumps((selection := job.select(folder)).to_dict()))
    return selection
