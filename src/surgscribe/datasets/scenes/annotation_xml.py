"""One frame's XML file: Pascal VOC's, and the variant of it that EndoVis-18 and TORS have."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.numerals import number_in
from surgscribe.core.reading import read_bytes
from surgscribe.core.scene import Box, Instrument, Scene, Tissue
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.datasets.scenes.own_labels import doing

_TISSUES = ("kidney", "tissue")
_USUAL_SIZE = 1280.0, 1024.0


def read_annotation(path: Path, sequence: str, frame: int, vocabulary: Vocabulary) -> Scene:
    root = parse_xml(path)
    width, height = _USUAL_SIZE if root.find("size") is None else size_of(root, path)

    def box(element: Element) -> Box:
        left, top, right, bottom = corners_of(element, path)
        # The last row and column belong to the box.
        return Box(left / width, top / height, (right + 1) / width, (bottom + 1) / height)

    def instrument(element: Element) -> Instrument:
        name, action = (text_of(element, tag, path) for tag in ("name", "interaction"))
        return vocabulary.respell(doing(name, box(element), action), path)

    objects = root.findall("objects")
    if not objects or (tissue := text_of(objects[0], "name", path).lower()) not in _TISSUES:
        raise SurgscribeError(
            f"{path} must list the tissue ({' or '.join(_TISSUES)}) as its first <objects>."
        )
    caption = (root.findtext("caption_hard") or root.findtext("caption") or "").strip()
    return Scene(
        id=f"{sequence}/{path.stem.lower()}",
        sequence=sequence,
        time=float(frame),
        instruments=tuple(map(instrument, objects[1:])),
        tissue=Tissue(tissue, box(objects[0])),
        caption=caption,
    )


def parse_xml(path: Path) -> Element:
    try:
        return ElementTree.fromstring(read_bytes(path, limit=1 << 22))
    except (ParseError, ValueError, LookupError) as error:
        raise SurgscribeError(f"{path} is not usable XML: {error}. Repair it.") from error


def size_of(root: Element, path: Path) -> tuple[float, float]:
    width, height = (_number(root, f"size/{side}", path) for side in ("width", "height"))
    if min(width, height) <= 0:
        raise SurgscribeError(f"{path} gives an image size of {width} x {height}. Correct it.")
    return width, height


def corners_of(element: Element, path: Path) -> list[float]:
    return [_number(element, f"bndbox/{tag}", path) for tag in ("xmin", "ymin", "xmax", "ymax")]


def text_of(element: Element, tag: str, path: Path) -> str:
    if not (text := (element.findtext(tag) or "").strip()):
        raise SurgscribeError(f"{path} has <{element.tag}> without <{tag}>. Add it.")
    return text


def _number(element: Element, tag: str, path: Path) -> float:
    text = text_of(element, tag, path)
    if not math.isfinite(number := number_in(text)):
        raise SurgscribeError(f"{path} has {text!r} for <{tag}>. Give a number of pixels.")
    return number
