"""A short, seeded run of the fuzzer."""

import random
from itertools import islice

import pytest

from surgscribe.core.errors import SurgscribeError
from tests import fuzz


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", fuzz.TARGETS)
def test_damaged_input_is_read_or_refused_by_name(name, tmp_path):
    files, read = fuzz.TARGETS[name](tmp_path)
    read()
    messages = []
    for _ in islice(fuzz.damaged(files, random.Random(0)), 20):
        try:
            read()
        except SurgscribeError as error:
            messages.append(str(error))
    assert [message for message in messages if str(tmp_path) not in message] == []
