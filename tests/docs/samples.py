"""Miniature data, under the names that the manual's examples use."""

import json
import shutil
import zipfile

import numpy as np

from surgscribe import describe, read_scenes, train
from surgscribe.datasets.synthetic_film import SIZE
from surgscribe.video.decoding import Video
from tests.datasets.exports import write_cvat_video
from tests.datasets.labels import miniatures
from tests.encoders.tiny import save_model
from tests.films import write_operation
from tests.scenes import procedure, xml_set


def labelled(path, film):
    """Four videos, each beside a CVAT export as it is downloaded."""
    path.mkdir()
    for number, sequence in enumerate(film.data.sequences, start=1):
        scenes, video = film.data.select(sequence), f"case{number}.mp4"
        tracks = [
            _track(scene, tool, len(scenes)) for scene in scenes for tool in scene.instruments
        ]
        shutil.copy(film.footage / f"{sequence}.mp4", path / video)
        export = path / "annotations.xml"
        write_cvat_video(export, tracks, len(scenes), video=video, size=SIZE)
        with zipfile.ZipFile(path / f"case{number}.zip", "w") as archive:
            archive.write(export, export.name)
        export.unlink()


def _track(scene, tool, frames):
    stated = {"action": tool.action or "idle", "target": tool.target or "", "phase": scene.phase}
    frame = round(scene.time)
    ending = {frame + 1: None} if frame + 1 < frames else {}
    return tool.name, {frame: (np.multiply(tool.box, SIZE * 2), stated)} | ending


def phases(path, film):
    path.mkdir()
    for number in (5, 6):
        write_operation(path / f"case{number}.mp4", seconds=30, seed=number)


def filmed(path, film):
    shutil.copytree(film.footage, path)


def picture(path, film):
    ((_, image),) = Video(film.video).frames_at([10])
    image.save(path)


def plan(path, _):
    """A study has no option for the encoder."""
    path.write_text('title = "Pixels"\nencoder = "colours"\nmethods.grounded = {}\n')


def recordings(path, film):
    path.mkdir(parents=True)
    shutil.copy(film.video, path / "case7.mp4")


def video(path, film):
    shutil.copy(film.video, path)


def model(path, film):
    shutil.copytree(film.model, path)


def library(path, film):
    recordings(path.with_name("recordings"), film)
    describe(film.model, path.with_name("recordings"), path)


def labelled_library(path, film):
    describe(film.model, film.footage / "synthetic_4.mp4", path)


def yolo(path, film):
    """As Ultralytics writes it for case7.mp4, which has two frames a second."""
    classes = list(film.data.vocabulary.instruments)
    miniatures.write(path / "classes.txt", "\n".join(classes))
    for second, (_, tools) in film.script.items():
        boxes = [np.reshape(tool.box, (2, 2)) for tool in tools]
        rows = [
            (classes.index(tool.name), *box.mean(axis=0), *(box[1] - box[0]))
            for tool, box in zip(tools, boxes, strict=True)
        ]
        miniatures.write_rows(path / "labels" / f"case7_{2 * second + 1}.txt", rows, " ")


def endovis(path, _):
    xml_set(path, [1, 2, 3, 9])


def more_endovis(path, _):
    xml_set(path, [4])


def scenes(path, _):
    procedure(path)


def _captions(folder, model, seed=1):
    data = read_scenes(folder / "endovis18")
    return train(data, model=model, seed=seed).caption(data)


def run(path, _):
    _captions(path.parent, "lookup").save(path)


def runs(path, _):
    for model in ("grac", "lookup"):
        for seed in (1, 2):
            _captions(path.parent, model, seed).save(path / f"{model}-{seed}.jsonl")


def foreign_run(path, _):
    captions = _captions(path.parent, "constant")
    path.write_text(json.dumps({caption.id: caption.text for caption in captions}))


def cholec80(path, _):
    miniatures.cholec80(path)


def cholect50(path, _):
    miniatures.cholect50(path)


def predicted_phases(path, _):
    for name in ("video41", "video42"):
        rows = [(25 * second, second % 3) for second in range(miniatures.SECONDS)]
        miniatures.write_rows(path / f"{name}-phase.txt", rows)


def predicted_triplets(path, _):
    for name in ("VID06", "VID10"):
        rows = [(second, *miniatures.one_hot(second, 100)) for second in range(miniatures.SECONDS)]
        miniatures.write_rows(path / f"{name}.txt", rows, ",")


def folder(path, _):
    path.mkdir()


def pretrained(family):
    return lambda path, _: save_model(family, path)
