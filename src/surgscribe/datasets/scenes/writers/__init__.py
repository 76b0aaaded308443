"""Write scenes in the formats that other tools take, and that `read_scenes` reads back."""

from collections.abc import Callable, Sequence
from pathlib import Path

from surgscribe.core.vocabulary import Vocabulary
from surgscribe.datasets.scenes.writers import coco, cvat, json_lines
from surgscribe.datasets.scenes.writers.images import Saved

WRITERS: dict[str, Callable[[Path, Sequence[Saved], Vocabulary], None]] = {
    "cvat": cvat.write,
    "coco": coco.write,
    "scenes": json_lines.write,
}
