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
    source, is_zero_shot = path, bool(prompts or phases)
    folder = Path(path) if isinstance(path, str | Path) else None
    kept = [name for name in (MODEL_FILE, PROBE_FILE) if folder and (folder / name).is_file()]
    if is_zero_shot and (kept or isinstance(source, Model)):
        raise _is_trained(path)
    if isinstance(source, Model):
        return source
    if folder and MODEL_FILE in kept:
        return Model(**vars(read_model(folder, device)))
    if folder and not (kept or is_zero_shot):
        raise SurgscribeError(
            f"{path} has no {MODEL_FILE}: it is not a folder that `train` or `probe --save` wrote. "
            "Give one of those, or a surgical encoder with --prompts or --phases."
        )

    from surgscribe.encoders import Encoder
    from surgscribe.recognition import Probe

    if not (folder or isinstance(source, Probe | Encoder)):
        raise SurgscribeError(
            f"This {type(source).__name__} is not a model, a probe or an encoder."
        )
    if folder and kept:
        source = Probe.load(folder)
    if isinstance(source, Probe):
        if is_zero_shot:
            raise _is_trained("A probe")
        return _of_probe(source, device)
    if not is_zero_shot:
        raise SurgscribeError("An encoder describes only with `prompts` or `phases`. Give one.")
    return _of_prompts(source, Path(prompts) if prompts else None, with_commas(phases), device)


def _is_trained(source: object) -> SurgscribeError:
    return SurgscribeError(f"{source} is trained, so leave out --prompts and --phases.")


def _of_probe(probe: "Probe", device: str | None) -> Model:
    from surgscribe.encoders.registry import without_path
    from surgscribe.recognition.phase_perception import PhasePerception

    fitted, accuracy = probe.card, None
    if fitted.accuracy is not None:
        accuracy = (
            f"On {len(fitted.training_videos)} operations that it had not seen, this model named "
            f"the {fitted.task.name} rightly in {fitted.accuracy:.0%} of single frames."
        )
    card = Card(
        model=f"{fitted.task.name} probe",
        recipe=Recipe("pixels", without_path(fitted.encoder)),
        trained_on=fitted.training_videos,
        digests={"": fitted.digests},
        accuracy=accuracy,
    )
    return Model(card, _NO_WORDS, None, PhasePerception.of_probe(probe, device), device)


def _of_prompts(
    source: "str | Path | Encoder", prompts: Path | None, phases: str | None, device: str | None
) -> Model:
    from surgscribe.encoders import load_encoder
    from surgscribe.encoders.registry import without_path
    from surgscribe.recognition.phase_perception import PhasePerception
    from surgscribe.recognition.phase_prompts import phase_prompts
    from surgscribe.recognition.published import known_zero_shot_accuracy

    names, texts = phase_prompts(prompts, phases)
    encoder = load_encoder(source, device=device)
    card = Card(
        model="zero-shot prompts",
        recipe=Recipe("pixels", without_path(encoder.name)),
        accuracy=known_zero_shot_accuracy(encoder.name),
    )
    return Model(card, _NO_WORDS, None, PhasePerception.of_prompts(encoder, names, texts), device)
