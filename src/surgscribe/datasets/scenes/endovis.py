"""EndoVis-18 and TORS, which share a layout: a folder for each sequence, an XML file a frame."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from surgscribe.core.errors import SurgscribeError, name_some, suggest
from surgscribe.core.vocabulary import load_vocabulary
from surgscribe.datasets.files import child, descend, entries, numbered_files, numbered_images
from surgscribe.datasets.scenes.annotation_xml import read_annotation
from surgscribe.datasets.scenes.caption_lists import CaptionList, caption_files, read_caption_lists
from surgscribe.datasets.scenes.scene_set import (
    ReadOptions,
    SceneSet,
    caption_or_none,
    standard_splits,
)

_FEATURE_ENDINGS = ("_node_features.npy", "_features.hdf5")


@dataclass(frozen=True)
class XmlLayout:
    name: str
    prefix: str
    splits: Mapping[str, tuple[int, ...]]

    def recognises(self, path: Path) -> bool:
        return bool(self._sequence_folders(self._root(path)))

    def read(self, path: Path, options: ReadOptions) -> SceneSet:
        """Read the data set at `path`, or the one whose set of captions `path` is."""
        root = self._root(path)
        folders = self._sequence_folders(root)
        vocabulary = options.vocabulary or load_vocabulary(self.name)
        sets = [*descend(root, "annotations.*"), *descend(root, "annotations.*", ".*")]
        listed = read_caption_lists(sets if root == path else [path], self.prefix)
        feature_folders = _feature_folders(root, folders, listed, options.features)
        unused = dict(listed.captions) if listed else {}
        scenes = []
        for number, folder in folders.items():
            images = numbered_images(child(folder, "resized_frames"))
            images |= numbered_images(child(folder, "left_frames"))
            features = {}
            if len(feature_folders) == 1:
                features = numbered_files(folder / feature_folders[0], *_FEATURE_ENDINGS)
            for frame, file in _xml_files(folder).items():
                scene = read_annotation(file, f"{self.prefix}{number}", frame, vocabulary)
                text = unused.pop((number, frame), None) if listed else scene.caption
                scene = replace(scene, image=images.get(frame), features=features.get(frame))
                scenes.append(replace(scene, caption=caption_or_none(text)))
        if lost := [f"{self.prefix}{n}/frame{frame:03d}" for n, frame in unused if n in folders]:
            raise SurgscribeError(
                f"{root} has captions for {name_some(lost)}, but no XML file for them. "
                "Restore the files, or take those captions out of the list."
            )
        members = {
            split: [f"{self.prefix}{number}" for number in numbers]
            for split, numbers in self.splits.items()
        }
        # The published splits hold the captioned frames only.
        splits, absent = standard_splits(members, [s for s in scenes if s.caption] or scenes)
        return SceneSet(
            name=self.name,
            path=root,
            scenes=tuple(scenes),
            vocabulary=vocabulary,
            splits=splits,
            absent=absent,
            feature_folders=feature_folders,
        )

    def _root(self, path: Path) -> Path:
        above = path.absolute().parents[:2] if caption_files(path) else ()
        return next((root for root in above if self._sequence_folders(root)), path)

    def _sequence_folders(self, root: Path) -> dict[int, Path]:
        return dict(
            sorted(
                (int(match[1]), folder)
                for folder in root.glob("*")
                if (match := re.fullmatch(rf"{self.prefix}(\d+)", folder.name, re.IGNORECASE))
                and any(path.is_dir() for path in entries(folder, "xml|xml_new"))
            )
        )


def _xml_files(folder: Path) -> dict[int, Path]:
    return next(
        filter(None, (numbered_files(xml, ".xml") for xml in entries(folder, "xml|xml_new"))), {}
    )


def _feature_folders(
    root: Path, folders: dict[int, Path], listed: CaptionList | None, wanted: str | None
) -> tuple[str, ...]:
    """The folder asked for, else those that the captions point to, else all that exist."""
    present = {
        candidate.relative_to(folder).as_posix()
        for folder in folders.values()
        for candidate in (*folder.iterdir(), *folder.glob("vsgat/*"))
        if candidate.name != "xml" and numbered_files(candidate, *_FEATURE_ENDINGS)
    }
    if wanted is None:
        named = present & listed.feature_folders if listed else set()
        return tuple(sorted(named or present))
    if wanted not in present:
        remedy = suggest(wanted, sorted(present)) if present else "Download the released features."
        raise SurgscribeError(f"The sequences of {root} have no features in {wanted!r}. {remedy}")
    return (wanted,)


_FIT, _DEV = (2, 3, 4, 6, 7, 10, 12, 14, 15), (9, 11)
ENDOVIS = XmlLayout(
    "endovis18", "seq_", {"train": _FIT + _DEV, "fit": _FIT, "dev": _DEV, "test": (1, 5, 16)}
)
TORS = XmlLayout(
    "tors",
    "",
    {
        "train": (2, 4, 5, 6, 7, 9, 11, 12, 13, 14, 15, 18, 19, 20),
        "val": (1, 8, 16),
        "test": (3, 10, 17),
    },
)
