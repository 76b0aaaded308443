"""Make the workers of a cluster run one encoder, in one precision, into one cache."""

import logging
import secrets
from typing import NamedTuple

from surgscribe.core.cache import cache_root
from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.store import Store
from surgscribe.core.workers import ask_workers
from surgscribe.encoders.base import Encoder
from surgscribe.encoders.registry import from_anywhere, load_encoder

logger = logging.getLogger(__name__)


class EncoderChoice(NamedTuple):
    """What a job carries in place of an encoder."""

    name: str
    device: str | None
    precision: str

    def load(self) -> Encoder:
        return load_encoder(self.name, device=self.device, precision=self.precision)


def agree_on_encoder(
    name: str, device: str | None, precision: str, scheduler: str
) -> EncoderChoice:
    """`auto` becomes the precision that all the workers choose, or float32 if they differ."""
    asked, token = EncoderChoice(from_anywhere(name), device, precision), secrets.token_hex(8)
    Store("clusters").write({token: b""})
    chosen = sorted(set(ask_workers(_precision_here, (asked, token), scheduler)))
    if len(chosen) == 1:
        return asked._replace(precision=chosen[0])
    logger.info("Using float32, as the workers' hardware differs: %s.", name_some(chosen))
    return asked._replace(precision="float32")


def _precision_here(question: tuple[EncoderChoice, str]) -> str:
    asked, token = question
    if not Store("clusters").read([token]):
        raise SurgscribeError(
            f"A worker's {cache_root()} is not this machine's. "
            "Set SURGSCRIBE_CACHE to a folder on the shared disk."
        )
    return asked.load().precision
