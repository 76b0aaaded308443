"""Decide whether a model may run in a faster precision: only if it stays close to float32."""

import os
import platform
from collections.abc import Callable
from importlib.metadata import version

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from surgscribe.core.cache import fingerprint
from surgscribe.core.store import Store
from surgscribe.encoders.base import unit_length
from surgscribe.encoders.cache import Vectors

LEAST_COSINE = 0.9995
"""On the trial pictures. It leaves as much again to spare before the promised 0.999."""
ROUGH_COSINE = 0.98
"""On the busy picture alone, for features that only a head trained on them will read."""


def remembered_precision(model: str, device: str | None, choose: Callable[[], str]) -> str:
    """Choose once for each model and machine, so that a cached job need not load either."""
    machine = [platform.node(), device, os.environ.get("CUDA_VISIBLE_DEVICES"), version("torch")]
    key = fingerprint([model, machine])
    return Store("precisions").remember(key, lambda: choose().encode()).decode()


def least_cosine(first: Vectors, second: Vectors) -> float:
    return float((unit_length(first) * unit_length(second)).sum(axis=1).min())


def trial_pictures() -> list[Image.Image]:
    """The kinds that rounding harms most: a blank screen, a slide, a dark scene and a busy one."""
    size = (448, 448)
    slide = Image.new("RGB", size, "white")
    ImageDraw.Draw(slide).text((20, 100), "Theatre 4\nRecording", fill="black", font_size=40)
    busy = Image.new("RGB", size)
    random, draw = np.random.default_rng(0), ImageDraw.Draw(busy)
    for radius in np.geomspace(200, 4, 400).tolist():
        centre = random.uniform(0, size[0], 2).tolist()
        colour = random.uniform(0, 200) * np.array([1, 0.6, 0.55]) + random.uniform(0, 55, 3)
        draw.circle(centre, radius, fill=tuple(colour.astype(int).tolist()))
    dark = busy.filter(ImageFilter.GaussianBlur(4)).point(lambda value: value // 10)
    return [Image.new("RGB", size, "blue"), slide, dark, busy]
