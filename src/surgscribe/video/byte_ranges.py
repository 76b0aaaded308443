"""Read stretches of a file as if they were a file of their own."""

import io
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, BinaryIO


class ByteRanges(io.RawIOBase):
    def __init__(self, file: BinaryIO, ranges: Sequence[range]) -> None:
        self._file, self._ranges = file, ranges
        self._starts = list(accumulate(map(len, ranges), initial=0))
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._starts[-1])[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._starts[-1]:
            return 0
        at = bisect_right(self._starts, self._position) - 1
        rest = self._ranges[at][self._position - self._starts[at] :]
        self._file.seek(rest.start)
        data = self._file.read(min(len(buffer), len(rest)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
