"""Say in words what happens in surgical video, show the evidence, and measure how right it is."""

import lazy_loader

# Names load on first use, so that scoring and `--help` never wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
