"""Run a model of transformers."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.encoders.base import Patches, Pixels
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.hardware import choose_device

_ON_DISK_ONLY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


class Network:
    def __init__(self, folder: Path, device: str | None, precision: str) -> None:
        self._folder = folder
        self._device = choose_device(device)
        self._precision = precision
        with loading(folder):
            # Pillow's resizing, whether or not torchvision is installed, so that results agree.
            self._processor = AutoImageProcessor.from_pretrained(
                folder, backend="pil", **_ON_DISK_ONLY
            )
            model, report = transformers.AutoModel.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True, **_ON_DISK_ONLY
            )
        if missing := sorted(report["missing_keys"]):
            raise SurgscribeError(f"{folder} lacks the weights {name_some(missing, 3)}.")
        self._model = model.eval().to(self._device)

    def prepare(self, image: Image.Image, **options: bool) -> Pixels:
        pixels: Pixels = self._processor(images=[image], **options)["pixel_values"][0]
        return pixels

    def encode(self, pixels: Sequence[Pixels]) -> Vectors:
        return to_array(self._run(pixels).pooler_output.flatten(1))

    def encode_patches(self, pixels: Sequence[Pixels]) -> Patches:
        output = self._run(pixels)
        grid = output.last_hidden_state
        if grid.ndim == 4:
            grid = grid.permute(0, 2, 3, 1)
        else:
            config = getattr(self._model.config, "vision_config", self._model.config)
            rows, columns = (side // config.patch_size for side in pixels[0].shape[1:])
            grid = grid[:, -rows * columns :].unflatten(1, (rows, columns))
        return Patches(to_array(output.pooler_output.flatten(1)), to_array(grid))

    @torch.inference_mode()
    def encode_texts(self, texts: Sequence[str]) -> Vectors:
        # SigLIP reads its last position, and was trained with texts padded to the full length.
        length = self._model.config.text_config.max_position_embeddings
        tokens = self._tokenizer(
            list(texts),
            padding="max_length",
            truncation=True,
            max_length=length,
            return_tensors="pt",
        )
        return to_array(self._model.get_text_features(**tokens.to(self._device)).pooler_output)

    @cached_property
    def _tokenizer(self) -> Any:
        with loading(self._folder):
            return transformers.AutoTokenizer.from_pretrained(self._folder, **_ON_DISK_ONLY)

    @torch.inference_mode()
    def _run(self, pixels: Sequence[Pixels]) -> Any:
        batch = torch.from_numpy(np.stack(pixels)).to(self._device)
        forward = getattr(self._model, "get_image_features", self._model.forward)
        options = {}
        if "interpolate_pos_encoding" in inspect.signature(forward).parameters:
            options["interpolate_pos_encoding"] = True
        with torch.autocast(self._device.type, torch.bfloat16, self._precision == "bfloat16"):
            return forward(pixel_values=batch, **options)


def to_array(tensor: torch.Tensor) -> Vectors:
    return tensor.float().cpu().numpy()


@contextmanager
def loading(source: Path) -> Iterator[None]:
    """Silence the library's notes on weights that go unused, and word its errors."""
    log = transformers.utils.logging
    verbosity, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    except SurgscribeError:
        raise
    except Exception as error:  # Each file format and model has errors of its own.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise SurgscribeError(
            f"Cannot load the model in {source}: {reason}. Download or save it again."
        ) from error
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()
