"""Undo what CVAT does to the images of a project whose tasks have the same file names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

_NUMBERED = re.compile(r"(.*)_([1-9]\d{0,5})(\.\w+)")


def before_renaming(names: Sequence[str]) -> list[str]:
    """In a project's export, CVAT calls the second `a.png` of a subset `a_1.png`, and so on."""
    counts: Counter[str] = Counter()
    originals = []
    for name in names:
        match = _NUMBERED.fullmatch(name)
        stem = match[1] if match and counts[match[1]] == int(match[2]) else name.rpartition(".")[0]
        originals.append(stem + name[name.rfind(".") :] if "." in name else name)
        counts[stem] += 1
    return originals


def tasks_by_repeats(names: Sequence[str], originals: Sequence[str]) -> list[int] | None:
    """Each image's task, where no export says: the next begins where a name comes again.

    None if the names are more like `op1.png`, `op1_1.png` and `op1_2.png`, which CVAT left alone.
    """
    renamed = [(name != old, old) for name, old in zip(names, originals, strict=True)]
    if not any(one and other and a != b for (one, a), (other, b) in pairwise(renamed)):
        return None
    tasks, task, seen = [], 1, set[str]()
    for name in originals:
        if name in seen:
            task, seen = task + 1, set()
        seen.add(name)
        tasks.append(task)
    return tasks
