"""The pass over a recording's pixels, which is nearly all of the work."""

import io
from collections.abc import Sequence

from PIL import Image

from surgscribe.core.progress import progress_bar
from surgscribe.core.scene import Instrument
from surgscribe.core.streams import batches
from surgscribe.review.describing.describer import Describer, Picture
from surgscribe.review.describing.journal import Entry, Journal
from surgscribe.review.describing.sampling import Sample, Sampling
from surgscribe.review.describing.screening import is_blank
from surgscribe.video.pipeline import map_ahead

_BATCH = 4
_KEY_FRAME_SIDE = 512


def look_through(
    sampling: Sampling,
    describer: Describer,
    detections: Sequence[Sequence[Instrument]],
    journal: Journal,
    name: str,
) -> None:
    """Go on from where the journal ends. Batches are stored whole, so they fall as before."""

    def look(samples: list[Sample]) -> list[Entry]:
        pictures = {n: Picture(image, small(image), detections[n]) for n, image in samples}
        shown = {n: picture for n, picture in pictures.items() if not is_blank(picture.small)}
        entries = {number: Entry(number, "blank", {}) for number in pictures}
        seen = describer.look(list(shown.values())) if shown else []
        for (number, picture), (status, arrays) in zip(shown.items(), seen, strict=True):
            may_show = status == "described" and describer.vouches_for(picture)
            kept = jpeg(picture.small) if may_show else b""
            entries[number] = Entry(number, status, arrays, kept)
        return list(entries.values())

    done = journal.next_number
    with (
        progress_bar(f"Describing {name}", len(sampling.times)) as advance,
        describer.lanes() as lanes,
    ):
        advance(done)
        for entries in map_ahead(look, batches(sampling.read(done), _BATCH), lanes):
            journal.add(entries)
            advance(len(entries))


def small(image: Image.Image) -> Image.Image:
    """A copy of the pixels alone, without the file's metadata."""
    scale = min(1.0, _KEY_FRAME_SIDE / max(image.size))
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    shrunk = image.resize(size, Image.Resampling.BILINEAR, reducing_gap=1.5)
    shrunk.info = {}
    return shrunk


def jpeg(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=72)
    return buffer.getvalue()
