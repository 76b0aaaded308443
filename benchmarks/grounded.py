"""The grounded captioner's training time, and how it scales with the size of its memory.

SURGSCRIBE_TEST_DATA=... OMP_NUM_THREADS=1 python -m benchmarks.grounded
"""

import os
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import surgscribe
from surgscribe.core.table import Table


def copies(data, count):
    """A synthetic memory: the training scenes again and again, as new videos."""
    scenes = data.select("train")
    many = tuple(
        replace(scene, id=f"{lap}-{scene.id}", sequence=f"{lap}-{scene.sequence}")
        for lap in range(count // len(scenes) + 1)
        for scene in scenes
    )
    return replace(data, scenes=many[: count - len(scenes)])


def main():
    data = surgscribe.read_scenes(Path(os.environ["SURGSCRIBE_TEST_DATA"]) / "endovis18")
    start = time.process_time()
    model = surgscribe.train(data, model="grounded")
    note = f"Training on EndoVis-18 took {time.process_time() - start:.1f} s."
    rows = []
    for count in (10_000, 100_000):
        scenes, start = copies(data, count), time.process_time()
        larger = model.remember(scenes, "all")
        remembered = time.process_time()
        larger.caption(data)
        captioned = time.process_time()
        tracemalloc.start()
        larger.caption(data)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        rows.append([count, remembered - start, captioned - remembered, peak])
    columns = ["Scenes in memory", "Remember (s)", "Caption 392 (s)", "Peak while captioning (MB)"]
    print(
        Table("A growing memory, in processor time", columns, rows, [note], digits=2).to_markdown()
    )


if __name__ == "__main__":
    main()
