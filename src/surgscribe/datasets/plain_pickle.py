"""Read a pickle that holds only lists, dictionaries, numbers and short texts.

Other opcodes could run code, or make a few bytes demand all memory. A regular expression rules them
out, as `pickletools` takes ten times as long as loading does.
"""

import io
import pickle
import re
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import read_bytes

_BY_ARGUMENT_BYTES = {
    0: (
        *(pickle.MARK, pickle.MEMOIZE, pickle.NONE, pickle.NEWTRUE, pickle.NEWFALSE),
        *(pickle.EMPTY_LIST, pickle.APPEND, pickle.APPENDS),
        *(pickle.EMPTY_DICT, pickle.SETITEM, pickle.SETITEMS),
    ),
    1: (pickle.BINGET, pickle.BINPUT, pickle.BININT1, pickle.PROTO),
    2: (pickle.BININT2,),
    4: (pickle.LONG_BINGET, pickle.BININT),
    8: (pickle.BINFLOAT, pickle.FRAME),
}


class _WithoutGlobals(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def read_plain_pickle(path: Path) -> Any:
    data = read_bytes(path)
    try:
        if not _plain_opcodes().fullmatch(data):
            raise pickle.UnpicklingError("it is cut off, or holds other things")
        # Inside one frame, no frame of its own can make the loader skip into an opcode's argument.
        framed = pickle.FRAME + len(data).to_bytes(8, "little") + data
        return _WithoutGlobals(io.BytesIO(framed)).load()
    except Exception as error:  # The pickle module documents no narrower set for damaged data.
        raise SurgscribeError(
            f"{path} is not a pickle of plain data: {error}. Restore it from the original."
        ) from error


@cache
def _plain_opcodes() -> re.Pattern[bytes]:
    def one_of(*opcodes: bytes) -> bytes:
        return b"[%s]" % re.escape(b"".join(opcodes))

    def counted(padding: int) -> bytes:
        """A length below 256, and that many bytes."""
        lengths = (rb"\x%02x\0{%d}.{%d}" % (length, padding, length) for length in range(256))
        return b"(?:%s)" % b"|".join(lengths)

    opcodes = [
        *(one_of(*some) + b"." * size for size, some in _BY_ARGUMENT_BYTES.items()),
        one_of(pickle.SHORT_BINUNICODE, pickle.LONG1) + counted(padding=0),
        one_of(pickle.BINUNICODE) + counted(padding=3),
        # The loader makes room up to this place in its memo: here 256 MiB at the most.
        one_of(pickle.LONG_BINPUT) + rb"...\0",
    ]
    return re.compile(b"(?:%s)*+%s.*" % (b"|".join(opcodes), one_of(pickle.STOP)), re.DOTALL)
