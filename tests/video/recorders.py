"""Files as recorders write them, which no encoder at hand makes."""

import re
from fractions import Fraction

import av
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.uid import MPEG4HP41, VideoEndoscopicImageStorage

PATIENT = "Mustermann"


def wrap_in_dicom(path, data, syntax=MPEG4HP41, fragments=1):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.SOPClassUID, dataset.SOPInstanceUID = VideoEndoscopicImageStorage, "2.25.7"
    dataset.PatientName = f"{PATIENT}^Erika"
    dataset.PixelData = encapsulate([data], fragments, has_bot=fragments > 1)
    dataset["PixelData"].VR = "OB"
    dataset.save_as(path, enforce_file_format=True)
    return path


def _golomb(*values):
    return "".join(f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1) for value in values)


def _aligned(bits):
    return bits + "0" * (-len(bits) % 8)


def _unit(header, bits):
    bits = _aligned(bits + "1")
    payload = int(bits, 2).to_bytes(len(bits) // 8)
    return bytes([0, 0, 0, 1, header]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", payload)


def write_fields(path, frames, is_split=lambda number: True):
    """25 fps H.264 of raw macroblocks, 16 by 32. Frame n has the luma 16 + n % 200.

    The frames for which `is_split` holds are coded as two fields, in a packet each.
    """
    timing = f"00001{1:032b}{50:032b}10000"
    # High profile, with one scaling list that stops after its first value.
    high = f"{100:08b}{30:016b}" + _golomb(0, 1, 0, 0) + "011" + _golomb(1, 18) + "0" * 7
    sps = high + _golomb(2, 0, 4, 2) + "0" + _golomb(0, 0) + "00101" + timing
    pps = _golomb(0, 0) + "00" + _golomb(0, 0, 0) + "000" + _golomb(0, 0, 0) + "000"
    raw, ticks = path.with_name("fields.h264"), []
    with raw.open("wb") as file:
        for number in range(frames):
            place = number % 25
            for field in (0, 1) if is_split(number) else (None,):
                is_key = not place and not field
                bits = _golomb(0, 7, 0) + f"{place:06b}" + ("0" if field is None else f"1{field}")
                bits += _golomb(number // 25) * is_key + f"{2 * place + (field or 0):08b}"
                bits += "0" * (1 + is_key) + _golomb(0)
                for _ in range(2 if field is None else 1):
                    bits = _aligned(bits + _golomb(25))
                    bits += f"{16 + number % 200:08b}" * 256 + f"{128:08b}" * 128
                file.write((_unit(0x67, sps) + _unit(0x68, pps)) * is_key)
                file.write(_unit(0x65 if is_key else 0x41, bits))
                ticks.append((2 * number + (field or 0), 2 if field is None else 1))
    if path.suffix == ".h264":
        return raw.rename(path)
    with av.open(str(raw)) as source, av.open(str(path), "w") as container:
        stream = container.add_stream_from_template(source.streams.video[0])
        for packet, (tick, duration) in zip(source.demux(), ticks, strict=False):
            packet.stream, packet.time_base = stream, Fraction(1, 50)
            packet.pts, packet.dts, packet.duration = tick, tick, duration
            container.mux(packet)
    raw.unlink()
    return path
