"""Run a model of transformers."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import groupby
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
from surgscribe.encoders.hub import first_line
from surgscribe.encoders.int8 import convert_to_int8, convertible_layers
from surgscribe.encoders.kernels import Kernels, adapt_to_low_precision, runs_fast
from surgscribe.encoders.precision import LEAST_COSINE, ROUGH_COSINE, least_cosine, trial_pictures
from surgscribe.encoders.tower import ImageTower

logger = logging.getLogger(__name__)

_ON_DISK_ONLY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


class Network:
    def __init__(self, folder: Path, device: str | None, precision: str) -> None:
        self._folder = folder
        self._device = choose_device(device or ("cpu" if precision.endswith("int8") else None))
        with loading(folder):
            # Pillow's resizing, whether or not torchvision is installed, so that results agree.
            self._processor = AutoImageProcessor.from_pretrained(
                folder, backend="pil", **_ON_DISK_ONLY
            )
            model, report = transformers.AutoModel.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True, **_ON_DISK_ONLY
            )
        missing = sorted(report["missing_keys"])
        # A ViT classifier reads its first token, and has no weights for the pooling layer.
        if not all(name.startswith("pooler.") for name in missing):
            raise SurgscribeError(
                f"{folder} lacks the weights {name_some(missing, 3)}. Download or save it again."
            )
        self.tower = ImageTower(model, has_pooler=not missing).eval().to(self._device)
        self._lower_to(precision)

    @classmethod
    def fastest(cls, folder: Path, device: str | None, rough: bool = False) -> "Network":
        """In this hardware's fastest precision if that stays close to float32, else in float32."""
        network = cls(folder, device, "float32")
        if runs_fast("bfloat16", network._device):
            candidate = "bfloat16"
        elif network._takes_int8():
            candidate = "int8" if rough else "half-int8"
        else:
            return network
        pixels = [network.prepare([picture]) for picture in trial_pictures()[-1 if rough else 0 :]]
        exact = network.encode(pixels)
        # Some models read their layers' weights directly, or use what the precision lacks.
        with suppress(AttributeError, RuntimeError):
            network._lower_to(candidate)
            if least_cosine(network.encode(pixels), exact) >= (
                ROUGH_COSINE if rough else LEAST_COSINE
            ):
                return network
        logger.info("Using float32, as this model is not faithful enough in %s.", candidate)
        return cls(folder, device, "float32")

    def prepare(self, images: Sequence[Image.Image], whole: bool = False) -> Pixels:
        # SigLIP 2's flexible processor never crops, and has to resize to fit its patches.
        as_it_is = whole and not hasattr(self._processor, "max_num_patches")
        options = {"do_resize": False, "do_center_crop": False} if as_it_is else {}
        return self._processor(images=list(images), return_tensors="np", **options).data

    def encode(self, pixels: Sequence[Pixels]) -> Vectors:
        with self._kernels.running():
            rows = [self.tower.pooled(**batch) for batch in self._batches(pixels)]
        return to_array(torch.cat(rows))

    def encode_patches(self, pixels: Pixels, midway: bool, rough: bool = False) -> Patches:
        with self._kernels.running(rough):
            parts = [self.tower(**batch, midway=midway) for batch in self._batches([pixels])]
        return Patches(*(to_array(torch.cat(part)) for part in zip(*parts, strict=True)))

    @torch.inference_mode()
    def encode_texts(self, texts: Sequence[str]) -> Vectors:
        # SigLIP reads its last position, and was trained with texts padded to the full length.
        positions = self.tower.model.config.text_config.max_position_embeddings
        tokens = self._tokenizer(
            list(texts),
            padding="max_length",
            truncation=True,
            max_length=min(positions, self._tokenizer.model_max_length),
            return_tensors="pt",
        )
        return to_array(self.tower.model.get_text_features(**tokens.to(self._device)).pooler_output)

    @cached_property
    def _tokenizer(self) -> Any:
        with loading(self._folder):
            return transformers.AutoTokenizer.from_pretrained(self._folder, **_ON_DISK_ONLY)

    def _lower_to(self, precision: str) -> None:
        self.precision = precision
        self._kernels = Kernels(self._device, precision, self.tower.model)
        if precision.endswith("int8"):
            if not self._takes_int8():
                raise SurgscribeError(
                    "int8 needs a transformer on an x86 processor with AVX2. Use --precision auto."
                )
            convert_to_int8(self.tower.vision_model, later_half=precision == "half-int8")
        if precision != "float32":
            adapt_to_low_precision(self.tower.vision_model, precision)

    def _takes_int8(self) -> bool:
        return runs_fast("int8", self._device) and bool(convertible_layers(self.tower.vision_model))

    def _batches(self, pixels: Sequence[Pixels]) -> Iterator[dict[str, torch.Tensor]]:
        for _, group in groupby(pixels, key=lambda inputs: inputs["pixel_values"].shape[1:]):
            parts = list(group)
            inputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            count = len(inputs["pixel_values"])
            # A processor is fastest while the activations fit in its cache.
            most = 2 * torch.get_num_threads() if self._device.type == "cpu" else count
            for start in range(0, count, most):
                yield {
                    name: torch.from_numpy(values[start : start + most]).to(self._device)
                    for name, values in inputs.items()
                }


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
    except Exception as error:  # Each file format and model has errors of its own.
        raise SurgscribeError(
            f"Cannot load the model in {source}: {first_line(error)}. Download or save it again."
        ) from error
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()
