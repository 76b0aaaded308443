"""Find a pretrained model's files, on disk where possible and on Hugging Face otherwise."""

import logging
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import read_json

logger = logging.getLogger(__name__)

_SMALL_FILES = ["*.json", "*.model", "*.txt"]
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]


def model_folder(name: str) -> Path:
    """The folder `name`, or the downloaded copy of the model with that name."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not is_complete(folder):
            raise SurgscribeError(
                f"{folder} lacks a model's config.json or its weights. "
                "Save the model and its processor there with save_pretrained."
            )
        return folder
    return downloaded(name)


def downloaded(name: str, also: tuple[str, ...] = ()) -> Path:
    """The hub's model `name`. The network is used only if it, or a file in `also`, is absent."""
    import huggingface_hub as hub
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        if isinstance(config := hub.try_to_load_from_cache(name, "config.json"), str):
            folder = Path(config).parent
            if is_complete(folder) and (not also or any((folder / f).exists() for f in also)):
                return folder
        logger.info("Downloading %s from Hugging Face.", name)
        for weights in _WEIGHTS:
            # The small files come first, so that whole weights mean a whole model.
            hub.snapshot_download(name, allow_patterns=_SMALL_FILES)
            folder = Path(hub.snapshot_download(name, allow_patterns=weights))
            if is_complete(folder):
                return folder
    except Exception as error:  # The client's errors have no common base.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise SurgscribeError(
            f"{name} is not a folder, and cannot be had from Hugging Face ({reason}). Check the "
            "name and the network, or download the model elsewhere and give its folder."
        ) from error
    raise SurgscribeError(f"{name} has no weights in the format of transformers. Write a plug-in.")


def weight_files(folder: Path) -> list[Path]:
    """The files that transformers loads, which prefers safetensors and a single file."""
    for name in ("model.safetensors", "pytorch_model.bin"):
        if (folder / name).is_file():
            return [folder / name]
        if (index := folder / f"{name}.index.json").is_file():
            shards = sorted({folder / shard for shard in read_json(index)["weight_map"].values()})
            if all(shard.parent == folder and shard.is_file() for shard in shards):
                return shards
    return []


def is_complete(folder: Path) -> bool:
    return (folder / "config.json").is_file() and bool(weight_files(folder))
