"""Whole jobs: score files, compare runs, run studies."""
