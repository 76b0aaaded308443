"""What CVAT does with an uploaded file, and what it exports afterwards.

This follows `load_anno` in its dataset_manager/formats/cvat.py, `_import_track` and `match_dm_item`
in bindings.py, and the checks of its label editor. It asserts whatever those require.
"""

import json
from xml.etree.ElementTree import Element, ElementTree, SubElement, parse

from PIL import Image

_CORNERS = ("xtl", "ytl", "xbr", "ybr")
_OUTLINES = {"polygon": ("points",), "mask": ("rle", "left", "top", "width", "height")}


def corrected_in_cvat(folder, correct=lambda root: None):
    """Make a task from an export, upload it, and put the task's own export in its place."""
    labels = _read_labels(folder / "labels.json")
    names = sorted(path.name for path in (folder / "images").iterdir())
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    images = []
    for number, name in enumerate(names):
        width, height = map(str, Image.open(folder / "images" / name).size)
        images.append(
            SubElement(root, "image", id=str(number), name=name, width=width, height=height)
        )

    def add(frame, label, element):
        assert labels[label]["type"] in ("any", {"box": "rectangle"}.get(element.tag, element.tag))
        fields = {
            key: f"{float(element.attrib[key]):.2f}" for key in _CORNERS if element.tag == "box"
        }
        fields |= {key: element.attrib[key] for key in _OUTLINES.get(element.tag, ())}
        if fields:
            fields |= {
                "occluded": element.attrib["occluded"],
                "z_order": str(int(element.get("z_order"))),
            }
        shape = SubElement(images[frame], element.tag, fields, label=label)
        given = {attribute.attrib["name"]: attribute.text or "" for attribute in element}
        for spec in labels[label]["attributes"]:
            value = given.pop(spec["name"], spec["default_value"])
            assert spec["mutable"]
            assert spec["input_type"] == "text" or value in spec["values"]
            SubElement(shape, "attribute", name=spec["name"]).text = value
        assert not given, "CVAT would drop these"

    uploaded = parse(folder / "annotations.xml").getroot()
    assert [label.text for label in uploaded.iterfind("meta/task/labels/label/name")] == list(
        labels
    )
    assert int(uploaded.findtext("meta/task/id"))
    for image in uploaded.iter("image"):
        frame = names.index(image.attrib["name"])
        assert image.attrib == images[frame].attrib
        for element in image:
            add(frame, element.attrib["label"], element)
    for track in uploaded.iter("track"):
        keys = {int(box.attrib["frame"]): box for box in track if box.attrib["keyframe"] == "1"}
        assert list(keys) == sorted(keys)
        assert len(keys) == len(track)
        assert max(keys) < len(names)
        box = None
        for frame in range(min(keys), len(names)):
            if (box := keys.get(frame, box)).attrib["outside"] != "1":
                add(frame, track.attrib["label"], box)
    correct(root)
    ElementTree(root).write(folder / "annotations.xml", encoding="utf-8", xml_declaration=True)
    return folder


def _read_labels(file):
    labels = json.loads(file.read_text())
    for attribute in (attribute for label in labels for attribute in label["attributes"]):
        assert attribute["input_type"] in ("select", "text")
        assert attribute["default_value"] in attribute["values"]
        assert len(set(attribute["values"])) == len(attribute["values"])
    assert len({label["name"] for label in labels}) == len(labels)
    return {label["name"]: label for label in labels}
