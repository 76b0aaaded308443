"""Features from the files that a data set's authors released."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from surgscribe.captioning.graphs.graph import Features
from surgscribe.captioning.graphs.layout import pair_geometry
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Scene

MAX_WIDTH = 16384


def released_features(scenes: Sequence[Scene], folder: str) -> list[tuple[Features, Features]]:
    features = [read_features(scene, folder) for scene in scenes]
    widths = [(nodes.shape[1], edges.shape[1]) for nodes, edges in features]
    for scene, width in zip(scenes, widths, strict=True):
        if width != widths[0]:
            raise SurgscribeError(
                f"{scene.features} has nodes and edges of widths {width}, but {scenes[0].features} "
                f"has {widths[0]}. Use the features of one extractor throughout."
            )
    return features


def read_features(scene: Scene, folder: str) -> tuple[Features, Features]:
    path, count = scene.features, 1 + len(scene.instruments)
    if path is None:
        sequence, _, frame = scene.id.rpartition("/")
        raise SurgscribeError(
            f"Scene {scene.id} has no feature file, such as {sequence}/{folder}/{frame}"
            "_node_features.npy. Restore it, or use a model with --inputs layout."
        )
    if path.suffix.lower() in (".hdf5", ".h5"):
        # This release has no image features for edges, and its `edge_labels` give the action away.
        return _read_hdf5(path, count), pair_geometry(scene)
    edge_name, found = re.subn("node(?=_features)", "edge", path.name, flags=re.IGNORECASE)
    if not found:
        raise SurgscribeError(f"{path} must be HDF5, or be named NAME_node_features.npy.")
    edge_path = path.with_name(edge_name)
    nodes, pairs = _read_npy(path, (count,)), _read_npy(edge_path, (count, count))
    if (
        pairs[1:, 1:].any()
        or pairs[0, 0].any()
        or not np.allclose(pairs[0], pairs[:, 0], atol=1e-4)
    ):
        raise SurgscribeError(
            f"{edge_path} must be zero except at [0, j] and [j, 0], which must be equal. "
            "Extract the edges between the tissue and each active instrument only."
        )
    return nodes, pairs[0].copy()


def _read_npy(path: Path, leading: tuple[int, ...]) -> Features:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy documents no narrower set for a damaged header.
        raise _unreadable(path, error) from error
    _check_shape(path, array.shape, array.dtype.kind, leading)
    return _finite(path, array)


def _read_hdf5(path: Path, count: int) -> Features:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            # Links and virtual data sets could read any other file on the machine.
            is_own = isinstance(file.get("node_features", getlink=True), h5py.HardLink)
            array = file["node_features"] if is_own else None
            if not isinstance(array, h5py.Dataset) or array.external or array.is_virtual:
                raise SurgscribeError(f"{path} holds no 'node_features'. Download it again.")
            _check_shape(path, array.shape or (), array.dtype.kind, (count,))
            return _finite(path, array[()])
    except (OSError, KeyError, RuntimeError, TypeError) as error:
        raise _unreadable(path, error) from error


def _check_shape(path: Path, shape: tuple[int, ...], kind: str, leading: tuple[int, ...]) -> None:
    if shape[:-1] != leading or not 0 < shape[-1] <= MAX_WIDTH or kind not in "fiu":
        raise SurgscribeError(
            f"{path} has shape {shape}, but its scene has {leading[0]} nodes and needs numbers of "
            f"shape ({', '.join(map(str, leading))}, width). Extract it again from this annotation."
        )


def _finite(path: Path, array: ArrayLike) -> Features:
    with np.errstate(over="ignore"):
        features = np.array(array, dtype=np.float32)
    if not np.isfinite(features).all():
        raise SurgscribeError(f"{path} holds NaN or infinite values. Extract it again.")
    return features


def _unreadable(path: Path, error: Exception) -> SurgscribeError:
    cause = getattr(error, "strerror", None) or error
    return SurgscribeError(f"Cannot read the features in {path}: {cause}. Restore the file.")
