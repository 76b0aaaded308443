"""Run a model of transformers."""

import inspect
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
from surgscribe.core.streams import batches
from surgscribe.encoders.base import Patches, Pixels
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.hardware import choose_device, has_fast_bfloat16, has_onednn
from surgscribe.encoders.hub import first_line
from surgscribe.encoders.int8 import convert_to_int8, convertible_layers
from surgscribe.encoders.kernels import Kernels, adapt_to_low_precision
from surgscribe.encoders.precision import LEAST_COSINE, ROUGH_COSINE, least_cosine, trial_pictures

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
        self._lacks_pooler = bool(missing)
        if not all(name.startswith("pooler.") for name in missing):
            raise SurgscribeError(
                f"{folder} lacks the weights {name_some(missing, 3)}. Download or save it again."
            )
        self._model = model.eval().to(self._device)
        self._tower = getattr(model, "vision_model", model)
        self._lower_to(precision)

    @classmethod
    def fastest(cls, folder: Path, device: str | None, rough: bool = False) -> "Network":
        """In this hardware's fastest precision if that stays close to float32, else in float32."""
        network = cls(folder, device, "float32")
        if has_fast_bfloat16(network._device):
            candidate = "bfloat16"
        elif has_onednn(network._device) and convertible_layers(network._tower):
            candidate = "int8" if rough else "half-int8"
        else:
            return network
        pixels = [network.prepare(picture) for picture in trial_pictures()[-1 if rough else 0 :]]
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

    def prepare(self, image: Image.Image, whole: bool = False) -> Pixels:
        # SigLIP 2's flexible processor never crops, and has to resize to fit its patches.
        as_it_is = whole and not hasattr(self._processor, "max_num_patches")
        options = {"do_resize": False, "do_center_crop": False} if as_it_is else {}
        return self._processor(images=[image], return_tensors="np", **options).data

    def encode(self, pixels: Sequence[Pixels]) -> Vectors:
        return np.concatenate([self._pooled(output) for output in self._run(pixels)])

    def encode_patches(self, pixels: Sequence[Pixels], midway: bool) -> Patches:
        shape = pixels[0]["pixel_values"].shape
        pooled, grids = [], []
        for output in self._run(pixels, every_layer=midway):
            pooled.append(self._pooled(output))
            grid = self._grid(output.last_hidden_state, shape).float()
            if midway:
                layers = output.hidden_states
                early = self._grid(layers[round((len(layers) - 1) * 2 / 3)], shape).float()
                grid = _side_by_side(early, grid)
            grids.append(to_array(grid))
        return Patches(np.concatenate(pooled), np.concatenate(grids))

    @torch.inference_mode()
    def encode_texts(self, texts: Sequence[str]) -> Vectors:
        # SigLIP reads its last position, and was trained with texts padded to the full length.
        positions = self._model.config.text_config.max_position_embeddings
        tokens = self._tokenizer(
            list(texts),
            padding="max_length",
            truncation=True,
            max_length=min(positions, self._tokenizer.model_max_length),
            return_tensors="pt",
        )
        return to_array(self._model.get_text_features(**tokens.to(self._device)).pooler_output)

    @cached_property
    def _tokenizer(self) -> Any:
        with loading(self._folder):
            return transformers.AutoTokenizer.from_pretrained(self._folder, **_ON_DISK_ONLY)

    def _lower_to(self, precision: str) -> None:
        self.precision, self._kernels = precision, Kernels(self._device, precision)
        if precision.endswith("int8"):
            if not (has_onednn(self._device) and convertible_layers(self._tower)):
                raise SurgscribeError(
                    "int8 needs a transformer on an x86 processor with AVX2. Use --precision auto."
                )
            convert_to_int8(self._tower, later_half=precision == "half-int8")
        if precision != "float32":
            adapt_to_low_precision(self._tower, precision)

    def _run(self, pixels: Sequence[Pixels], every_layer: bool = False) -> Iterator[Any]:
        forward = getattr(self._model, "get_image_features", self._model.forward)
        resizable = "interpolate_pos_encoding" in inspect.signature(forward).parameters
        options = {"interpolate_pos_encoding": True} if resizable else {}
        options |= {"output_hidden_states": True} if every_layer else {}
        # A processor is fastest while the activations fit in its cache.
        most = 2 * torch.get_num_threads() if self._device.type == "cpu" else len(pixels)
        for _, same_size in groupby(pixels, key=lambda inputs: inputs["pixel_values"].shape):
            for batch in batches(same_size, most):
                inputs = {
                    name: torch.from_numpy(np.concatenate([one[name] for one in batch]))
                    for name in batch[0]
                }
                with self._kernels.running():
                    output = forward(
                        **transformers.BatchFeature(inputs).to(self._device), **options
                    )
                yield output

    def _pooled(self, output: Any) -> Vectors:
        if self._lacks_pooler or getattr(output, "pooler_output", None) is None:
            return to_array(output.last_hidden_state[:, 0].flatten(1))
        return to_array(output.pooler_output.flatten(1))

    def _grid(self, states: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
        if states.ndim == 4:
            return states.permute(0, 2, 3, 1)
        if len(shape) == 4:
            rows, columns = (side // self._tower.config.patch_size for side in shape[2:])
            if states.shape[1] >= rows * columns:  # Class and register tokens come first.
                return states[:, -rows * columns :].reshape(len(states), rows, columns, -1)
        raise SurgscribeError(f"{self._folder} has no grid of patches. Try facebook/dinov2-small.")


def _side_by_side(early: torch.Tensor, late: torch.Tensor) -> torch.Tensor:
    """Two layers' features on the earlier one's grid, which in a convolutional model is finer."""
    late = torch.nn.functional.interpolate(late.permute(0, 3, 1, 2), early.shape[1:3])
    both = (early, late.permute(0, 2, 3, 1))
    return torch.cat([torch.nn.functional.layer_norm(part, part.shape[-1:]) for part in both], -1)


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
