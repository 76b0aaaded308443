"""Find a pretrained model's files, on disk where possible and on Hugging Face otherwise."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
import huggingface_hub.constants

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import read_json

logger = logging.getLogger(__name__)

PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
TOKENIZER_FILES = ("*token*.json", "vocab.*", "merges.txt", "*.model")
_SMALL_FILES = ["*.json", "*.model", "*.txt"]
_WEIGHTS = [["model*.safetensors"], ["pytorch_model*.bin"]]


def model_folder(name: str) -> Path:
    """The folder `name`, or the downloaded copy of the model with that name."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.exists() or name.count("/") != 1 or name.startswith(("/", ".", "~")):
            raise SurgscribeError(f"{name} is not a folder. Give the folder that holds the model.")
        folder = _downloaded(name)
    if not (_has_model(folder) and files_in(folder, PROCESSOR_FILES)):
        raise SurgscribeError(
            f"{name} lacks config.json, {PROCESSOR_FILES[0]} or the weights. Choose an image "
            "model of transformers, saved with its processor by save_pretrained."
        )
    return folder


def hub_file(name: str, file: str) -> Path:
    """One file of a model on the hub. The network is used only if it is not on disk."""
    with downloading(name):
        return _on_disk(name, file) or Path(huggingface_hub.hf_hub_download(name, file))


@contextmanager
def downloading(name: str) -> Iterator[None]:
    """Keep the hub's client from reporting on this machine, and word its errors."""
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    except Exception as error:  # The client's errors have no common base.
        raise SurgscribeError(
            f"{name} is not on disk, and cannot be had from Hugging Face ({first_line(error)}). "
            "Check the name and the network, or download it elsewhere and give its path."
        ) from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def _on_disk(name: str, file: str) -> Path | None:
    found = huggingface_hub.try_to_load_from_cache(name, file)
    return Path(found) if isinstance(found, str) else None


def _downloaded(name: str) -> Path:
    with downloading(name):
        if (config := _on_disk(name, "config.json")) and _is_whole(config.parent):
            return config.parent
        logger.info("Fetching %s from Hugging Face.", name)
        # The small files come first, so that whole weights mean a whole model.
        for patterns in (_SMALL_FILES, *_WEIGHTS):
            folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns))
            if _has_model(folder):
                break
    return folder


def weight_files(folder: Path) -> list[Path]:
    """The files that transformers loads, which prefers safetensors and a single file."""
    for name in ("model.safetensors", "pytorch_model.bin"):
        if (folder / name).is_file():
            return [folder / name]
        if (index := folder / f"{name}.index.json").is_file():
            match read_json(index):
                case {"weight_map": dict(places)}:
                    shards = sorted({folder / str(shard) for shard in places.values()})
                    if all(shard.parent == folder and shard.is_file() for shard in shards):
                        return shards
            break
    return []


def files_in(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern))]


def has_text_side(folder: Path) -> bool:
    config = read_json(folder / "config.json")
    return isinstance(config, dict) and "text_config" in config


def _has_model(folder: Path) -> bool:
    return (folder / "config.json").is_file() and bool(weight_files(folder))


def _is_whole(folder: Path) -> bool:
    """Another program may have downloaded only the model, without what prepares its input."""
    return (
        _has_model(folder)
        and bool(files_in(folder, PROCESSOR_FILES))
        and (not has_text_side(folder) or bool(files_in(folder, TOKENIZER_FILES)))
    )
