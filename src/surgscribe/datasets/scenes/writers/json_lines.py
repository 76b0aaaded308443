"""`scenes.jsonl`."""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from surgscribe.core.scene import Instrument, Region, Tissue
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.datasets.scenes.json_lines import SCENES_FILE
from surgscribe.datasets.scenes.own_labels import typed_caption, unlabelled_parts
from surgscribe.datasets.scenes.writers.images import IMAGES, Saved


def write(folder: Path, saved: Sequence[Saved], vocabulary: Vocabulary) -> None:
    is_one_each = all(len(frame.splits) == 1 for frame in saved)
    with (folder / SCENES_FILE).open("w", encoding="utf-8", newline="") as lines:
        for scene, splits, name, _ in saved:
            is_listed = scene.instruments or scene.labelled.instruments
            record = {
                "id": scene.id,
                "sequence": scene.sequence,
                "time": scene.time,
                "split": splits[0] if is_one_each else splits,
                "image": f"{IMAGES}/{name}" if scene.has_picture else None,
                "features": scene.features and _copy_features(scene.features, folder, name),
                "tissue": None
                if scene.tissue == Tissue()
                else {"name": scene.tissue.name, "box": scene.tissue.box},
                "instruments": list(map(_instrument, scene.instruments)) if is_listed else None,
                "anatomy": list(map(_region, scene.regions())) or None,
                "anatomy_classes": sorted(scene.labelled.anatomy) or None,
                "phase": scene.phase,
                "caption": typed_caption(scene),
                "unlabelled": unlabelled_parts(scene),
                "origin": None if scene.origin == "person" else scene.origin,
            }
            lines.write(json.dumps(_stated(record)) + "\n")


def _instrument(tool: Instrument) -> dict[str, Any]:
    more = {"confidence": None if tool.confidence == 1 else tool.confidence, "track": tool.track}
    return _stated(tool.labels() | {"active": (tool.active and not tool.action) or None} | more)


def _region(region: Region) -> dict[str, Any]:
    shape = {"outlines": region.outlines} if region.outlines else {"box": region.box}
    confidence = None if region.confidence == 1 else region.confidence
    return _stated({"name": region.name, **shape, "confidence": confidence})


def _stated(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if value is not None}


def _copy_features(file: Path, folder: Path, name: str) -> str:
    """A file of nodes has its edges beside it."""
    (own := folder / "features" / Path(name).stem).mkdir(parents=True)
    edges = re.sub("node(?=_features)", "edge", file.name, flags=re.IGNORECASE)
    for source in {file, file.with_name(edges)}:
        shutil.copyfile(source, own / source.name)
    return (own / file.name).relative_to(folder).as_posix()
