"""Put the two fields of a field-coded H.264 frame into one packet (ITU-T H.264, 7.3).

FFmpeg hands out a packet for each field, and does not say which packets those are.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import av

_START_CODE = re.compile(b"\x00\x00\x01")
_SLICE, _IDR_SLICE, _SPS = 1, 5, 7
_PROFILES_WITH_CHROMA_FORMAT = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


class _Field(NamedTuple):
    frame_num: int
    is_bottom: bool


class _Bits:
    def __init__(self, unit: bytes) -> None:
        payload = unit[1:].replace(b"\x00\x00\x03", b"\x00\x00")
        self._value, self._left = int.from_bytes(payload), 8 * len(payload)

    def fixed(self, count: int) -> int:
        """Raises ValueError past the end."""
        self._left -= count
        return self._value >> self._left & (1 << count) - 1

    def golomb(self) -> int:
        zeros = 0
        while not self.fixed(1):
            zeros += 1
        return (1 << zeros) - 1 + self.fixed(zeros)


def whole_frames(packets: Iterator[Any], extradata: bytes) -> Iterator[Any]:
    """`extradata` is the stream's, with its sequence parameter set."""
    length_bytes = 0
    if extradata[:1] == b"\x01" and len(extradata) > 8:  # As MP4 and Matroska store it.
        length_bytes, units = (extradata[4] & 3) + 1, [extradata[8:]]
    else:
        units = _START_CODE.split(extradata)
    sps = next((unit for unit in units if unit and unit[0] & 31 == _SPS), b"")
    with suppress(ValueError):
        if frame_num_bits := _frame_num_bits(_Bits(sps)):
            return _paired(packets, length_bytes, frame_num_bits)
    return packets


def as_read(packet: Any) -> Any:
    """A packet, or a pair's first field, which alone knows its `pos` and `is_discard`."""
    return packet if packet.opaque is None else packet.opaque


def _paired(packets: Iterator[Any], length_bytes: int, frame_num_bits: int) -> Iterator[Any]:
    first, awaited = None, None
    for packet in packets:
        field = _lone_field(bytes(packet), length_bytes, frame_num_bits)
        if first is not None and field == awaited:
            yield _pair(first, packet)
            first = None
            continue
        if first is not None:
            yield first
        if field:
            first, awaited = packet, _Field(field.frame_num, not field.is_bottom)
        else:
            first = None
            yield packet
    if first is not None:
        yield first


def _pair(first: Any, second: Any) -> Any:
    pair = av.Packet(first.size + second.size)  # Allocated by FFmpeg, with the padding it needs.
    pair.update(bytes(first) + bytes(second))
    pair.pts, pair.dts, pair.opaque = first.pts, first.dts, first
    pair.duration = (first.duration or 0) + (second.duration or 0)
    pair.is_keyframe, pair.is_corrupt = first.is_keyframe, first.is_corrupt or second.is_corrupt
    return pair


def _lone_field(data: bytes, length_bytes: int, frame_num_bits: int) -> _Field | None:
    """The packet's field, unless it holds a whole frame."""
    fields = set()
    for start in _unit_starts(data, length_bytes):
        if (unit := data[start : start + 24]) and unit[0] & 31 in (_SLICE, _IDR_SLICE):
            with suppress(ValueError):
                bits = _Bits(unit)
                for _ in ("first_mb_in_slice", "slice_type", "pic_parameter_set_id"):
                    bits.golomb()
                frame_num = bits.fixed(frame_num_bits)
                if not bits.fixed(1):  # field_pic_flag
                    return None
                fields.add(_Field(frame_num, bool(bits.fixed(1))))
    return fields.pop() if len(fields) == 1 else None


def _unit_starts(data: bytes, length_bytes: int) -> Iterator[int]:
    if not length_bytes:
        yield from (found.end() for found in _START_CODE.finditer(data))
        return
    at = 0
    while at < len(data) and (length := int.from_bytes(data[at : at + length_bytes])):
        yield at + length_bytes
        at += length_bytes + length


def _frame_num_bits(sps: _Bits) -> int:
    """The width of a slice's `frame_num`, or 0 for a stream that cannot hold fields."""
    profile = sps.fixed(24) >> 16
    sps.golomb()  # seq_parameter_set_id
    if profile in _PROFILES_WITH_CHROMA_FORMAT:
        is_444 = sps.golomb() == 3
        if is_444 and sps.fixed(1):  # Separate colour planes, which FFmpeg does not decode.
            return 0
        sps.golomb(), sps.golomb(), sps.fixed(1)  # Bit depths, and transform bypass.
        for matrix in range((12 if is_444 else 8) * sps.fixed(1)):
            if sps.fixed(1):
                _skip_scaling_list(sps, 16 if matrix < 6 else 64)
    frame_num_bits = sps.golomb() + 4
    if (order_type := sps.golomb()) == 0:
        sps.golomb()
    elif order_type == 1:
        sps.fixed(1), sps.golomb(), sps.golomb()
        for _ in range(sps.golomb()):
            sps.golomb()
    sps.golomb(), sps.fixed(1), sps.golomb(), sps.golomb()  # References, gaps, width and height.
    return 0 if sps.fixed(1) else frame_num_bits  # frame_mbs_only_flag


def _skip_scaling_list(sps: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = sps.golomb()
        if not (scale := (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256):
            return
