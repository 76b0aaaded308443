"""Find the video or the images that a clip labels, and when each of its frames is shown.

Names in an export are only ever looked up among the folder's own files, and never opened as paths.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import composed, plain
from surgscribe.core.scene import Scene
from surgscribe.core.streams import grouped
from surgscribe.datasets.files import files_below
from surgscribe.datasets.image_names import (
    ASSUMED_RATE,
    MISCOUNT,
    PLAIN_FOLDERS,
    as_path,
    clock_rate,
    usual_step,
)
from surgscribe.datasets.scenes.exports.clips import Clip
from surgscribe.datasets.scenes.exports.files import Export
from surgscribe.datasets.shapes import Size
from surgscribe.datasets.sizes import stored_picture, turn_for
from surgscribe.video.footage import open_footage
from surgscribe.video.images import IMAGE_SUFFIXES
from surgscribe.video.sources import VIDEO_SUFFIXES, VideoFile, group_videos, recorded_rate
from surgscribe.video.windows import Seconds

_DEPTH = 6


class Footage(NamedTuple):
    sequence: str
    video: Path | None
    starts: Seconds | None
    """The video's frame times, where the clip counts its frames."""
    rate: float | None
    uses_images: bool
    image: Path | None = None
    """That of the clip's last frame."""
    video_start: float = 0.0
    first_frame: int = 0
    """Where the clip's video begins, in an operation that was recorded in several files."""


class Pictures:
    """The videos and images in a data set's folder."""

    def __init__(self, root: Path, exports: Sequence[Export]) -> None:
        self.root = root
        self._homes = {export.home for export in exports}
        files = files_below(root, _DEPTH)
        self._videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
        self._images = grouped(
            (plain(file.stem), file) for file in files if file.suffix.lower() in IMAGE_SUFFIXES
        )
        self._frame_times = cache(lambda video: open_footage(VideoFile(video)).times.starts)
        self._stored = cache(stored_picture)
        self._recordings = {
            path: whole for whole in group_videos(self._videos) for path in whole.paths
        }

    def image(self, export: Export, clip: Clip, frame: int) -> Path | None:
        picture = clip.picture(frame)
        if export.is_loose:
            return file if (file := export.path / picture.name).is_file() else None
        found = self._image(export, clip, as_path(picture.name))
        if picture.original and not found:
            # The first task's image has that name too, so only its folder can tell.
            found = self._image(export, clip, as_path(picture.original))
            return found if found and plain(clip.task) in map(plain, found.parts) else None
        return found

    def fitted(self, scene: Scene, size: Size | None, export: Export) -> Scene:
        """With the shapes that were drawn on a picture of `size` put on the scene's own."""
        if not (size and (file := scene.image or scene.video)):
            return scene
        has_shapes = scene.anatomy or any(tool.box for tool in scene.instruments)
        if not (stored := self._stored(file)) or not has_shapes:
            return scene
        turn = turn_for(size, file, stored, export.path)
        tools = (replace(tool, box=tool.box and turn(tool.box)) for tool in scene.instruments)
        regions = (region.moved(turn) for region in scene.anatomy)
        return replace(scene, instruments=tuple(tools), anatomy=tuple(regions))

    def _image(self, export: Export, clip: Clip, name: PurePosixPath) -> Path | None:
        stem = name.stem if name.suffix.lower() in IMAGE_SUFFIXES else name.name
        folder = plain(name.parent.name)
        hints = {plain(h) for h in (clip.name, clip.task, clip.split, export.name, export.split)}
        found = self._own(self._images.get(plain(stem), ()), export)
        if folder not in PLAIN_FOLDERS and plain(clip.name).endswith(folder):
            # The folder is all that tells this video's frames from another's.
            found = [file for file in found if folder in map(plain, file.parent.parts)]

        def fit(file: Path) -> tuple[int, ...]:
            folders = list(map(plain, file.relative_to(self.root).parent.parts))
            return (
                file.is_relative_to(export.home),
                folders[-1:] == [folder],
                len(hints.intersection(folders)),
                file.parent == export.path.parent,
                file.suffix.lower() == name.suffix.lower(),
            )

        return _best(found, fit, f"the image {name.name!r} of {export.path}")

    def footage(self, export: Export, clip: Clip) -> Footage:
        # Frames taken out at a lower rate may be named as the first frames are, but not the last.
        image = self.image(export, clip, clip.frames[-1])
        name = composed(clip.name or as_path(clip.video_file).stem or clip.task or export.name)
        by_clock = clock_rate({frame: picture.name for frame, picture in clip.pictures.items()})
        video = None if by_clock else self._video(export, clip, required=image is None)
        if video and (clip.counts_frames or self._covers(clip, video)):
            starts = self._frame_times(video)
            if clip.frames[-1] >= len(starts) + MISCOUNT:
                raise SurgscribeError(
                    f"{export.path} goes up to frame {clip.frames[-1]}, but {video} has "
                    f"{len(starts)} frames. Put the very video that was labelled beside it."
                )
            whole = self._recordings[video]
            earlier = whole.paths[: whole.paths.index(video)]
            return Footage(
                *(self._sequence(whole), video, starts, None, not clip.counts_frames),
                video_start=open_footage(whole).part_starts[len(earlier)] if earlier else 0.0,
                first_frame=sum(len(self._frame_times(part)) for part in earlier),
            )
        if video and image is None:
            raise SurgscribeError(
                f"{export.path} numbers the images of {name} up to {clip.frames[-1]}, and {video} "
                f"has {len(self._frame_times(video))} frames, so they may not be its frame "
                'numbers. Put the images beside the export, or export as "CVAT for images".'
            )
        if image is None and export.holds_images:
            raise SurgscribeError(
                f"The images of {name} are inside {export.archive}. Unzip it and give the folder."
            )
        rate = by_clock or clip.rate or (recorded_rate(image.parent) if image else None)
        if clip.counts_frames:
            return Footage(name, None, None, rate or ASSUMED_RATE, image is not None, image)
        return Footage(name, None, None, rate, True, image)

    def _video(self, export: Export, clip: Clip, required: bool) -> Path | None:
        own = self._own(self._videos, export)
        stated = clip.video_file or clip.name
        for name in filter(None, [stated] if clip.name else [stated, clip.task, export.name]):
            keys = {plain(as_path(name).name), plain(as_path(name).stem)}
            named = [v for v in own if keys & {plain(v.stem), plain(v.name)}]
            if named := named or [
                v for v in own if plain(v.parent.name) in keys - {plain(self.root.name)}
            ]:
                return _best(
                    named,
                    lambda v: (
                        v.is_relative_to(export.home),
                        plain(clip.task) in map(plain, v.parent.parts),
                        plain(v.name) == plain(stated),
                    ),
                    f"the video of {export.path}",
                )
        near = [video for video in own if video.is_relative_to(export.home)] or own
        if len(near) == 1 and not clip.name:
            # A video that was renamed since is known by its length.
            missing = len(self._frame_times(near[0])) - 1 - clip.frames[-1] if stated else 0
            if abs(missing) < MISCOUNT + usual_step(clip.frames):
                return near[0]
        if near and required and (clip.counts_frames or not self._images):
            wanted = f"labels {stated!r}" if stated else "does not name its video"
            raise SurgscribeError(
                f"{export.path} {wanted}, and {self.root} has {name_some(v.name for v in near)}. "
                "Add the video, or give it and its export the same name, as in case1.mp4 and "
                "case1.xml."
            )
        return None

    def _own(self, files: Iterable[Path], export: Export) -> list[Path]:
        """Without those in the folder of another export."""
        home = export.home
        others = {other for other in self._homes if not home.is_relative_to(other)}
        return [file for file in files if not others or others.isdisjoint(file.parents)]

    def _covers(self, clip: Clip, video: Path) -> bool:
        """Images taken out at a lower rate are numbered up to half of the frames at most."""
        frames = len(self._frame_times(video))
        return (
            frames / 2 + 1 < clip.frames[-1] + usual_step(clip.frames)
            and clip.frames[-1] < frames + MISCOUNT
        )

    def _sequence(self, whole: VideoFile) -> str:
        names = Counter(plain(other.name) for other in set(self._recordings.values()))
        folder = whole.path.parent.relative_to(self.root)
        return composed(
            whole.name if names[plain(whole.name)] == 1 else (folder / whole.name).as_posix()
        )


def _best(files: list[Path], fit: Callable[[Path], tuple[int, ...]], wanted: str) -> Path | None:
    if len(files) > 1:
        files = sorted(files, key=fit, reverse=True)
        if fit(files[0]) == fit(files[1]):
            raise SurgscribeError(
                f"Both {files[0]} and {files[1]} could be {wanted}. "
                "Keep each export in a folder of its own, with its pictures."
            )
    return files[0] if files else None
