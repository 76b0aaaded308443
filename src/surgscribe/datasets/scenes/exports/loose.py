"""Data sets with a label file for each image: Pascal VOC's XML, and YOLO's text."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import plain
from surgscribe.core.reading import read_bytes, read_lines, without_copies
from surgscribe.core.streams import grouped
from surgscribe.datasets import yolo
from surgscribe.datasets.files import descend, expecting
from surgscribe.datasets.image_names import SPLIT_NAMES, as_path, place_images
from surgscribe.datasets.scenes.annotation_xml import corners_of, parse_xml, size_of, text_of
from surgscribe.datasets.scenes.exports import cvat
from surgscribe.datasets.scenes.exports.clips import Clip, Picture, Pieces, Span, clips_of
from surgscribe.datasets.shapes import Size, bounding_box, outline_of
from surgscribe.video.images import IMAGE_SUFFIXES, open_image

_KIND_OF_FILE = re.compile(
    r"(jpeg)?images?|imgs?|frames|labels?|annotations?|xmls?|voc(devkit|\d{4})?", re.IGNORECASE
)
"""Folders that part the images from their labels."""
_SPLIT_FOLDER = re.compile(rf"(?:obj_)?({'|'.join(SPLIT_NAMES)})(?:\d{{4}}|_data)?", re.IGNORECASE)


class LooseFiles:
    """A folder's images and label files, paired by their names."""

    def __init__(self, root: Path, files: list[Path]) -> None:
        self.root, self._files = root, files
        self._images: dict[str, dict[tuple[str, ...], Path]] = defaultdict(dict)
        for file in files:
            if file.suffix.lower() in IMAGE_SUFFIXES:
                self._images[plain(file.stem)].setdefault(self._place(file), file)

    def readers(self) -> Iterator[Callable[[], list[Clip]]]:
        """One for each of the two formats that is here."""
        for labels, is_of_kind, read in (
            ([f for f in self._files if f.suffix.lower() == ".xml"], _is_voc, self._read_voc),
            (list(filter(yolo.is_label_file, self._files)), self._is_yolo, self._read_yolo),
        ):
            folders = grouped((file.parent, file) for file in labels)
            if found := [files for files in folders.values() if is_of_kind(files)]:
                yield partial(read, found)

    def _is_yolo(self, files: list[Path]) -> bool:
        """Not so a detector's output, which lies in its own folders or has confidences."""
        if any(re.fullmatch(r"runs|predict\d*", name) for name in self._place(files[0])):
            return False
        paired = [file for file in files if self._image(file)]
        with suppress(SurgscribeError):
            for _, cells in (row for file in paired for row in yolo.rows(file)):
                is_numbers = all(re.fullmatch(r"[-+\d.,e]+", cell) for cell in cells)
                return is_numbers and len(cells) >= 5 and len(cells) != 6
        return bool(paired) and "labels" in map(plain, paired[0].parts[-3:-1])

    def _read_yolo(self, folders: list[list[Path]]) -> list[Clip]:
        pictures, stated = {}, []
        for files in folders:
            folder = yolo.YoloFolder(files, self.root)
            if not folder.names:
                raise SurgscribeError(
                    f"{files[0].parent} has YOLO labels, but nothing names their classes. Put the "
                    f"data.yaml, or a classes.txt with a name on each line, in {self.root}."
                )
            stated += yolo.stated_splits(files[0].parent, self.root)
            for file in folder.files:
                spans = [
                    Span(0, 1, tool.name, {}, tool.box, pieces=partial(_pieces, polygon, (1, 1)))
                    for tool, polygon in folder.read_outlined(file)
                ]
                pictures[self._image(file) or file.with_suffix(".jpg")] = None, spans
        # YOLO needs no file for an empty picture. But where most have none, labelling has stopped.
        others = self._images_beside(pictures)
        labelled, lacking = (Counter(file.parent for file in files) for files in (pictures, others))
        empty = [file for file in others if lacking[file.parent] <= labelled[file.parent]]
        return self._clips(pictures | {file: (None, []) for file in empty}, stated)

    def _read_voc(self, folders: list[list[Path]]) -> list[Clip]:
        pictures = {}
        for file in (file for files in folders for file in without_copies(files)):
            if cvat.looks_like(read_bytes(file)):
                continue
            root = parse_xml(file)
            named = file.with_name(f"{as_path(root.findtext('filename') or file.name).stem}.xml")
            image = self._image(file) or self._image(named)
            # Some tools write no size, or 0 x 0.
            is_sized = (root.findtext("size/width") or "").strip("0. \n\t")
            size = size_of(root, file) if is_sized or not image else open_image(image).size
            spans = []
            with expecting(file, "usable Pascal VOC", "Correct it."):
                for shape in root.findall("object"):
                    stated = {child.tag: child.text for child in shape} | {
                        a.findtext("name", ""): a.findtext("value") for a in shape.iter("attribute")
                    }
                    attributes = {plain(key): value or "" for key, value in stated.items()}
                    polygon = _voc_polygon(shape)
                    corners = (
                        polygon
                        if polygon and shape.find("bndbox") is None
                        else corners_of(shape, file)
                    )
                    box = bounding_box(zip(corners[::2], corners[1::2], strict=True), size)
                    name, pieces = text_of(shape, "name", file), partial(_pieces, polygon, size)
                    spans.append(Span(0, 1, name, attributes, box, pieces=pieces))
            pictures[image or file.with_suffix(".jpg")] = size, spans
        return self._clips(pictures, [])

    def _clips(
        self, pictures: Mapping[Path, tuple[Size | None, list[Span]]], stated: list[tuple[str, str]]
    ) -> list[Clip]:
        """`stated` are a data.yaml's splits."""
        files = sorted(pictures)
        listed = self._listed_splits({file.parent for file in files}, stated)
        names = []
        by_split: dict[str, list[int]] = defaultdict(list)
        for at, file in enumerate(files):
            folders = self._place(file)
            matches = [match[1] for name in folders if (match := _SPLIT_FOLDER.fullmatch(name))]
            folder, stem = _own_folder(folders), plain(file.stem)
            split = listed.get((folder, stem)) or listed.get(("", stem)) or "".join(matches[-1:])
            by_split[split or listed.get((folder, ""), "")].append(at)
            names.append(
                "/".join([*(f for f in folders if not _SPLIT_FOLDER.fullmatch(f)), file.name])
            )
        places = place_images(names)
        clips = []
        for split, members in by_split.items():
            found = [
                Picture(files[at].relative_to(self.root).as_posix(), *pictures[files[at]])
                for at in members
            ]
            base = Clip((), split=split, lists_unlabelled=False)
            clips += clips_of(found, [places[at] for at in members], base)
        clips[0].without_labels = len(self._images_beside(pictures))
        return clips

    def _listed_splits(
        self, folders: set[Path], stated: list[tuple[str, str]]
    ) -> dict[tuple[str, str], str]:
        """From such lists as ImageSets/Main/val.txt, by folder and stem, where "" stands for any.

        What is in two splits has none.
        """
        known = {_own_folder(folder.parts[len(self.root.parts) :]) for folder in folders}
        lists = {as_path(place).name: split for split, place in stated}
        pairs = [((_own_folder(as_path(place).parts), ""), split) for split, place in stated]
        # These lie a level deeper than the images, and so may be past the depth of the search.
        image_sets = (f for own in folders for f in descend(own.parent, "ImageSets", "Main", ".*"))
        for file in {*self._files, *image_sets}:
            if file.suffix.lower() != ".txt":
                continue
            name = file.stem.lower().removeprefix("autosplit_")
            if split := SPLIT_NAMES.get(name) or lists.get(file.name):
                for path in map(as_path, filter(None, map(str.strip, read_lines(file)))):
                    stem = plain(path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name)
                    folder = _own_folder(path.parent.parts)
                    pairs.append(((folder if folder in known else "", stem), split))
        return {key: own[0] for key, own in grouped(pairs).items() if len(set(own)) == 1}

    def _images_beside(self, pictures: Iterable[Path]) -> list[Path]:
        """The other images in the folders of these."""
        known = set(pictures)
        folders = {file.parent for file in known}
        images = (file for alike in self._images.values() for file in alike.values())
        beside = without_copies([file for file in images if file.parent in folders])
        return [file for file in beside if file not in known]

    def _image(self, label: Path) -> Path | None:
        alike = self._images.get(plain(label.stem), {})
        only = next(iter(alike.values())) if len(alike) == 1 else None
        place = self._place(label)
        return alike.get(place) or (only if only and not (place and self._place(only)) else None)

    def _place(self, file: Path) -> tuple[str, ...]:
        folders = file.parts[len(self.root.parts) : -1]
        return tuple(name for name in folders if not _KIND_OF_FILE.fullmatch(name))


def _voc_polygon(shape: Element) -> list[float]:
    """Roboflow writes <x1> and <y1>, and others <x> and <y> in each <pt>."""
    parts = shape.iterfind("polygon//*")
    return [float(part.text or "") for part in parts if re.fullmatch(r"[xy]\d*", part.tag)]


def _pieces(polygon: list[float], size: Size) -> Pieces:
    return [outline_of(polygon, size)]


def _own_folder(folders: Sequence[str]) -> str:
    """The innermost that may name a video, which is the same on any computer."""
    return next((plain(f) for f in reversed(folders) if not _KIND_OF_FILE.fullmatch(f)), "")


def _is_voc(files: list[Path]) -> bool:
    """Not so EndoVis-18's files, which have <objects>."""
    with suppress(SurgscribeError):
        for content in map(read_bytes, files):
            if re.search(rb"<annotation[\s>]", content[:4096]):
                return b"<objects>" not in content
    return False
