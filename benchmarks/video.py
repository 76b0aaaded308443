"""Sampling speed against an OpenCV read loop, and peak memory against a video's length.

The video is synthetic: the real frames of `SURGSCRIBE_TEST_DATA`, enlarged to 1080p and panned,
with sensor noise. It is H.264 at 25 frames a second with a keyframe every 2 s. Memory is
measured on a still picture, so that an hour of it is small and quick to decode.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from surgscribe.video.decoding import Video

RATE, SEED_SECONDS, TIMED_SECONDS = 25, 4, 60
SAMPLE_AND_REPORT_MEMORY = """
import re, sys
from pathlib import Path
from surgscribe.video.decoding import Video

for frame in Video(Path(sys.argv[1])).sample(1):
    pass
print(re.search(r"VmHWM:\\s+(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def encode_seed(path: Path, b_frames: int, moving: bool = True) -> Path:
    data = Path(os.environ["SURGSCRIBE_TEST_DATA"])
    still = Image.open(min((data / "cholect50").rglob("*.jpg"))).resize((2400, 1350))
    scene = np.asarray(still)
    noise = np.random.default_rng(0).integers(0, 6, (1180, 1920, 1), np.uint8)
    settings = f"keyint=50:min-keyint=50:scenecut=0:b-adapt=0:bframes={b_frames}"
    with av.open(path, "w") as container:
        options = {"preset": "veryfast", "x264-params": settings}
        stream = container.add_stream("libx264", RATE, options=options)
        stream.cctx.width, stream.cctx.height = 1920, 1080
        stream.cctx.bit_rate = 6_000_000 if moving else 200_000
        for number in range(SEED_SECONDS * RATE):
            n = number * moving
            view = scene[2 * n : 2 * n + 1080, 4 * n : 4 * n + 1920]
            grainy = np.minimum(view, 250) + noise[n * 37 % 100 :][:1080]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(grainy)))
        container.mux(stream.encode())
    return path


def repeat(seed: Path, seconds: int) -> Path:
    """Loop the seed's packets, which gives a long file without encoding it."""
    path = seed.with_stem(f"{seed.stem}-{seconds}")
    with av.open(path, "w") as output:
        stream = None
        for start in range(0, seconds, SEED_SECONDS):
            with av.open(seed) as source:
                stream = stream or output.add_stream_from_template(source.streams.video[0])
                for packet in source.demux(video=0):
                    if packet.size:
                        shift = int(Fraction(start) / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        output.mux(packet)
    return path


def with_opencv(path: Path) -> int:
    import cv2

    capture, count = cv2.VideoCapture(str(path)), 0
    while (result := capture.read())[0]:
        if count % RATE == 0:
            cv2.cvtColor(result[1], cv2.COLOR_BGR2RGB)
        count += 1
    return count


def with_opencv_grab(path: Path) -> int:
    import cv2

    capture, count = cv2.VideoCapture(str(path)), 0
    while capture.grab():
        if count % RATE == 0:
            cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)
        count += 1
    return count


def with_surgscribe(path: Path) -> int:
    return sum(1 for _ in Video(path).sample(1))


def same_as_full_decode(path: Path) -> bool:
    with av.open(path) as container:
        frames = (frame for n, frame in enumerate(container.decode(video=0)) if n % RATE == 0)
        full = [hashlib.sha256(frame.to_image().tobytes()).digest() for frame in frames]
    return full == [hashlib.sha256(f.image.tobytes()).digest() for f in Video(path).sample(1)]


def peak_mebibytes(path: Path) -> float:
    command = [sys.executable, "-c", SAMPLE_AND_REPORT_MEMORY, path]
    return int(subprocess.check_output(command)) / 1024


def main() -> None:
    print("| 1080p25 H.264 at 1 frame/s | reader | x real time | CPU s | x OpenCV read |")
    print("|---|---|---|---|---|")
    readers = {
        "OpenCV read": with_opencv,
        "OpenCV grab": with_opencv_grab,
        "surgscribe": with_surgscribe,
    }
    with tempfile.TemporaryDirectory() as folder:
        same = True
        for b_frames in (0, 3):
            seed = encode_seed(Path(folder) / f"b{b_frames}.mp4", b_frames)
            path, took = repeat(seed, TIMED_SECONDS), []
            for name, read in readers.items():
                start, cpu = time.perf_counter(), time.process_time()
                read(path)
                took.append(time.perf_counter() - start)
                print(
                    f"| {b_frames} B-frames | {name} | {TIMED_SECONDS / took[-1]:.1f} "
                    f"| {time.process_time() - cpu:.1f} | {took[0] / took[-1]:.2f} |"
                )
            same &= same_as_full_decode(repeat(seed, 3 * SEED_SECONDS))
        print(f"\nSame pixels as a full decode: {same}.", flush=True)
        still = encode_seed(Path(folder) / "still.mp4", 3, moving=False)
        short, long = (peak_mebibytes(repeat(still, 60 * minutes)) for minutes in (6, 60))
        print(f"Peak memory: {short:.0f} MiB for 6 minutes, {long:.0f} MiB for an hour", end=" ")
        print(f"({long / short - 1:+.1%}).")


if __name__ == "__main__":
    main()
