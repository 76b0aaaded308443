"""What annotation tools export: CVAT, COCO, Pascal VOC and YOLO, beside their videos or images."""

from pathlib import Path

from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet

# The other formats are tried first, and their users should not wait for these imports.


def recognises(path: Path) -> bool:
    from surgscribe.datasets.scenes.exports.files import holds_exports

    return holds_exports(_data_set(path))


def read(path: Path, options: ReadOptions) -> SceneSet:
    from surgscribe.datasets.scenes.exports.assembly import read_exports

    return read_exports(_data_set(path), options)


def _data_set(path: Path) -> Path:
    """Ultralytics' users name a data set by its data.yaml."""
    return path.parent if path.is_file() and path.suffix.lower() in (".yaml", ".yml") else path
