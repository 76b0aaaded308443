"""Find where MPEG transport streams were joined end to end (ISO/IEC 13818-1).

FFmpeg keeps to the programme, codec and pixel shape that a file begins with, so each of the
joined streams is opened by itself.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

_PACKET = 188
_BLOCK = 1 << 22
_LOOKAHEAD = 1000 * _PACKET
"""Bytes after the list of programmes within which a programme's own table is expected."""
_PROGRAMMES = re.compile(rb"\x47\x40\x00[\x10-\x1f]\x00\x00[\xb0-\xb3]")
"""The start of a packet with the program association table."""
_VIDEO_TYPES = {0x01, 0x02, 0x10, 0x1B, 0x24}
_Layout = tuple[tuple[int, int], ...]


def joined_streams(path: Path, resets: Sequence[range]) -> list[range]:
    """The bytes of each stream. `resets` are the bytes between two frames on different clocks."""
    tables = list(_tables(path))
    starts = [start for start, _ in tables]
    known = [table for table in tables if table[1]]
    # A layout counts once it is repeated, as a damaged table differs too.
    steady = [table for table, following in pairwise(known) if table[1] == following[1]]
    joins = {start for (_, before), (start, layout) in pairwise(steady) if layout != before}
    for between in resets:
        inside = starts[bisect_left(starts, between.start) : bisect_left(starts, between.stop)]
        if joins.isdisjoint(inside):
            joins.update(inside[-1:])
    return [range(*ends) for ends in pairwise([0, *sorted(joins), path.stat().st_size])]


def _tables(path: Path) -> Iterator[tuple[int, _Layout]]:
    with path.open("rb") as file:
        for offset in range(0, path.stat().st_size, _BLOCK):
            file.seek(offset)
            data = file.read(_BLOCK + _LOOKAHEAD)
            for found in _PROGRAMMES.finditer(data):
                if found.start() < _BLOCK:
                    yield offset + found.start(), _video_layout(data, found.start())


def _video_layout(data: bytes, start: int) -> _Layout:
    """The type and PID of the first programme's videos, from the tables at `start`."""
    listed = _section(data[start : start + _PACKET])
    programmes = (listed[at : at + 4] for at in range(0, len(listed) - 3, 4))
    if not (first := next((row for row in programmes if any(row[:2])), None)):
        return ()
    header = bytes([0x47, 0x40 | first[2] & 0x1F, first[3]])
    if (place := data.find(header, start, start + _LOOKAHEAD)) < 0:
        return ()
    packet = data[place : place + _PACKET]
    if packet[4:6] != b"\x00\x02":  # Not the start of a program map table.
        return ()
    table, layout = _section(packet), []
    at = 4 + _number(table[2:4], 12)
    while at + 5 <= len(table):
        if table[at] in _VIDEO_TYPES:
            layout.append((table[at], _number(table[at + 1 : at + 3], 13)))
        at += 5 + _number(table[at + 3 : at + 5], 12)
    return tuple(layout)


def _section(packet: bytes) -> bytes:
    """A table's rows, without its header and checksum."""
    return packet[13 : 4 + _number(packet[6:8], 12)]


def _number(two_bytes: bytes, bits: int) -> int:
    return int.from_bytes(two_bytes) & (1 << bits) - 1
