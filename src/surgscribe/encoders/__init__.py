"""Image, video and text encoders behind one interface, and the cache of their embeddings."""

from surgscribe.encoders.base import Encoder, ImageEncoder, Patches, WindowEncoder, unit_length
from surgscribe.encoders.recordings import POOLING, embed_windows, frame_times_of
from surgscribe.encoders.registry import load_encoder, register_encoder

__all__ = [
    "POOLING",
    "Encoder",
    "ImageEncoder",
    "Patches",
    "WindowEncoder",
    "embed_windows",
    "frame_times_of",
    "load_encoder",
    "register_encoder",
    "unit_length",
]
