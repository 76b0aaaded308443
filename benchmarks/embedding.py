"""Embedding speed against the plain transformers loop, on CholecT50 frames with SigLIP."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

from surgscribe.encoders import embed_windows, load_encoder
from surgscribe.encoders.precision import least_cosine
from surgscribe.video.sources import ImageSequence

MODEL = "google/siglip-base-patch16-224"
FRAMES = 64


def plain_loop() -> Callable[[ImageSequence], np.ndarray]:
    processor = transformers.AutoImageProcessor.from_pretrained(MODEL, backend="pil")
    model = transformers.AutoModel.from_pretrained(MODEL).eval()

    @torch.no_grad()
    def embed(recording: ImageSequence) -> np.ndarray:
        rows = []
        for start in range(0, len(recording.paths), 16):
            images = [Image.open(path).convert("RGB") for path in recording.paths[start:][:16]]
            inputs = processor(images=images, return_tensors="pt")
            rows.append(model.get_image_features(**inputs).pooler_output)
        return torch.cat(rows).numpy()

    return embed


def copy_of(paths: list[Path], folder: Path) -> ImageSequence:
    folder.mkdir()
    for number, path in enumerate(paths):
        shutil.copy(path, folder / f"{number:06}.jpg")
    return ImageSequence.from_folder(folder)


def main() -> None:
    transformers.logging.set_verbosity_error()
    paths = sorted((Path(os.environ["SURGSCRIBE_TEST_DATA"]) / "cholect50").rglob("*.jpg"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SURGSCRIBE_CACHE"] = str(folder / "cache")
        clip = copy_of(paths[1 :: len(paths) // FRAMES][:FRAMES], folder / "clip")
        warm_up = copy_of(paths[:1], folder / "warm-up")
        exact, default = load_encoder(MODEL, precision="float32"), load_encoder(MODEL)

        def ours(encoder, length=1):
            return lambda clip: embed_windows(encoder, clip, clip.times, [length])[length]

        runs = [
            ("plain transformers loop", plain_loop(), "plain", True),
            ("surgscribe, float32", ours(exact), "exact", True),
            (f"surgscribe, default ({default.precision})", ours(default), "single", True),
            ("the same, 16-frame windows", ours(default, 16), "windows", False),
            ("a second task, 32-frame windows", ours(default, 32), "windows", False),
        ]
        print(f"| {FRAMES} frames | frames/s | x plain | CPU s/frame | encoded | least cosine |")
        print("|---|---|---|---|---|---|")
        results = []
        for label, embed, cache, comparable in runs:
            os.environ["SURGSCRIBE_CACHE"] = str(folder / cache)
            embed(warm_up)
            before = exact.encoded + default.encoded
            start, cpu = time.perf_counter(), time.process_time()
            vectors = embed(clip)
            took, cpu = time.perf_counter() - start, time.process_time() - cpu
            results.append((took, vectors))
            encoded = FRAMES if cache == "plain" else exact.encoded + default.encoded - before
            cosine = f"{least_cosine(vectors, results[0][1]):.5f}" if comparable else ""
            print(
                f"| {label} | {FRAMES / took:.2f} | {results[0][0] / took:.2f} "
                f"| {cpu / FRAMES:.3f} | {encoded} | {cosine} |",
                flush=True,
            )
        os.environ["SURGSCRIBE_CACHE"] = str(folder / "cache")
        print()
        for state in ("empty", "full"):
            command = [sys.executable, "-m", "surgscribe", "embed", folder / "clip"]
            start = time.perf_counter()
            subprocess.run([*command, "--encoder", MODEL], check=True, stdout=subprocess.DEVNULL)
            print(f"`surgscribe embed`, {state} cache: {time.perf_counter() - start:.1f} s.")


if __name__ == "__main__":
    main()
