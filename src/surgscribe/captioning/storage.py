"""A model's folder."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from surgscribe.captioning.corpus import Corpus
from surgscribe.captioning.parts import Card, Parts
from surgscribe.captioning.registry import CAPTIONERS
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import MODEL_FILE
from surgscribe.core.reading import read_json, read_stored
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.core.writing import check_folder, staged_folder, verify
from surgscribe.scoring.evaluation import Evaluation

_DETECTOR_FILE = "detector.safetensors"
_MEMORY_FILE = "memory.json"


def write_model(model: Parts, path: Path, force: bool) -> None:
    if model.perception and not model.card.detector:
        raise SurgscribeError(
            "This model is a probe or prompts. Keep the folder or file it is from."
        )
    check_folder(path, force)
    with staged_folder(path, MODEL_FILE) as folder:
        for name, content in _files(model).items():
            (folder / name).write_bytes(content)
        if model.card.accuracy:
            measured = model.card.measured and Evaluation.from_dict(model.card.measured)
            tables = [table.to_markdown() for table in measured.tables()] if measured else []
            text = "\n\n".join(["# Model card", model.card.accuracy, *tables])
            (folder / "card.md").write_text(text + "\n", encoding="utf-8", errors="replace")


def digest(model: Parts) -> str:
    """Changes with anything in the model that changes what it says."""
    return hashlib.sha256(b"".join(_files(model).values())).hexdigest()


def read_model(folder: Path, device: str | None) -> Parts:
    remedy = "Copy the model again, or train it anew."
    stored = read_stored(folder / MODEL_FILE, "model", remedy)
    verify(folder, remedy, MODEL_FILE)
    try:
        card, memory = Card.model_validate(stored), read_json(folder / _MEMORY_FILE)
        captioner = perception = None
        if card.settings is not None:
            if not (kind := CAPTIONERS.get(card.model)):
                raise SurgscribeError(
                    f"{folder} needs the captioner {card.model!r}. Install its package, or list "
                    "its file in SURGSCRIBE_PLUGINS."
                )
            corpus = Corpus.restore(memory, load_file(folder / "memory.safetensors"))
            captioner = kind.captioner(kind.settings(card.settings), corpus, card.seed, device)
            captioner.load_weights(load_file(folder / "weights.safetensors"))
        if card.detector:
            from surgscribe.perception.perception import Perception

            weights = load_file(folder / _DETECTOR_FILE)
            perception = Perception.stored(card.detector, weights, device)
        return Parts(card, Vocabulary(**memory["vocabulary"]), captioner, perception, device)
    except SurgscribeError:
        raise
    except (OSError, SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise SurgscribeError(
            f"The model in {folder} is incomplete or damaged ({cause}). {remedy}"
        ) from error


def _files(model: Parts) -> dict[str, bytes]:
    files, memory = {}, {"vocabulary": asdict(model.vocabulary)}
    if captioner := model.captioner:
        # safetensors would scramble an array that is a view, such as a transposed one.
        weights = {name: np.asarray(one, order="C") for name, one in captioner.weights().items()}
        files["weights.safetensors"] = save(weights)
        files["memory.safetensors"] = save(captioner.corpus.features())
        memory = captioner.corpus.describe()
    if model.perception:
        files[_DETECTOR_FILE] = save(model.perception.weights())
    card = json.dumps(model.card.model_dump(mode="json")).encode()
    return files | {_MEMORY_FILE: json.dumps(memory).encode(), MODEL_FILE: card}
