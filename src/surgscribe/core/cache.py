"""Where derived files live, and the digests that name them."""

import hashlib
import json
import os
from pathlib import Path

import platformdirs


def cache_folder(kind: str) -> Path:
    """The cache's folder for one kind of entry. `SURGSCRIBE_CACHE` moves the whole cache."""
    root = os.environ.get("SURGSCRIBE_CACHE") or platformdirs.user_cache_dir("surgscribe")
    return Path(root).expanduser() / kind


def fingerprint(value: object) -> str:
    """A short, stable digest of anything that JSON can hold."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
