"""Find the video inside a DICOM file. Only its encoding is looked at, and no patient's tag."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from surgscribe.core.errors import SurgscribeError

_PIXEL_DATA = struct.pack("<HH", 0x7FE0, 0x0010)
_ELEMENT_HEADER, _ITEM_HEADER = 12, 8


def is_dicom(file: BinaryIO) -> bool:
    file.seek(128)
    return file.read(4) == b"DICM"


def holds_video(path: Path) -> bool:
    """Whether a file is DICOM that wraps a video. One that cannot be read is not."""
    try:
        with path.open("rb") as file:
            if found := is_dicom(file):
                _require_video(path)
            return found
    except (OSError, SurgscribeError):
        return False


def video_ranges(file: BinaryIO, path: Path) -> list[range]:
    """The bytes of its fragments, which together are an MP4 file or an MPEG stream."""
    from pydicom import dcmread
    from pydicom.encaps import parse_basic_offsets, parse_fragments

    _require_video(path)
    with _parsing(path):
        file.seek(0)
        dcmread(file, stop_before_pixels=True, defer_size=1024)
        if not file.read(_ELEMENT_HEADER).startswith(_PIXEL_DATA):
            raise ValueError
        parse_basic_offsets(file)
        ranges, size = [], path.stat().st_size
        for item in parse_fragments(file)[1]:
            file.seek(item)
            (length,) = struct.unpack("<4xI", file.read(_ITEM_HEADER))
            ranges.append(range(file.tell(), min(file.tell() + length, size)))
    return ranges


def _require_video(path: Path) -> None:
    from pydicom.filereader import read_file_meta_info
    from pydicom.uid import MPEGTransferSyntaxes

    with _parsing(path):
        syntax = read_file_meta_info(path).TransferSyntaxUID
    if syntax not in MPEGTransferSyntaxes:
        raise SurgscribeError(
            f"{path} is a DICOM file without H.264, HEVC or MPEG-2 video. "
            "Export it from your viewer as MP4, or as PNG images."
        )


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    """pydicom's own warnings and errors may quote a tag, and are of many types."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception:
        raise SurgscribeError(f"{path} is a damaged DICOM file. Export it again.") from None
