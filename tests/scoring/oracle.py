"""pycocoevalcap as the oracle, and marks for the tests that need parts of it."""

import importlib.util
import shutil

import pytest

_installed = importlib.util.find_spec("pycocoevalcap") is not None
needs_toolkit = pytest.mark.skipif(not _installed, reason="the meteor extra is not installed")
needs_java = pytest.mark.skipif(
    not (_installed and shutil.which("java")), reason="the oracle needs pycocoevalcap and Java"
)

if _installed:
    from benchmarks import coco_toolkit
else:
    coco_toolkit = None
