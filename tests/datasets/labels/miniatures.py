"""Synthetic miniature data sets in their official layouts.

Each second shows one of four scenes, drawn as a shade of red, and its class is that scene's number.
So an encoder that reads the shade scores 1 only if labels and pictures are joined rightly.
"""

import json
import pickle
from fractions import Fraction

import av
from PIL import Image

from surgscribe.datasets.labels import catalogue

SECONDS = 8
SCENES = 4


def scene(second):
    return int(second) % SCENES


def picture(shown, video):
    """Green differs between videos, so that none is a copy of another."""
    number = int("".join(filter(str.isdigit, video)) or ord(video[0]) + 8)
    green = 20 + 12 * (number % 19)
    return Image.new("RGB", (16, 16), (30 + 60 * shown, green, 0))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def write_rows(path, rows, separator="\t"):
    return write(path, "".join(separator.join(map(str, row)) + "\n" for row in rows))


def write_video(path, scenes, rate):
    path.parent.mkdir(parents=True, exist_ok=True)
    name = path.parent.name if path.stem == "video_left" else path.stem
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=rate, width=16, height=16)
        for shown in scenes:
            container.mux(stream.encode(av.VideoFrame.from_image(picture(shown, name))))
        container.mux(stream.encode())


def write_images(folder, pattern, first=0, seconds=range(SECONDS), step=1):
    folder.mkdir(parents=True, exist_ok=True)
    for second in seconds:
        picture(scene(second), folder.name).save(folder / pattern.format(first + second * step))


def one_hot(second, classes):
    return [int(index == scene(second)) for index in range(classes)]


def cholec80(root, numbers=(1, 2, 41, 42), videos=True):
    phases, tools = catalogue.CHOLEC80_PHASE.classes, catalogue.CHOLEC80_TOOL.classes
    for name in (f"video{number:02}" for number in numbers):
        frames = range(25 * (SECONDS - 1) + 1)
        rows = [(frame, phases[scene(frame // 25)]) for frame in frames]
        write_rows(root / "phase_annotations" / f"{name}-phase.txt", [("Frame", "Phase"), *rows])
        rows = [(25 * second, *one_hot(second, 7)) for second in range(SECONDS - 1)]
        write_rows(root / "tool_annotations" / f"{name}-tool.txt", [("Frame", *tools), *rows])
        if videos:
            write_video(root / "videos" / f"{name}.mp4", [scene(n // 25) for n in frames], 25)
    return root


def autolaparo(root):
    for name in ("01", "02", "15", "16"):
        rows = [(f"{second + 1:04}", scene(second) + 1) for second in range(SECONDS)]
        write_rows(root / "labels" / f"label_{name}.txt", [("Frame", "Phase"), *rows])
        scenes = [scene(frame // 25) for frame in range(25 * SECONDS)]
        write_video(root / "videos" / f"{name}.mp4", scenes, 25)
    return root


def coco(videos, pattern, first, labels, **categories):
    images, annotations = [], []
    for video in videos:
        for second in range(SECONDS):
            name = pattern.format(video=video, number=first + second)
            images.append({"id": len(images), "file_name": name, "video_name": video})
            annotations.append({"image_id": images[-1]["id"], "image_name": name, **labels(second)})
    return json.dumps({"images": images, "annotations": annotations[::-1], **categories})


def listed(names, first=0):
    return [
        {"id": first + index, "name": name, "description": f"scene {index}"}
        for index, name in enumerate(names)
    ]


def grasp(root):
    parts = {"train": ["CASE001", "CASE002"], "test": ["CASE041", "CASE047"]}
    parts |= {"fold1": ["CASE001"], "fold2": ["CASE002"]}
    names, pattern = ["Idle", "LPIL", "RPIL", "Retzius_Space"], "{video}/{number:05}.jpg"
    for part, videos in parts.items():
        long = coco(
            videos,
            pattern,
            0,
            lambda second: {"phases": scene(second), "steps": scene(second)},
            phases_categories=listed(names),
            steps_categories=listed(["Idle", "Cut", "Suction", "Tie_Suture"]),
        )
        short = coco(
            videos,
            pattern,
            0,
            lambda second: {"instruments": scene(second) + 1, "actions": [1]},
            categories=listed(["Bipolar Forceps", "Prograsp Forceps", "Clip Applier", "Hook"], 1),
        )
        write(root / "annotations" / f"grasp_long-term_{part}.json", long)
        write(root / "annotations" / f"grasp_short-term_{part}.json", short)
        for video in videos:
            write_images(root / "GraSP_1fps" / "frames" / video, "{:05}.jpg")
    return root


def sar_rarp50(root, rate=60, frames=96):
    for part, name in [
        ("train1", "video_01"),
        ("train2", "video_11_1"),
        ("train2", "video_11_2"),
        ("test", "video_41"),
        ("test", "video_42"),
    ]:
        rows = [(f"{frame:09}", scene(frame // 6)) for frame in range(0, frames, 6)]
        write_rows(root / part / name / "action_discrete.txt", rows, ",")
        scenes = [scene(frame // 6) for frame in range(frames)]
        write_video(root / part / name / "video_left.avi", scenes, Fraction(rate))
    return root


def cholect50_file(path, annotations):
    classes = {kind: task.classes for kind, task in catalogue.CHOLECT50_TASKS.items()}
    classes["phase"] = catalogue.CHOLEC80_PHASE.classes
    categories = {kind: dict(enumerate(names)) for kind, names in classes.items()}
    write(path, json.dumps({"categories": categories, "annotations": annotations}))


def instance(triplet, instrument, verb, target, phase):
    return [triplet, instrument, 1, -1, -1, -1, -1, verb, target, 1, -1, -1, -1, -1, phase]


def cholect50(root):
    for name in ("VID01", "VID02", "VID06", "VID10"):
        annotations = {second: [instance(*[scene(second)] * 5)] * 2 for second in range(SECONDS)}
        cholect50_file(root / "labels" / f"{name}.json", annotations)
        write_images(root / "videos" / name, "{:06}.png")
    return root


def cholect50_text(root):
    for name in ("VID01", "VID02", "VID06", "VID10"):
        for kind, task in catalogue.CHOLECT50_TASKS.items():
            rows = [(second, *one_hot(second, len(task.classes))) for second in range(SECONDS)]
            write_rows(root / kind / f"{name}.txt", rows, ",")
        write_images(root / "data" / name, "{:06}.png")
    return root


def multibypass140(root):
    for centre, folder, prefix in [("bern", "Bern", "BBP"), ("strasbourg", "Stras", "SBP")]:
        for number, file in [(1, "train/1fps_100_0"), (2, "test/1fps_0")]:
            name = f"{prefix}{number:02}"
            rows = [
                {"Frame_id": f"{name}_{s + 1:08}", "Phase_gt": scene(s), "Step_gt": scene(s)}
                for s in range(1, SECONDS)  # Split files skip frames.
            ]
            path = root / "labels" / centre / "labels_by70_splits" / "labels" / f"{file}.pickle"
            write(path, "").write_bytes(pickle.dumps({name: rows}))
            write_images(root / f"{folder}Bypass70" / "frames" / name, name + "_{:08}.jpg", first=1)
    return root


def surglavi(root):
    root = root / "cholec80"
    # Its Cholec80 files exchange two names.
    phases = [catalogue.CHOLEC80_PHASE.classes[index] for index in (0, 1, 2, 3, 6, 5, 4)]
    pattern = "{video}/{video}_{number:06}.png"
    for part, videos in {"train": ["video01", "video02"], "test": ["video41", "video42"]}.items():
        main = coco(
            videos, pattern, 1, lambda s: {"phases": scene(s)}, phases_categories=listed(phases)
        )
        tools = listed(catalogue.CHOLEC80_TOOL.classes, 1)
        present = coco(
            videos, pattern, 1, lambda s: {"instruments": scene(s) + 1}, categories=tools
        )
        write(root / "annotations" / f"{part}.json", main)
        write(root / "annotations" / f"instruments_{part}.json", present)
        for video in videos:
            write_images(root / "frames" / video, video + "_{:06}.png", first=1)
    return root


def image_lists(root):
    for name in ("video01", "video02", "video41", "video42"):
        rows = [(f"{name}_{second}.png", scene(second) + 1) for second in range(SECONDS)]
        write_rows(root / "csvs" / f"{name}.csv", [("path", "label"), *rows], ",")
        write_images(root / "frames" / name, name + "_{:06}.png", first=1)
    return root


def intervals(root):
    rows = [("video", "start", "end", "phase", "tool", "split")]
    for name, split in [("a", "train"), ("b", "train"), ("Opé 1", "test"), ("Opé 2", "test")]:
        rows += [
            (f"{name}.mp4", f"0:{s:02}", s + 1, f"phase {scene(s)}", f"tool {scene(s)}", split)
            for s in range(SECONDS)
        ]
        write_video(root / f"{name}.mp4", [scene(n // 5) for n in range(5 * SECONDS)], 5)
    write_rows(root / "labels.csv", rows, ",")
    return root


BUILDERS = {
    "cholec80": (cholec80, ["phase", "tool"]),
    "autolaparo": (autolaparo, ["phase"]),
    "grasp": (grasp, ["phase", "step", "instrument"]),
    "sar-rarp50": (sar_rarp50, ["action"]),
    "cholect50": (cholect50, ["triplet", "instrument", "verb", "target", "phase"]),
    "cholect50-text": (cholect50_text, ["triplet", "instrument", "verb", "target"]),
    "multibypass140": (multibypass140, ["phase", "step"]),
    "surglavi": (surglavi, ["phase", "tool"]),
    "image-lists": (image_lists, ["phase"]),
    "intervals": (intervals, ["phase", "tool"]),
}
EVERY_TASK = [(name, task) for name, (_, tasks) in BUILDERS.items() for task in tasks]
_BUILT = {}


def shared(name, tmp_path_factory):
    """One copy of a miniature for all tests that only read it."""
    if name not in _BUILT:
        _BUILT[name] = BUILDERS[name][0](tmp_path_factory.mktemp(name))
    return _BUILT[name]
