"""The drawn videos under each kind of label, as people would hand them over."""

import shutil
from contextlib import contextmanager

import pytest

from surgscribe import train
from surgscribe.video.scene_pictures import read_pictures
from tests.scenes import write_lines


def scenes_of(film, *cases):
    return [scene for scene in film.data if int(scene.sequence[-1]) in cases]


def write_scenes(folder, scenes, parts=("box", "action", "target"), names=(), images=False, **more):
    """A scenes.jsonl with these parts of each instrument. `names` renames classes and sequences,
    and leaves out an instrument that it calls None."""
    names, records = dict(names), []
    folder.mkdir(parents=True)
    for scene, picture in zip(scenes, _pictures(folder, scenes, names, images), strict=True):
        tools = [
            {"name": name, **{part: getattr(tool, part) for part in parts}}
            for tool in scene.instruments
            if (name := names.get(tool.name, tool.name))
        ]
        id = f"{names.get(scene.sequence, scene.sequence)}/{scene.time:04.0f}"
        records.append({"id": id, "time": scene.time, "instruments": tools, **picture, **more})
    write_lines(folder / "scenes.jsonl", records)
    return folder


def write_table(folder, scenes, column, spell=str):
    """Intervals of `phase` or `triplet`, beside their videos."""
    folder.mkdir(parents=True)
    rows = [f"video,start,end,{column}"]
    for scene in scenes:
        shutil.copy(scene.video, folder)
        facts = (",".join(tool.triplet) for tool in scene.instruments if tool.action)
        for cell in [scene.phase] if column == "phase" else facts:
            rows.append(f'{scene.video.name},{scene.time:g},{scene.time + 1:g},"{spell(cell)}"')
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


@contextmanager
def briefly(steps=50):
    """A detector then trains in a second, and less well."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("surgscribe.perception.patch_network._LEAST_STEPS", steps)
        yield


def train_briefly(data, out=None, steps=50, **options):
    with briefly(steps):
        return train(data, out, **{"encoder": "colours", "measure": False} | options)


def _pictures(folder, scenes, names, images):
    sequences = [names.get(scene.sequence, scene.sequence) for scene in scenes]
    if not images:
        for video, name in {s.video: n for s, n in zip(scenes, sequences, strict=True)}.items():
            shutil.copy(video, folder / f"{name}.mp4")
        return [{"video": f"{name}.mp4"} for name in sequences]
    files = [f"{name}/{s.time:06.0f}.jpg" for s, name in zip(scenes, sequences, strict=True)]
    for at, image in read_pictures(scenes, lambda _, image: image):
        (folder / files[at]).parent.mkdir(exist_ok=True)
        image.save(folder / files[at], quality=95)
    return [{"image": file} for file in files]
