"""Exports as annotation tools write them.

A shape is `(label, (left, top, right, bottom), attributes)` in pixels. A track is
`(label, {frame: (corners, attributes) or None})`, where None is a keyframe marked as outside.
"""

import json
from itertools import zip_longest
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from tests.video.clips import HEIGHT, WIDTH


def write_cvat_video(path, tracks, frames, *, keyframes_only=False, **meta):
    """ "CVAT for video 1.1". `frames` is a count or a range; `meta` goes to `add_task`."""
    root = _root()
    add_task(SubElement(root, "meta"), frames, **meta)
    add_tracks(root, tracks, _range(frames), keyframes_only=keyframes_only)
    return _save(root, path)


def write_cvat_project(path, tasks):
    """A project as "CVAT for video 1.1". `tasks` are `(video, subset, frames, tracks)`."""
    root, offsets = _root(), {}
    listed = SubElement(SubElement(SubElement(root, "meta"), "project"), "tasks")
    for number, (video, subset, frames, tracks) in enumerate(tasks, start=1):
        frames = _range(frames)
        add_task(listed, frames, video=video, subset=subset, number=number)
        add_tracks(root, tracks, frames, offsets.get(subset, 0), task_id=str(number), subset=subset)
        offsets[subset] = offsets.get(subset, 0) + frames.start + frames.step * len(frames)
    return _save(root, path)


def write_cvat_images(path, images, *, video=None, size=(WIDTH, HEIGHT), **meta):
    """ "CVAT for images 1.1", from shapes by image name. A shape without corners is a tag."""
    root = _root()
    mode = "interpolation" if video else "annotation"
    add_task(SubElement(root, "meta"), len(images), video=video, size=size, mode=mode, **meta)
    for number, (name, shapes) in enumerate(images.items()):
        sides = {"width": str(size[0]), "height": str(size[1])}
        image = SubElement(root, "image", id=str(number), name=name, **sides)
        for label, corners, attributes in shapes:
            _shape(image, corners, attributes, label=label, source="manual")
    return _save(root, path)


def write_cvat_scenes(path, scenes, *, video, rate, size, frames=None):
    """One sequence's `Scene`s as single shapes on the frames of its video, with phases as tags."""
    frames = frames or round(scenes[-1].time * rate) + 1
    images = {f"frame_{frame:06d}": [] for frame in range(frames)}
    for scene in scenes:
        shapes = images[f"frame_{round(scene.time * rate):06d}"]
        for tool in scene.instruments:
            stated = {"action": tool.action or "idle", "target": tool.target or "__undefined__"}
            shapes.append((tool.name, np.multiply(tool.box, size * 2), stated))
        shapes += [("empty", None, {})] * (not scene.instruments)
        shapes += [("phase", None, {"name": scene.phase})] * bool(scene.phase)
    return write_cvat_images(path, images, video=video, size=size)


def coco(images, size=(WIDTH, HEIGHT), **always):
    """A COCO document from shapes by image name. CVAT gives each shape `occluded=False`."""
    labels = sorted({label for shapes in images.values() for label, _, _ in shapes})
    annotations = [
        {
            "image_id": number,
            "category_id": labels.index(label) + 1,
            "segmentation": [],
            "bbox": [left, top, right - left, bottom - top],
            "iscrowd": 0,
            **({"attributes": attributes | always} if attributes or always else {}),
        }
        for number, shapes in enumerate(images.values(), start=1)
        for label, (left, top, right, bottom), attributes in shapes
    ]
    return {
        "categories": [{"id": at, "name": label} for at, label in enumerate(labels, start=1)],
        "images": [
            {"id": at, "width": size[0], "height": size[1], "file_name": name}
            for at, name in enumerate(images, start=1)
        ],
        "annotations": [{"id": at} | record for at, record in enumerate(annotations, start=1)],
    }


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def add_task(
    parent, frames, *, video="case1.mp4", size=(WIDTH, HEIGHT), subset="default", name="My task",
    kind="task", mode="interpolation", number=1,
):  # fmt: skip
    """A job's export has neither the task's name nor the video's."""
    frames = _range(frames)
    task = SubElement(parent, kind)
    fields = {"id": number, "size": len(frames), "mode": mode, "subset": subset}
    fields |= {"start_frame": frames.start, "stop_frame": frames[-1]}
    fields["frame_filter"] = f"step={frames.step}" if frames.step > 1 else ""
    if kind == "task":
        fields |= {"name": name} | ({"source": video} if video else {})
    for tag, value in fields.items():
        SubElement(task, tag).text = str(value)
    if mode == "interpolation":
        sides = SubElement(task if kind == "task" else parent, "original_size")
        SubElement(sides, "width").text, SubElement(sides, "height").text = map(str, size)


def add_tracks(root, tracks, frames, offset=0, keyframes_only=False, **project):
    for number, (label, keyframes) in enumerate(tracks):
        track = SubElement(root, "track", id=str(number), label=label, source="manual", **project)
        for first, following in zip_longest(keyframes, list(keyframes)[1:]):
            if keyframes[first] is not None:
                corners, attributes = keyframes[first]
            goal = (keyframes.get(following) or (corners,))[0]
            stop = following or frames.stop
            alone = keyframes_only or keyframes[first] is None
            for frame in [first] if alone else range(first, stop, frames.step):
                share = (frame - first) / (stop - first)
                _shape(
                    track,
                    np.add(corners, share * np.subtract(goal, corners)),
                    attributes,
                    frame=str(frame + offset),
                    keyframe=str(int(frame == first)),
                    outside=str(int(keyframes[first] is None)),
                )


def _shape(parent, corners, attributes, **fields):
    if corners is not None:
        sides = zip(("xtl", "ytl", "xbr", "ybr"), corners, strict=True)
        fields |= {"occluded": "0", "z_order": "0"} | {key: f"{at:.2f}" for key, at in sides}
    shape = SubElement(parent, "tag" if corners is None else "box", fields)
    for name, value in attributes.items():
        SubElement(shape, "attribute", name=name).text = value


def _range(frames):
    return frames if isinstance(frames, range) else range(frames)


def _root():
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    return root


def _save(root, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
    return path
