"""Where derived files live, and the digests that name them."""

import hashlib
import json
import os
from contextvars import ContextVar
from pathlib import Path

import platformdirs

chosen_cache: ContextVar[Path | None] = ContextVar("chosen_cache", default=None)
"""On a cluster's worker, the cache of whoever sent the job."""


def cache_root() -> Path:
    """The platform's usual folder, unless `SURGSCRIBE_CACHE` moves it."""
    root = os.environ.get("SURGSCRIBE_CACHE") or platformdirs.user_cache_dir("surgscribe")
    return chosen_cache.get() or Path(root).expanduser()


def cache_folder(kind: str) -> Path:
    """The cache's folder for one kind of entry."""
    return cache_root() / kind


def fingerprint(value: object) -> str:
    """A short, stable digest of anything that JSON can hold."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
