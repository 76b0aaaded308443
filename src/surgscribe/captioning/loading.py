"""Open whatever can describe pictures as a `Model`."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from surgscribe.captioning.graphs import Recipe
from surgscribe.captioning.model import Model
from surgscribe.captioning.parts import Card
from surgscribe.captioning.storage import read_model
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import MODEL_FILE, PROBE_FILE
from surgscribe.core.names import Names, with_commas
from surgscribe.core.vocabulary import Vocabulary

if TYPE_CHECKING:
    from surgscribe.encoders import Encoder
    from surgscribe.recognition import Probe

AnyModel: TypeAlias = "str | Path | Model | Probe | Encoder"
_NO_WORDS = Vocabulary("phases", {}, {}, {})


def load_model(
    path: AnyModel,
    device: str | None = None,
    *,
    prompts: str | Path | None = None,
    phases: Names | None = None,
) -> Model:
    """A folder from `train` or `probe --save`, or an encoder with `prompts` or `phases`."""
    is_named, is_zero_shot = isinstance(path, str | Path), bool(prompts or phases)
    folder = Path(path) if isinstance(path, str | Path) else None
    kept = [name for name in (MODEL_FILE, PROBE_FILE) if folder and (folder / name).is_file()]
    if is_zero_shot and (kept or isinstance(path, Model)):
        raise SurgscribeError(f"{path} is trained, so leave out --prompts and --phases.")
    if isinstance(path, Model):
        return path
    if folder and MODEL_FILE in kept:
        return Model(**vars(read_model(folder, device)))
    if is_named and not (kept or is_zero_shot):
        raise SurgscribeError(
            f"{path} has no {MODEL_FILE}: it is not a folder that `train` or `probe --save` wrote. "
            "Give one of those, or a surgical encoder with --prompts or --phases."
        )

    from surgscribe.encoders import load_encoder
    from surgscribe.encoders.registry import without_path
    from surgscribe.recognition import Probe
    from surgscribe.recognition.phase_perception import PhasePerception
    from surgscribe.recognition.phase_prompts import phase_prompts
    from surgscribe.recognition.published import known_zero_shot_accuracy

    if isinstance(source := Probe.load(folder) if folder and kept else path, Probe):
        perception, fitted = PhasePerception.of_probe(source, device), source.card
        measured = (
            f"On {len(fitted.training_videos)} operations that it had not seen, this model named "
            f"the {fitted.task.name} rightly in {{:.0%}} of single frames."
        )
        card = Card(
            model=f"{fitted.task.name} probe",
            recipe=Recipe("pixels", without_path(fitted.encoder)),
            trained_on=fitted.training_videos,
            digests={"": fitted.digests},
            accuracy=None if fitted.accuracy is None else measured.format(fitted.accuracy),
        )
    elif is_zero_shot:
        names, texts = phase_prompts(Path(prompts) if prompts else None, with_commas(phases))
        encoder = load_encoder(source, device=device)
        perception = PhasePerception.of_prompts(encoder, names, texts)
        card = Card(
            model="zero-shot prompts",
            recipe=Recipe("pixels", without_path(encoder.name)),
            accuracy=known_zero_shot_accuracy(encoder.name),
        )
    else:
        raise SurgscribeError("An encoder describes only with `prompts` or `phases`. Give one.")
    return Model(card, _NO_WORDS, None, perception, device)
