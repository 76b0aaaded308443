"""Tissue in annotation tools' exports, and on its way through mixing and `export`."""

from dataclasses import replace
from xml.etree.ElementTree import SubElement, parse

import numpy as np
import pytest
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.regions import coverage
from surgscribe.core.scene import Box, Instrument, Labelled, Region, Scene
from surgscribe.core.vocabulary import load_vocabulary
from surgscribe.datasets.scenes import read_scenes
from surgscribe.datasets.scenes.mixing import labelled_for, mixed
from surgscribe.review.export import export
from surgscribe.studies.inspection import inspect
from tests.datasets.cvat_server import corrected_in_cvat
from tests.datasets.exports import coco, write_cvat_images, write_cvat_video, write_json
from tests.masks import NAMES, mask_set
from tests.scenes import write_lines

SIZE = 20, 10
HOOK = ("hook", (0, 0, 4, 4), {})
L_SHAPE = [2, 2, 10, 2, 10, 4, 4, 4, 4, 8, 2, 8]
L_PIXELS = np.zeros((10, 20))
L_PIXELS[2:4, 2:10] = L_PIXELS[2:8, 2:4] = 1


def drawn(scene, name="liver"):
    return coverage(scene, [name], SIZE)[0]


def points(numbers):
    return ";".join(f"{x},{y}" for x, y in np.reshape(numbers, (-1, 2)))


def cvat(root, kind, fields, others=(HOOK,)):
    file = write_cvat_images(root / "a.xml", {"a_1.png": others, "a_2.png": others}, size=SIZE)
    tree = parse(file)
    SubElement(tree.find("image"), kind, {k: str(v) for k, v in fields.items()}, label="Liver")
    tree.write(file)


def in_coco(root, segmentation, **more):
    document = coco({"a_1.png": [("Liver", (2, 2, 10, 8), {}), HOOK], "a_2.png": [HOOK]}, SIZE)
    document["annotations"][0] |= {"segmentation": segmentation} | more
    write_json(root / "a.json", document)


def loose(root, suffix, first, second):
    for name, text in (("a_1", first), ("a_2", second)):
        Image.new("RGB", SIZE).save(root / f"{name}.png")
        (root / f"{name}.{suffix}").write_text(text)


def yolo(root):
    (root / "classes.txt").write_text("hook\nLiver\n")
    polygon, hook = (np.reshape(L_SHAPE, (-1, 2)) / SIZE).ravel(), "0 0.1 0.2 0.2 0.4\n"
    loose(root, "txt", f"{hook}1 {' '.join(map(str, polygon))}", hook)


def voc(root, corner):
    pairs = enumerate(np.reshape(L_SHAPE, (-1, 2)), 1)
    polygon = "".join(corner.format(n=n, x=x, y=y) for n, (x, y) in pairs)
    box = "<bndbox><xmin>0</xmin><ymin>0</ymin><xmax>4</xmax><ymax>4</ymax></bndbox>"
    file = f"<annotation><object><name>hook</name>{box}</object>{{}}</annotation>"
    liver = f"<object><name>Liver</name><polygon>{polygon}</polygon></object>"
    loose(root, "xml", file.format(liver), file.format(""))


RUNS = [22, 6, 4, 6, 4, 2, 8, 2, 8, 2, 8, 2, 8, 2, 8, 2, 106]
CVAT_MASK = {"rle": "0, 18, 6, 2, 6, 2, 6, 2, 6", "left": 2, "top": 2, "width": 8, "height": 6}
EXPORTS = {
    "cvat polygon": lambda root: cvat(root, "polygon", {"points": points(L_SHAPE)}),
    "cvat mask": lambda root: cvat(root, "mask", CVAT_MASK),
    "coco polygon": lambda root: in_coco(root, [L_SHAPE]),
    "coco parts that overlap": lambda root: in_coco(
        root, [[2, 2, 10, 2, 10, 4, 2, 4], [2, 2, 4, 2, 4, 8, 2, 8]]
    ),
    "coco runs": lambda root: in_coco(root, {"size": [10, 20], "counts": RUNS}, bbox=None),
    "coco text": lambda root: in_coco(root, {"size": [10, 20], "counts": "f06400L4000000000R3"}),
    "yolo": yolo,
    "voc": lambda root: voc(root, "<pt><x>{x}</x><y>{y}</y></pt>"),
    "roboflow": lambda root: voc(root, "<x{n}>{x}</x{n}><y{n}>{y}</y{n}>"),
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_each_kind_of_outline_covers_its_pixels_and_a_frame_without_any_is_unknown(kind, tmp_path):
    EXPORTS[kind](tmp_path)
    first, second = read_scenes(tmp_path).scenes
    assert [tool.name for tool in first.instruments] == ["hook"]
    assert (drawn(first) == L_PIXELS).all()
    assert np.isnan(drawn(second)).all()


def test_runs_that_do_not_add_up_are_refused(tmp_path):
    cvat(tmp_path, "mask", CVAT_MASK | {"height": 7})
    with pytest.raises(SurgscribeError, match=r"a\.xml.*do not add up"):
        read_scenes(tmp_path)


def test_a_turned_ellipse_in_an_export_of_anatomy_alone(tmp_path):
    cvat(tmp_path, "ellipse", {"cx": 10, "cy": 5, "rx": 5, "ry": 2, "rotation": 90}, others=())
    [scene] = read_scenes(tmp_path).scenes
    assert not scene.labelled.instruments
    assert scene.anatomy[0].box == pytest.approx((0.4, 0, 0.6, 1))


def test_one_class_for_all_instruments_is_part_of_the_anatomy(tmp_path):
    shapes = [(name, (0, 0, 4, 4), {}) for name in ("tool", "calot_triangle", "cystic_duct")]
    [scene] = read_scenes(write_json(tmp_path / "a.json", coco({"a_1.png": shapes}))).scenes
    assert scene.labelled[:2] == (False, False)
    assert scene.labelled.anatomy == {"tool", "calot_triangle", "cystic_duct"}


def test_a_tracked_polygon_moves_between_its_keyframes(tmp_path):
    track = ("liver", {0: ((0, 0, 1, 1), {}), 50: ((8, 0, 9, 1), {})})
    file = write_cvat_video(tmp_path / "a.xml", [track], 51, keyframes_only=True, size=SIZE)
    tree = parse(file)
    for shape, shift in zip(tree.iter("box"), (0, 8), strict=True):
        shape.tag = "polygon"
        shape.set("points", points(np.add(L_SHAPE, [shift, 0] * 6)))
    tree.write(file)
    for scene, shift in zip(read_scenes(file).scenes, (0, 4, 8), strict=True):
        assert (drawn(scene, "liver") == np.roll(L_PIXELS, shift, axis=1)).all()


@pytest.mark.parametrize("together", [True, False])
def test_anatomy_between_the_seconds_or_from_another_task_is_kept(tmp_path, together):
    box = (2, 2, 10, 8), {}
    hook = ("hook", {0: ((0, 0, 4, 4), {})})
    liver = ("liver", {0: box, 1: None, 37: box, 38: None})
    for at, tracks in enumerate([[hook, liver]] if together else [[hook], [liver]]):
        write_cvat_video(tmp_path / f"{at}.xml", tracks, 50, size=SIZE)
    found = [(s.time, len(s.anatomy), len(s.instruments)) for s in read_scenes(tmp_path).scenes]
    assert found == [(0, 1, 1), (1, 0, 1), (1.48, 1, int(together))]


def test_json_lines_label_all_the_files_classes_unless_they_list_their_own(tmp_path):
    liver = {"name": "liver", "outlines": [np.reshape(L_SHAPE, (-1, 2)).tolist()]}
    fat = {"name": "fat", "box": [0, 0, 0.5, 0.5]}
    records = [
        {"id": "a/1", "size": SIZE, "anatomy": [liver]},
        {"id": "a/2", "anatomy": [fat], "anatomy_classes": ["gut"]},
        {"id": "a/3", "anatomy": []},
        {"id": "a/4"},
    ]
    scenes = read_scenes(write_lines(tmp_path / "a.jsonl", records)).scenes
    assert (drawn(scenes[0]) == L_PIXELS).all()
    assert [" ".join(sorted(s.labelled.anatomy)) for s in scenes] == [
        *("fat liver", "fat gut", "fat liver", "")
    ]
    for region, message in (({"name": "fat"}, "needs 'outlines'"), (liver, "pixels need 'size'")):
        with pytest.raises(SurgscribeError, match=message):
            read_scenes(write_lines(tmp_path / "a.jsonl", [{"id": "a/1", "anatomy": [region]}]))


def test_anatomy_alone_survives_mixing_under_the_targets_names(tmp_path):
    tool = {"name": "clipper", "action": "clip", "target": "cystic_duct"}
    record = {
        "id": "b/1",
        "instruments": [tool],
        "anatomy": [{"name": "TOOL", "box": [0, 0, 1, 1]}],
    }
    sets = mask_set(tmp_path / "a"), write_lines(tmp_path / "b.jsonl", [record])
    data = mixed(list(map(read_scenes, sets))).data
    assert drawn(data.scenes[0], "cystic_duct").any()
    assert inspect(sets).scenes.anatomy == {"tool": 4, "cystic_duct": 3, "gallbladder": 3}
    scenes = labelled_for(sets[0], "val", load_vocabulary("cholect50"), ())
    assert [scene.labelled.anatomy for scene in scenes] == [{"cystic_duct", "gallbladder", "tool"}]


def test_inspect_names_a_damaged_mask(tmp_path):
    (mask_set(tmp_path) / "train/masks/1_50.png").write_bytes(b"")
    assert "an unusable mask in 1 of" in inspect(tmp_path).scenes.looks_wrong[0]


def exported(source, out, format):
    export(source, out, format.removeprefix("through "))
    return read_scenes(corrected_in_cvat(out) if format == "through cvat" else out).scenes


FORMATS = pytest.mark.parametrize("format", ["scenes", "coco", "cvat", "through cvat"])


@FORMATS
def test_masks_come_back_from_an_export_pixel_for_pixel(tmp_path, format):
    data = read_scenes(mask_set(tmp_path / "a"))
    for before, after in zip(data.scenes, exported(data, tmp_path / "b", format), strict=True):
        assert after.labelled == before.labelled
        np.testing.assert_array_equal(*(coverage(s, NAMES[1:], (32, 24)) for s in (before, after)))


@FORMATS
def test_regions_come_back_even_under_an_instruments_name(tmp_path, format):
    box = Box(0.25, 0.25, 0.5, 0.75)
    triangle = Region.outlined("fat", (((0.0, 0.0), (0.5, 0.25), (0.25, 1.0)),), 0.75)
    scene = Scene("a/1", "a", 0, (Instrument("bag", box),), pixels=Image.new("RGB", (40, 20)))
    known = Labelled(actions=False, anatomy=frozenset({"bag", "fat", "gut"}))
    scene = replace(scene, anatomy=(Region("bag", box), triangle), labelled=known)
    [after] = exported([scene], tmp_path / "b", format)
    assert (after.anatomy, after.instruments) == (scene.anatomy, scene.instruments)
    assert after.labelled == known


def test_a_vocabulary_may_be_given_as_an_object(tmp_path):
    data = read_scenes(mask_set(tmp_path), vocabulary=load_vocabulary("cholect50"))
    assert "cystic_duct" in data.scenes[0].labelled.anatomy


def test_captions_cannot_be_exported(tmp_path):
    from surgscribe.captioning.caption import Caption
    from surgscribe.captioning.predictions import Predictions

    captions = Predictions((Caption("a/1", "A hook", ()),), ("a",), frozenset(), {})
    with pytest.raises(SurgscribeError, match=r"model\.predict"):
        export(captions, tmp_path / "out")
