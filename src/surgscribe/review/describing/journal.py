"""What has been seen of a recording so far: on disk, so that memory stays flat and runs resume."""

import io
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile

from PIL import Image

from surgscribe.core.scene import Scene
from surgscribe.core.store import Store
from surgscribe.core.streams import batches
from surgscribe.perception.backbone import BATCH
from surgscribe.perception.observation import Observation
from surgscribe.perception.pictures import Picture

_ROWS_AT_ONCE = 64
_ABANDONED_AFTER = 30 * 86_400


class Journal(Iterable[Observation]):
    """Observations go to the user's private cache. Pictures go to a file with no name, of which
    nothing is left however the process ends."""

    def __init__(self, key: str, scenes: Sequence[Scene]) -> None:
        self._store, self._scenes = Store(f"describing-{key}"), scenes
        self._pictures: dict[str, tuple[int, int]] = {}
        self.resume_at = 0
        for at, content in self._stored():
            if content is None:
                break
            self.resume_at = at + 1
        # A batch is stored whole, but damage may have left a part of it.
        self.resume_at -= self.resume_at % BATCH * (self.resume_at < len(scenes))
        self._file = TemporaryFile(dir=self._store.path.parent)  # noqa: SIM115
        self._next = self.resume_at

    def add(self, seen: Mapping[int, tuple[Observation, Picture]]) -> int:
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
        stored = ((at, content) for at, content in self._stored() if content)
        return (Observation.from_bytes(self._scenes[at], content) for at, content in stored)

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

    def _stored(self) -> Iterator[tuple[int, bytes | None]]:
        for places in batches(range(len(self._scenes)), _ROWS_AT_ONCE):
            found = self._store.read(map(str, places))
            yield from ((at, found.get(str(at))) for at in places)


def jpeg(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=72)
    return buffer.getvalue()
