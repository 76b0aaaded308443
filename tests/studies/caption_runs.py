"""A small annotated data set, and runs on it as `caption` writes them."""

import json

RIGHT = ["hook cutting duct", "grasper holding liver"]
VOCABULARY = """
[instruments]
hook = ["hook"]
grasper = ["grasper"]
clipper = ["clipper"]
[actions]
cut = ["cutting"]
hold = ["holding"]
[targets]
duct = ["duct"]
liver = ["liver"]
"""
METRICS = ["--metrics", "bleu,rouge_l,cider_d,factual"]


def write_lines(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
    return path


def write_data(folder, test_videos=2):
    """Video v0 is for training. Each video has four captioned frames, and a fifth without."""
    scenes = [
        {
            "id": f"v{video}/{frame}",
            "split": "test" if video else "train",
            "instruments": [{"name": "hook"}, {"name": "grasper"}],
            "caption": RIGHT[frame % 2] if frame < 4 else None,
        }
        for video in range(test_videos + 1)
        for frame in range(5)
    ]
    write_lines(folder / "scenes.jsonl", scenes)
    (folder / "vocabulary.toml").write_text(VOCABULARY)
    return folder


def write_run(path, videos=(1, 2), wrong=0, **run):
    """The first `wrong` frames of each video name an instrument that is not there."""
    lines = [
        {
            "id": f"v{video}/{frame}",
            "caption": "clipper cutting duct" if frame < wrong else RIGHT[frame % 2],
            **({"held_out": video > 0, "run": run} if run else {}),
        }
        for video in videos
        for frame in range(5)
    ]
    return write_lines(path, reversed(lines))
