"""COCO's JSON. An annotation needs a box, so each image has a list of `tags` for all else."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from surgscribe.core.outlines import area, filled
from surgscribe.core.scene import Outline
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.datasets.run_lengths import encode_runs
from surgscribe.datasets.scenes.exports.scene_tags import spans_of
from surgscribe.datasets.scenes.writers.images import Saved


def write(folder: Path, saved: Sequence[Saved], vocabulary: Vocabulary) -> None:
    categories = {name: number for number, name in enumerate(vocabulary.instruments, 1)}
    images, annotations = [], list[dict[str, Any]]()
    for number, frame in enumerate(saved, 1):
        tags = []
        for span in spans_of(frame.scene, frame.splits):
            if span.box is None:
                tags.append({"name": span.label, "attributes": span.attributes})
                continue
            left, top, right, bottom = frame.pixels(span.box)
            width, height = round(right - left, 6), round(bottom - top, 6)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": categories.setdefault(span.label, len(categories) + 1),
                    "bbox": [left, top, width, height],
                    **_segmentation(sum(span.pieces(), ()), frame, width * height),
                    "attributes": span.attributes,
                }
            )
        sides = dict(zip(("width", "height"), frame.size, strict=True))
        images.append({"id": number, "file_name": frame.name, **sides, "tags": tags})
    document = {
        "info": {},
        "licenses": [],
        "categories": [
            {"id": n, "name": name, "supercategory": ""} for name, n in categories.items()
        ],
        "images": images,
        "annotations": annotations,
    }
    (folder / "annotations").mkdir()
    (folder / "annotations/instances_default.json").write_text(json.dumps(document), "utf-8")


def _segmentation(outlines: Sequence[Outline], frame: Saved, box_area: float) -> dict[str, Any]:
    """A polygon can have no holes. Readers expect `iscrowd` of run lengths."""
    if len(outlines) > 1:
        pixels = filled(outlines, frame.size)
        runs = {"size": pixels.shape, "counts": encode_runs(pixels.T)}
        return {"area": int(pixels.sum()), "segmentation": runs, "iscrowd": 1}
    polygons = [np.array(frame.corners(outline)) for outline in outlines]
    return {
        "area": round(area(polygons[0]) if polygons else box_area, 2),
        "segmentation": [polygon.ravel().tolist() for polygon in polygons],
        "iscrowd": 0,
    }
