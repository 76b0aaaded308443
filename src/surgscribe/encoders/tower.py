"""A transformers model as one module from pixels to features, frozen or in training."""

import inspect
from typing import Any

from torch import Tensor, cat, nn
from torch.nn import functional

from surgscribe.core.errors import SurgscribeError


class ImageTower(nn.Module):
    def __init__(self, model: Any, has_pooler: bool) -> None:
        super().__init__()
        self.model, self._has_pooler = model, has_pooler
        self._resizes = "interpolate_pos_encoding" in inspect.signature(self._features).parameters

    @property
    def vision_model(self) -> Any:
        return getattr(self.model, "vision_model", self.model)

    def forward(
        self, pixel_values: Tensor, midway: bool = True, **inputs: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Images by features, and images by rows by columns by features.

        `midway` adds the features from two thirds of the depth, which keep more of a patch's look.
        """
        output = self._run(pixel_values=pixel_values, output_hidden_states=midway, **inputs)
        grid = self._grid(output.last_hidden_state, pixel_values)
        if midway:
            layers = output.hidden_states
            grid = _joined(self._grid(layers[round((len(layers) - 1) * 2 / 3)], pixel_values), grid)
        return self._pooled(output), grid

    def pooled(self, **inputs: Tensor) -> Tensor:
        """Also for a model that has no grid."""
        return self._pooled(self._run(**inputs))

    @property
    def _features(self) -> Any:
        return getattr(self.model, "get_image_features", self.model.forward)

    def _run(self, **inputs: object) -> Any:
        return self._features(
            **inputs, **({"interpolate_pos_encoding": True} if self._resizes else {})
        )

    def _pooled(self, output: Any) -> Tensor:
        pooled = getattr(output, "pooler_output", None) if self._has_pooler else None
        features: Tensor = output.last_hidden_state[:, 0] if pooled is None else pooled
        return features.flatten(1)

    def _grid(self, states: Tensor, pixels: Tensor) -> Tensor:
        if states.ndim == 4:
            return states.permute(0, 2, 3, 1).float()
        if pixels.ndim == 4:
            rows, columns = (s // self.vision_model.config.patch_size for s in pixels.shape[2:])
            if states.shape[1] >= rows * columns:  # Class and register tokens come first.
                return states[:, -rows * columns :].reshape(len(states), rows, columns, -1).float()
        raise SurgscribeError(
            f"{self.model.name_or_path} has no grid of patches. Try facebook/dinov2-small."
        )


def _joined(early: Tensor, late: Tensor) -> Tensor:
    """Two layers' features on the earlier one's grid, which in a convolutional model is finer."""
    late = functional.interpolate(late.permute(0, 3, 1, 2), early.shape[1:3]).permute(0, 2, 3, 1)
    return cat([functional.layer_norm(part, part.shape[-1:]) for part in (early, late)], -1)
