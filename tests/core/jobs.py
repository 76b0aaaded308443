"""Jobs for tests of `run_jobs`, in a module that workers can import."""

import logging
import os
import secrets
import signal
import time

from surgscribe.core.cache import cache_root
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.workers import load_once


def square(number):
    if number == 2:
        raise SurgscribeError("2 is refused.")
    if number == 3:
        logging.getLogger("surgscribe.jobs").warning("3 is %d%% odd.", 100)
    return number * number


def slow_negative(number):
    time.sleep(0.2)
    return -number


def fatal_if_zero(number):
    time.sleep(0.2 if number else 0.1)
    if not number:
        os.kill(os.getpid(), signal.SIGKILL)
    return number


def inverse(number):
    return 1 / number


def cache_in_use(_):
    return cache_root()


def _load(path):
    time.sleep(0.1)
    return path.read_text(), secrets.token_hex()


def loaded(path):
    return *load_once(_load, path), os.getpid()
