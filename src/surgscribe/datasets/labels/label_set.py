"""Per-frame labels of one task, whatever format they were read from."""

import hashlib
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, look_up, name_some, suggest
from surgscribe.core.names import Names, class_key, natural_order, video_key, with_commas
from surgscribe.datasets.selection import choose
from surgscribe.scoring.workflow import Task

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

SINGLE_LABEL_TASKS = ("phase", "step", "action")
MULTI_LABEL_TASKS = ("tool", "instrument", "triplet", "verb", "target")
MAX_CLASSES = 500
MAX_SECONDS = 48 * 3600


class Numbering(NamedTuple):
    """How frames are counted: the number of the frame at time 0, and frames a second."""

    first: int = 0
    rate: float = 1.0

    def times(self, frames: NDArray[np.int64]) -> NDArray[np.float64]:
        return (frames - self.first) / self.rate


@dataclass(frozen=True)
class Dataset:
    """What holds for a data set in whichever format its labels come."""

    name: str
    procedure: str = "surgery"
    labels: Numbering = field(default_factory=Numbering)
    images: Numbering = field(default_factory=Numbering)
    fps: float = 1.0
    """Frames a second that are scored, and that fill a window."""
    first_class: int = 0
    """The number that label files give to the first class."""
    folders: tuple[str, ...] = ("videos", "frames")
    """Where videos or folders of images are kept."""
    splits: Mapping[str, Sequence[str]] = field(default_factory=dict)
    renumbered: Mapping[str, Numbering] = field(default_factory=dict)
    """The videos whose labels and images are numbered unlike the rest."""

    def of(self, video: str) -> Self:
        """As it holds for one video."""
        own = self.renumbered.get(video)
        return replace(self, labels=own, images=own) if own else self


@dataclass(frozen=True)
class Request:
    """What a reader is asked for."""

    root: Path
    task: str
    fold: int | None = None
    fps: float | None = None
    footage: Path | None = None


@dataclass(frozen=True)
class LabelledVideo:
    """A class index, or a row of class presence, for each frame number in ascending order."""

    name: str
    frames: NDArray[np.int64]
    labels: NDArray[Any]

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return replace(self, frames=self.frames[rows], labels=self.labels[rows])


@dataclass(frozen=True, repr=False)
class LabelSet:
    """One task of one data set."""

    root: Path
    """The folder in which footage is looked for."""
    dataset: Dataset
    task: Task
    videos: Sequence[LabelledVideo]
    split: str = "all"
    fold: int | None = None
    annotations: Path | None = None
    """An annotation file whose class descriptions are prompts."""
    problems: Sequence[str] = ()
    ignored: Mapping[int, str] = field(default_factory=dict)
    """The classes that were dropped, by their place in the data set's own list."""
    long_names: Mapping[str, str] = field(default_factory=dict)
    """For a class, another name by which prompts may call it."""
    typed_paths: Mapping[str, str] = field(default_factory=dict)
    """For each video of a table, how the table calls its footage."""

    def __repr__(self) -> str:
        return (
            f"<LabelSet {self.dataset.name}, {self.split}: {len(self)} videos, "
            f"{sum(map(len, self.videos))} frames, {len(self.task.classes)} {self.task.name}s>"
        )

    def __len__(self) -> int:
        return len(self.videos)

    def __getitem__(self, video: int | str) -> LabelledVideo:
        """A video, by its place or its name."""
        if isinstance(video, str):
            return look_up(dict(zip(self.names, self.videos, strict=True)), video, "video")
        return self.videos[video]

    @property
    def names(self) -> list[str]:
        return [video.name for video in self.videos]

    @property
    def fingerprint(self) -> str:
        """A digest of exactly these frames and their labels."""
        digest = hashlib.sha256()
        for video in self.videos:
            digest.update(f"{video_key(video.name)}:{len(video)}".encode())
            digest.update(video.frames.astype("<i8").tobytes())
            digest.update(video.labels.astype("<i2").tobytes())
        return fingerprint([digest.hexdigest(), len(self.task.classes)])

    def times(self, video: LabelledVideo) -> NDArray[np.float64]:
        """Seconds from the start of the video."""
        return self.dataset.of(video.name).labels.times(video.frames)

    def members(self, split: str) -> list[str]:
        """Those videos of a standard split that are here."""
        keys = set(map(video_key, self.dataset.splits.get(split, ())))
        return [name for name in self.names if video_key(name) in keys]

    @property
    def on_both_sides(self) -> list[str]:
        tested = set(self.members("test"))
        return [name for name in self.members("train") if name in tested]

    def select(self, split: Names | int) -> Self:
        """Keep `all`, or splits and videos by name, number or range, as in `val,1,49-80`."""
        splits, names = choose(split, self.dataset.splits, self.names, self.root, "video")
        for standard in splits:
            members, expected = self.members(standard), len(self.dataset.splits[standard])
            if not members:
                raise SurgscribeError(
                    f"{self.root} holds no video of the {standard} split, only "
                    f"{name_some(self.names)}. Name videos that are there, or `all`."
                )
            if len(members) < expected:
                logger.warning(
                    "Only %d of the %d videos of the %s split are here: %s.",
                    *(len(members), expected, standard, name_some(members)),
                )
            names.update(members)
        text = with_commas(split) or ""
        text = splits[0] if splits == [text.strip().lower()] else text
        return self if text == "all" else replace(self.keep(names), split=text)

    def select_test(self, split: str | None) -> Self:
        """As `select`, but by default the test split, or every video where none of it is here."""
        if split is None and not self.members("test"):
            if self.dataset.splits:
                logger.warning("No video of the test split is here, so all videos are used.")
            return self
        return self.select(split or "test")

    def keep(self, names: Collection[str]) -> Self:
        wanted = set(names)
        return replace(self, videos=[video for video in self.videos if video.name in wanted])

    def sampled(self) -> Self:
        """Thin labels that are denser than the rate at which frames are scored."""
        videos = []
        for video in self.videos:
            slots = np.floor(self.times(video) * self.dataset.fps + 1e-6)
            videos.append(video[np.flatnonzero(np.diff(slots, prepend=-np.inf))])
        return replace(self, videos=videos)

    def without(self, classes: Iterable[str]) -> Self:
        """Drop classes, and in a single-label task the frames that have them."""
        known = {class_key(name): index for index, name in enumerate(self.task.classes)}
        kept = np.ones(len(self.task.classes), dtype=bool)
        for name in classes:
            if class_key(name) not in known:
                raise SurgscribeError(f"Unknown class {name!r}. {suggest(name, self.task.classes)}")
            kept[known[class_key(name)]] = False
        if not kept.any():
            raise SurgscribeError("Every class is ignored, so nothing is left to recognise.")
        if self.task.multi_label:
            videos = [replace(video, labels=video.labels[:, kept]) for video in self.videos]
        else:
            rows = (video[kept[video.labels]] for video in self.videos)
            videos = [replace(v, labels=(kept.cumsum() - 1)[v.labels]) for v in rows if len(v)]
        names = tuple(name for name, keep in zip(self.task.classes, kept, strict=True) if keep)
        ignored = {at: name for at, name in enumerate(self.task.classes) if not kept[at]}
        return replace(self, task=replace(self.task, classes=names), videos=videos, ignored=ignored)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each labelled frame, with its class or with a column for each class."""
        import pandas as pd

        classes, tables = list(self.task.classes), []
        for video in self.videos:
            place = {"video": video.name, "frame": video.frames, "time": self.times(video)}
            if self.task.multi_label:
                values = pd.DataFrame(video.labels, columns=classes)
            else:
                names = pd.Categorical.from_codes(video.labels, pd.Index(classes))
                values = pd.DataFrame({self.task.name: names})
            tables.append(pd.concat([pd.DataFrame(place), values], axis=1))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def classes_among(names: Iterable[str], source: object) -> tuple[str, ...]:
    """In natural order, each in the spelling that comes first."""
    spellings = {class_key(name): name for name in reversed(dict.fromkeys(names)) if name}
    if not spellings:
        raise SurgscribeError(f"{source} names no class. Fill in its rows.")
    if len(spellings) > MAX_CLASSES:
        raise SurgscribeError(
            f"{source} has {len(spellings)} different values ({name_some(spellings.values(), 3)}). "
            f"Give between 1 and {MAX_CLASSES} classes, or check --task."
        )
    return tuple(spellings[key] for key in sorted(spellings, key=natural_order))


def in_order(videos: Iterable[LabelledVideo], source: Path) -> list[LabelledVideo]:
    """Sort videos by name, and refuse two sets of labels for one video."""
    by_key: dict[str, LabelledVideo] = {}
    for video in sorted(videos, key=lambda video: natural_order(video.name)):
        if (other := by_key.setdefault(video_key(video.name), video)) is not video:
            raise SurgscribeError(
                f"{source} has labels for both {other.name!r} and {video.name!r}, which name the "
                "same video. Remove or rename one."
            )
    return list(by_key.values())


def video_of_classes(
    name: str, classes: Mapping[int, Collection[int]], task: Task, source: object
) -> LabelledVideo:
    """From each frame's classes. A single-label task keeps the frames that have just one."""
    present = np.zeros((len(classes), len(task.classes)), dtype=bool)
    for row, own in enumerate(classes.values()):
        present[row, list(own)] = True
    video = labelled_video(name, list(classes), present, source)
    if task.multi_label:
        return video
    video = video[video.labels.sum(axis=1) == 1]
    return replace(video, labels=video.labels.argmax(axis=1))


def labelled_video(name: str, frames: Any, labels: NDArray[Any], source: object) -> LabelledVideo:
    """Put rows in the order of their frames, and refuse a frame that is labelled twice."""
    try:
        numbers = np.asarray(frames, dtype=np.int64)
    except OverflowError as error:
        raise SurgscribeError(f"{source} has a frame number past any video. Correct it.") from error
    video = LabelledVideo(name, numbers, labels)
    if (np.diff(numbers) <= 0).any():
        video = video[np.argsort(numbers, kind="stable")]
    if len(repeated := np.unique(video.frames[1:][np.diff(video.frames) == 0])):
        raise SurgscribeError(
            f"{source} repeats frame {name_some(repeated)} of {name}. Keep one row for each frame."
        )
    if len(video) and video.frames[0] < 0:
        raise SurgscribeError(f"{source} has the negative frame {video.frames[0]}. Correct it.")
    return video
