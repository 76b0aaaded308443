"""What has been seen of a recording so far: on disk, so that memory stays flat and runs resume."""

import io
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from tempfile import TemporaryFile

from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Scene
from surgscribe.core.store import Store
from surgscribe.core.streams import batches
from surgscribe.perception.backbone import BATCH
from surgscribe.perception.observation import Observation
from surgscribe.perception.pictures import Picture

Batch = Mapping[int, tuple[Observation, Picture]]
"""By place among the samples."""

_ROWS_AT_ONCE = 64
_ABANDONED_AFTER = 30 * 86_400


class Journal(Iterable[Observation]):
    """Observations go to the user's private cache. Pictures go to a file with no name, of which
    nothing is left however the process ends."""

    def __init__(self, key: str, scenes: Sequence[Scene]) -> None:
        self._store, self._scenes = Store(f"describing-{key}"), scenes
        self._pictures: dict[str, tuple[int, int]] = {}
        self._store.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._store.path.touch(mode=0o600)
        self._file = TemporaryFile(dir=self._store.path.parent)  # noqa: SIM115
        self._next = 0

    def fill(
        self, observe_from: Callable[[int], Iterable[Batch]], advance: Callable[[int], object]
    ) -> None:
        """Go on from where an earlier run stopped."""
        # Damage may show only on writing. The cache then starts afresh, and so must this.
        for _ in range(2):
            start = self._first_missing()
            # Damage may have left a part of a batch, and rounding depends on the whole.
            start -= start % BATCH * (start < len(self._scenes))
            advance(start - self._next)
            self._next = start
            for seen in observe_from(start) if start < len(self._scenes) else ():
                advance(self.add(seen))
            if self._first_missing() >= self._next:
                return

    def add(self, seen: Batch) -> int:
        """Returns how many samples that settles. Those that were passed over did not decode."""
        start, self._next = self._next, max(seen) + 1
        rows = {
            str(at): seen[at][0].to_bytes() if at in seen else b""
            for at in range(start, self._next)
        }
        self._store.write(rows)
        for observation, picture in seen.values():
            if observation.scene.may_show:
                content = jpeg(picture.small)
                self._pictures[observation.scene.id] = self._file.seek(0, io.SEEK_END), len(content)
                self._file.write(content)
        return len(rows)

    def __iter__(self) -> Iterator[Observation]:
        for at, content in islice(self._stored(), self._next):
            if content is None:
                raise SurgscribeError("The cache was cleared during this run. Run it again.")
            if content:
                yield Observation.from_bytes(self._scenes[at], content)

    def picture(self, scene: Scene) -> bytes | None:
        """A small JPEG, unless an earlier run saw the frame."""
        if scene.id not in self._pictures:
            return None
        start, size = self._pictures[scene.id]
        self._file.seek(start)
        return self._file.read(size)

    def close(self) -> None:
        self._file.close()

    def discard(self) -> None:
        """Also those of runs that were never taken up again."""
        self._store.path.unlink(missing_ok=True)
        for path in self._store.path.parent.glob("describing-*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_AFTER:
                    path.unlink()

    def _first_missing(self) -> int:
        return next((at for at, content in self._stored() if content is None), len(self._scenes))

    def _stored(self) -> Iterator[tuple[int, bytes | None]]:
        for places in batches(range(len(self._scenes)), _ROWS_AT_ONCE):
            found = self._store.read(map(str, places))
            yield from ((at, found.get(str(at))) for at in places)


def jpeg(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=72)
    return buffer.getvalue()
