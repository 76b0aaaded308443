"""Two workers against one and against no cluster, with one thread each, embedding CholecT50 frames.

Each run has an empty cache and loads the model. Workers have started and imported their libraries,
as on a standing cluster. An argument sets the frames in each recording.
"""

import logging
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from distributed import LocalCluster

from surgscribe.encoders.embedding import embed_recordings
from surgscribe.video.sources import ImageSequence

MODEL = "facebook/dinov2-small"
RECORDINGS = 8


def recordings_of(frames: int) -> list[ImageSequence]:
    paths = sorted((Path(os.environ["SURGSCRIBE_TEST_DATA"]) / "cholect50").rglob("*.jpg"))
    return [
        ImageSequence.from_times(f"part{n}", enumerate(paths[n * frames :][:frames]))
        for n in range(RECORDINGS)
    ]


def measure(
    recordings: list[ImageSequence], folder: Path, scheduler: str | None
) -> tuple[float, int, np.ndarray]:
    os.environ["SURGSCRIBE_CACHE"] = str(folder / "warm-up")
    precision = embed_recordings(MODEL, recordings_of(1)[:2], scheduler=scheduler).precision
    os.environ["SURGSCRIBE_CACHE"] = str(folder / "cache")
    start = time.perf_counter()
    report = embed_recordings(
        MODEL, recordings, out=folder / "out", precision=precision, scheduler=scheduler
    )
    took = time.perf_counter() - start
    rows = [np.load(folder / "out" / f"{one.name}.npz")["embeddings"] for one in recordings]
    return took, report.encoded, np.concatenate(rows)


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"  # PyTorch has not been imported yet.
    recordings = recordings_of(int(sys.argv[1]) if sys.argv[1:] else 32)
    with (
        tempfile.TemporaryDirectory() as name,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=0,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as cluster,
    ):
        folder, address = Path(name), cluster.scheduler_address
        two = measure(recordings, folder / "two", address)
        cluster.scale(1)
        while len(cluster.scheduler.workers) > 1:
            time.sleep(0.1)
        one = measure(recordings, folder / "one", address)
        local = measure(recordings, folder / "local", None)
    print(f"| `embed`, {MODEL} | seconds | frames/s | x one worker | largest difference |")
    print("|---|---|---|---|---|")
    runs = {"no cluster": local, "one worker": one, "two workers": two}
    for label, (took, encoded, rows) in runs.items():
        print(
            f"| {label}, {encoded} frames | {took:.1f} | {encoded / took:.1f} "
            f"| {one[0] / took:.2f} | {np.abs(rows - local[2]).max():.2g} |"
        )


if __name__ == "__main__":
    main()
