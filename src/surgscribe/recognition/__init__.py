"""Recognise phases, steps, actions, tools and triplets: zero-shot, or with a linear probe."""

import lazy_loader

# Scoring files needs only `results`, and should not wait for the encoders' imports.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
