"""The plain way to do a command's job, each as a program: `peers.py FUNCTION PATH...`.

Each imports only what it needs, as its start is timed too.
"""

import sys
from pathlib import Path


def parse_lines(path):
    import json

    with path.open() as lines:
        print(len([json.loads(line) for line in lines]))


def write_frames(video):
    import cv2

    for number, image in enumerate(_each_second(video)):
        cv2.imwrite(f"{number:06}.jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 95])


def embed_colours(folder):
    import cv2
    import numpy as np
    from PIL import Image

    from surgscribe.encoders.colours import ColourEncoder

    encoder = ColourEncoder()
    for video in folder.glob("*.mp4"):
        images = (Image.fromarray(cv2.cvtColor(i, cv2.COLOR_BGR2RGB)) for i in _each_second(video))
        np.save(video.stem, [encoder.encode([encoder.prepare(image)])[0] for image in images])


def query_index(database):
    import sqlite3

    statement = (
        "SELECT segment FROM facts WHERE verb = 'clip' AND target = 'cystic_duct' "
        "GROUP BY segment ORDER BY max(grade) DESC LIMIT 20"
    )
    print(sqlite3.connect(database).execute(statement).fetchall())


def zero_shot(data):
    import numpy as np
    from sklearn.metrics import f1_score

    prompts = np.load(data / "embeddings/texts.npz")["embeddings"]
    prompts /= np.linalg.norm(prompts, axis=1, keepdims=True)
    videos = _windows(data, range(41, 81), 16)
    print(np.mean([f1_score(y, (x @ prompts.T).argmax(1), average="macro") for x, y in videos]))


def probe(data):
    """The same candidates, in three folds by video."""
    import numpy as np
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import f1_score
    from sklearn.model_selection import GridSearchCV, GroupKFold
    from sklearn.preprocessing import StandardScaler

    features, labels = zip(*_windows(data, range(1, 41), 32), strict=True)
    groups = np.repeat(range(len(labels)), list(map(len, labels)))
    scaler = StandardScaler()
    grid = {"C": np.logspace(-4, 0, 5), "class_weight": [None, "balanced"]}
    model = GridSearchCV(LogisticRegression(), grid, scoring="f1_macro", cv=GroupKFold(3))
    model.fit(scaler.fit_transform(np.concatenate(features)), np.concatenate(labels), groups=groups)
    tested = ((model.predict(scaler.transform(x)), y) for x, y in _windows(data, range(41, 81), 32))
    print(np.mean([f1_score(true, said, average="macro") for said, true in tested]))


def _each_second(video):
    import cv2

    capture, count = cv2.VideoCapture(str(video)), 0
    rate = round(capture.get(cv2.CAP_PROP_FPS))
    while (result := capture.read())[0]:
        if count % rate == 0:
            yield result[1]
        count += 1


def _windows(data, numbers, length):
    """The mean unit vector around each second of each video, and that second's class."""
    import numpy as np
    from scipy.ndimage import uniform_filter1d

    phases = (data / "prompts.txt").read_text().split()
    for name in (f"video{number:02}" for number in numbers):
        if (path := data / "phase_annotations" / f"{name}-phase.txt").exists():
            lines = path.read_text().splitlines()[1::25]
            rows = np.load(data / "embeddings" / f"{name}.npz")["embeddings"]
            rows /= np.linalg.norm(rows, axis=1, keepdims=True)
            classes = [phases.index(line.split()[1]) for line in lines]
            yield uniform_filter1d(rows, length, axis=0, mode="nearest"), classes


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(Path, sys.argv[2:]))
