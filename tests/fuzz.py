"""Feed every parser damaged copies of good input: `python -m tests.fuzz [SECONDS] [TARGET...]`.

A finding is anything but a result or a SurgscribeError: another exception, a numerical warning,
over 2 GiB of memory, or over 2 s. Each distinct one is printed and its input saved.
"""

import json
import logging
import random
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from functools import partial
from pathlib import Path

import numpy as np

from surgscribe.captioning.graphs.released import read_features
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.parser import TripletParser
from surgscribe.core.scene import Box, Instrument, Scene
from surgscribe.core.spreadsheet import read_sheet
from surgscribe.core.timeline import Timeline
from surgscribe.core.vocabulary import built_in_file, load_vocabulary
from surgscribe.datasets.captions import read_captions
from surgscribe.datasets.detections import read_detections
from surgscribe.datasets.labels import find_footage, read_labels
from surgscribe.datasets.labels.loose_files import read_loose_truth
from surgscribe.encoders.precomputed import PrecomputedEncoder
from surgscribe.recognition.phase_prompts import phase_prompts
from surgscribe.recognition.prompt_files import read_prompts
from surgscribe.review.export import export
from surgscribe.review.library import Library
from surgscribe.scoring.tokenizer import tokenize
from surgscribe.studies.inspection import inspect
from surgscribe.studies.study import plan
from surgscribe.video.sources import ImageSequence, VideoFile
from tests.datasets import exports
from tests.datasets.labels import miniatures
from tests.datasets.labels.miniatures import write
from tests.review.libraries import segment, write_recording
from tests.scenes import write_features, write_lines, xml_set
from tests.video.clips import write_video

WORDS = [
    *["", " ", "0", "-1", "0.5", "1,5", "1e999", "-1e308", "1e-320", "nan", "inf", "9" * 12],
    *["9" * 30, "9" * 400, "9" * 5000, "²", "٣", "\0", "\ufeff", "\u2028", "é", "İ", "\\ud800"],
    *["../x", "/", ".", "1:2:3", "[" * 2000, "a" * 300, "none", "idle", "phase", "and", "the"],
    *"\"',;:\t\r\n<>&[]{}()|_-",
]
VALUES = [None, True, [], {}, [[]], {"id": 1}, -1, 0, 1.5, 1e308, 10**30, float("nan"), *WORDS]
CAPTION = "A hook and the grasper aren't gently dissecting the liver, e.g. <b> 1.5 by a clipper."
SHAPE = ("hook", (0, 0, 48, 32), {"action": "cut", "target": "liver"})
TRACKS = [("hook", {0: SHAPE[1:], 2: SHAPE[1:], 4: None}), ("phase", {1: (SHAPE[1], {"is": "a"})})]


def mutate(content, chance):
    if chance.random() < 0.6:
        try:
            return json.dumps(_mutate_tree(json.loads(content), chance)).encode()
        except (ValueError, RecursionError):
            pass
    kind = chance.randrange(10)
    tokens = re.findall(rb"(?s)[\w.]+|." if kind < 7 else rb"[^\n]*\n|[^\n]+", content) or [b""]
    at = chance.randrange(len(tokens))
    if kind < 3:
        numbers = [n for n, token in enumerate(tokens) if token[:1].isdigit()]
        at = chance.choice(numbers) if numbers and kind else at
        tokens[at] = chance.choice(WORDS).encode()
    elif kind == 3:
        tokens.insert(at, chance.choice([*WORDS, chr(chance.randrange(0x3000))]).encode())
    elif kind == 4:
        tokens[at] = chance.randbytes(len(tokens[at]))
    elif kind == 5:
        piece = b"".join(tokens[at : at + chance.randint(1, 6)])[:100]
        tokens.insert(at, piece * chance.choice([1, 1, 2, 30, 30, 3000]))
    elif kind in (6, 7):
        tokens[at] = chance.choice(tokens)
    else:
        del tokens[at : at + chance.choice([1, 1, 1, 3, len(tokens)])]
    return b"".join(tokens)


def _mutate_tree(value, chance):
    if not value or not isinstance(value, dict | list) or chance.random() < 0.08:
        return chance.choice(VALUES)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if (kind := chance.random()) < 0.08:
        del value[key]
    elif kind < 0.16 and isinstance(value, dict):
        value[chance.choice(WORDS)] = value.pop(key)
    else:
        value[key] = _mutate_tree(value[key], chance)
    return value


# A target writes good input into a folder, and returns the files to damage and what reads them.


def text_of(read, root):
    file = write(root / "caption.txt", CAPTION)
    return [file], lambda: read(file.read_text(errors="replace"))


def spreadsheet(root):
    file = write(root / "a.csv", 'Title\n\n;id;score;text\n;1;0,5;"a; b"\n;2;1,5;c\n')

    def read():
        sheet = read_sheet(file, ["id", "score"])
        return sheet.integers("id"), sheet.numbers("score"), sheet.texts(2)

    return [file], read


def labels(name, root):
    build, tasks = miniatures.BUILDERS[name]
    root = build(root)
    files = [f for f in root.rglob("*") if f.suffix in (".txt", ".csv", ".json", ".pickle")]
    return files, lambda: [find_footage(read_labels(root, task).sampled()) for task in tasks[-2:]]


def bypass_intervals(root):
    spans = [{"start": 0, "end": 3000, "label_name": "preparation", "label_id": 0}]
    file = root / "labels/bern/labels_by70/BBP01.mp4.json"
    return [exports.write_json(file, {"phases": spans})], lambda: read_labels(root, "phase")


def loose_labels(root):
    files = [
        write(root / "video01-phase.txt", "Frame\tPhase\n0\tPreparation\n25\tClippingCutting\n"),
        write(root / "b.csv", "id,label\nvideo02/000001,1\nvideo02/000002,2\n"),
    ]
    return files, lambda: read_loose_truth(root, "phase")


def scene_lines(root):
    tool = {"name": "hook", "box": [0, 0, 9, 9], "action": "cut", "target": "liver", "active": True}
    record = {"id": "a/1", "time": 1, "size": [96, 64], "instruments": [tool], "split": "train"}
    record |= {"image": "1.png", "video": "a.mp4", "phase": "a", "tissue": {"name": "liver"}}
    return [write_lines(root / "scenes.jsonl", [record])], lambda: str(inspect(root))


def endovis(root):
    xml_set(root, [2], frames=1)
    return [*root.rglob("*.xml"), *root.rglob("*.json")], lambda: str(inspect(root))


def cholect50_scenes(root):
    names = {"instrument": "hook", "verb": "cut", "target": "liver", "triplet": "a", "phase": "b"}
    document = {
        "categories": {kind: {"0": name} for kind, name in names.items()},
        "annotations": {"7": [[0, 0, 1, 0.2, 0.5, 0.2, 0.2, 0, 0, 1, -1, -1, -1, -1, 0]]},
    }
    return [exports.write_json(root / "labels/VID01.json", document)], lambda: str(inspect(root))


def cvat_video(root):
    write_video(root / "case1.mp4", 6)
    file = exports.write_cvat_video(root / "a.xml", TRACKS, 6, keyframes_only=True)
    return [file], lambda: str(inspect(root))


def cvat_project(root):
    tasks = [(f"{name}.mp4", "Train", range(5), TRACKS) for name in "ab"]
    return [exports.write_cvat_project(root / "a.xml", tasks)], lambda: str(inspect(root))


def cvat_images(root):
    file = exports.write_cvat_images(
        root / "a.xml", {"a/1.png": [SHAPE], "2.png": [("b", None, {})]}
    )
    shapes = '<polygon label="a" points="1,2;3,4"/><ellipse label="a" cx="5" cy="5" rx="2" ry="1"/>'
    write(file, file.read_text().replace("</image>", f"{shapes}</image>"))
    return [file], lambda: str(inspect(root))


def cvat_zip(root):
    with zipfile.ZipFile(root / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(exports.write_cvat_video(root / "a.xml", TRACKS, 6), "annotations.xml")
    return [root / "a.zip"], lambda: str(inspect(root / "a.zip"))


def coco_scenes(root):
    document = exports.coco({"a_1.png": [SHAPE], "a_2.png": [SHAPE]}, occluded=False, rotation=9)
    document["images"][0] |= {"video_id": 1, "frame_id": 3, "phase": "a"}
    document["videos"] = [{"id": 1, "name": "b.mp4", "fps": 25}]
    return [exports.write_json(root / "a.json", document)], lambda: str(inspect(root))


def loose_boxes(root):
    miniatures.write_images(root / "images", "a_{}.png", seconds=range(2))
    box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>5</xmax><ymax>6</ymax></bndbox>"
    files = [
        write(root / "labels/a_0.txt", "0 0.5 0.5 0.2 0.2\n0 0.7 0.7 0.2 0.2 0.7 0.7 2\n"),
        write(root / "data.yaml", "names: [hook]\nkpt_shape: [1, 3]\n"),
        write(root / "val.txt", "images/a_0.png\n"),
        write(
            root / "Annotations/b_1.xml",
            "<annotation><filename>b_1.jpg</filename><size><width>9</width><height>9</height>"
            f"</size><object><name>hook</name>{box}</object></annotation>",
        ),
    ]
    return files, lambda: str(inspect(root))


def exported(format, root):
    tools = Instrument("hook", Box(0, 0, 1, 1), True, "cut", track=1), Instrument("saw")
    export([Scene(f"a/{n}", "a", n, tools, phase="b") for n in range(2)], root / "a", format)
    files = [*root.rglob("*.xml"), *root.rglob("instances*.json"), *root.rglob("*.jsonl")]
    return files, lambda: str(inspect(root / "a"))


def captions(name, text, root):
    return [write(root / name, text)], lambda: read_captions(root / name, "references")


def yolo(root):
    video = VideoFile(write_video(root / "a.mp4", 3))
    files = [
        write(root / "labels/a_1.txt", "1 0.5 0.5 0.2 0.2 0.9\n0 0 0 0.5 0.1 0.5 0.5\n"),
        write(root / "data.yaml", "nc: 2\nnames:\n  0: &a saw\n  1: 'hook'\n"),
    ]
    return files, lambda: read_detections(root, video, [0], [])


def coco_results(listed, root):
    miniatures.write_images(root / "a", "{}.png", seconds=range(2))
    images = ImageSequence.from_folder(root / "a")
    records = [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.5}]
    files = [exports.write_json(root / "results.json", records)]
    if listed:
        files.append(exports.write_json(root / "b.json", exports.coco({"a/0.png": [SHAPE]})))
    recordings = images, VideoFile(write_video(root / "a.mp4", 2))
    return files, lambda: [read_detections(root, r, [0, 0.04], ["hook"]) for r in recordings]


def vocabulary(root):
    file = write(root / "a.toml", 'name = "a"\n' + built_in_file("endovis18").read_text())

    def read():
        loaded = load_vocabulary(file)
        return TripletParser(loaded).parse(CAPTION), json.dumps(loaded.stamp())

    return [file], read


def prompts(name, text, root):
    table = write(root / "a.csv", "video,start,end,phase\na,0,1,x\na,1,2,y\n")
    return [write(root / name, text)], partial(
        read_prompts, root / name, read_labels(table, "phase")
    )


def named_prompts(name, text, root):
    return [write(root / name, text)], partial(phase_prompts, root / name, None)


def _library(root):
    cutting = segment("hook cut liver 0.9", maybe=["hook cut gut 0.2"], phase="preparation")
    write_recording(root / "library", "a", [cutting, segment(idle=["grasper"], caption="Smoke")])
    return Library(root / "library")


def query(root):
    file, library = write(root / "query.txt", f"a@0:01\nnot idle {CAPTION}"), _library(root)

    def read():
        moment, _, words = file.read_text(errors="replace").partition("\n")
        try:
            return library.search(words), library.search(words, like=moment)
        except SurgscribeError as error:  # The only parser whose input is not a file.
            raise SurgscribeError(f"{file}: {error}") from error

    return [file], read


def timeline(root):
    library = _library(root)
    file = root / "library/a/timeline.json"
    return [file], lambda: (library.search("hook"), Timeline.load(file.parent).totals())


def study_plan(root):
    file = write(root / "a.toml", 'data = "a"\n' + plan.built_in_file("grac-paper").read_text())
    return [file], lambda: plan.read_plan(file, {})


def released_features(root):
    write_features(root / "a", [0, 1], [0, 1], np.random.default_rng(0), width=2)
    scene = Scene("a/1", "a", 0, (Instrument("hook"),), features=root / "a_node_features.npy")
    return list(root.glob("*.npy")), lambda: read_features(scene, "")


def embeddings(root):
    np.savez(root / "a.npz", times=[0, 1], embeddings=[[1.0], [2.0]])
    return [root / "a.npz"], lambda: PrecomputedEncoder(root).frames_of("a")


_ENTRY = {"id": "a/1", "caption": [CAPTION], "video": "a", "held_out": True, "run": {"model": "a"}}
TARGETS = {
    "triplets": partial(text_of, TripletParser(load_vocabulary("cholect50")).parse),
    "tokenizer": partial(text_of, tokenize),
    **{f"labels-{name}": partial(labels, name) for name in miniatures.BUILDERS},
    "captions-json": partial(captions, "a.json", json.dumps({"a/1": _ENTRY, "a/2": CAPTION})),
    "captions-lines": partial(captions, "a.jsonl", json.dumps(_ENTRY)),
    "captions-table": partial(captions, "a.csv", f'video,frame,caption\na,1,"{CAPTION}"\n'),
    "prompts-json": partial(prompts, "a.json", '{"phase": {"0": ["a", "b"], "1": "c"}}'),
    "prompts-lines": partial(prompts, "a.txt", "1: a view\n2: another view\n"),
    "prompts-table": partial(prompts, "b.csv", "class,prompt\ny,a view\nx,another view\n"),
    "phases-json": partial(named_prompts, "a.json", '{"x": ["a", "b"], "y": "c"}'),
    "phases-lines": partial(named_prompts, "a.txt", "1. x: a view\n2. y: another view\n"),
    **{f"exported-{name}": partial(exported, name) for name in ("cvat", "coco", "scenes")},
    "coco-results": partial(coco_results, True),
    "coco-bare-results": partial(coco_results, False),
    **{
        target.__name__.replace("_", "-"): target
        for target in (
            *(spreadsheet, bypass_intervals, loose_labels, scene_lines, endovis, cholect50_scenes),
            *(cvat_video, cvat_project, cvat_images, cvat_zip, coco_scenes, yolo, vocabulary),
            *(study_plan, released_features, embeddings, query, timeline, loose_boxes),
        )
    },
}


def damaged(files, chance):
    """Endlessly: damage one of the files, yield it, and restore it."""
    while True:
        file = chance.choice(sorted(files))
        content = clean = file.read_bytes()
        for _ in range(chance.choice([1, 1, 1, 2, 4])):
            content = mutate(content, chance)[: 1 << 18]
        file.write_bytes(content)
        yield file
        file.write_bytes(clean)


class TooSlow(BaseException):
    pass


def _give_up(*_):
    raise TooSlow


def fuzz(name, seconds, folder):
    (root := folder / name).mkdir()
    files, read = TARGETS[name](root)
    read()
    findings, inputs, refused, stop = set(), 0, 0, time.process_time() + seconds
    for file in damaged(files, random.Random()):
        inputs += 1
        signal.setitimer(signal.ITIMER_PROF, 2)
        try:
            read()
        except SurgscribeError:
            refused += 1
        except (Exception, TooSlow) as error:
            own = [
                f for f in traceback.extract_tb(error.__traceback__) if "surgscribe" in f.filename
            ]
            where = f"{type(error).__name__} in {Path(own[-1].filename).name}, {own[-1].name}"
            if where not in findings:
                findings.add(where)
                (saved := folder / f"{name}-{inputs}-{file.name}").write_bytes(file.read_bytes())
                print(f"  {where}: {error!s:.120} ({saved})")
        signal.setitimer(signal.ITIMER_PROF, 0)
        if time.process_time() > stop:
            break
    print(f"{name}: {inputs} inputs, {refused} refused, {len(findings)} findings", flush=True)
    return len(findings)


def main(seconds="360", *names):
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    signal.signal(signal.SIGPROF, _give_up)
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    names, folder = names or TARGETS, Path(tempfile.mkdtemp(prefix="fuzz-"))
    sys.exit(any([fuzz(name, float(seconds) / len(names), folder) for name in names]))  # noqa: C419


if __name__ == "__main__":
    main(*sys.argv[1:])
