"""A synthetic procedure, for trying the toolkit without any data.

Each case goes through the same stages at its own pace. An instrument's class alone does not tell
what it does: that also depends on where it is, so a captioner has to read the boxes.
"""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from surgscribe.core.scene import Box, Instrument, facts_of
from surgscribe.core.vocabulary import built_in_file, load_vocabulary
from surgscribe.core.writing import write_text


class Role(NamedTuple):
    instrument: str
    action: str
    target: str
    x: float
    y: float


_GRASPING = Role("grasper", "grasp", "organ", 0.25, 0.7)
_RETRACTING = Role("grasper", "retract", "organ", 0.25, 0.2)
PHASES = ("exposure", "dissection", "clipping", "clipping", "division", "haemostasis")
"""Of each stage."""
STAGES = (
    [_GRASPING],
    [_RETRACTING, Role("hook", "dissect", "duct", 0.6, 0.75)],
    [_RETRACTING, Role("clipper", "clip", "duct", 0.6, 0.75)],
    [_RETRACTING, Role("clipper", "clip", "artery", 0.8, 0.3)],
    [_GRASPING, Role("scissors", "cut", "duct", 0.6, 0.75)],
    [_GRASPING, Role("hook", "coagulate", "organ", 0.8, 0.3)],
)
_IDLE_SHARE = 0.12


def write_procedure(
    folder: Path, cases: int = 6, seconds: int = 40, seed: int = 0, filmed: bool = False
) -> None:
    """Write `scenes.jsonl` and its vocabulary. The last case is the test split.

    If `filmed`, each case also gets a drawn video of one frame a second, and phases.
    """
    vocabulary, chance = load_vocabulary("demo"), random.Random(seed)
    records: list[dict[str, Any]] = []
    for case in range(1, cases + 1):
        name, script = f"synthetic_{case}", list(scripted_case(seconds, chance))
        for second, (phase, tools) in enumerate(script):
            records.append(
                {
                    "id": f"{name}/{second:04d}",
                    "time": second,
                    "split": "test" if case == cases else "train",
                    "instruments": [tool.labels() for tool in tools],
                    "caption": vocabulary.word(facts_of(tools)),
                    **({"video": f"{name}.mp4", "phase": phase} if filmed else {}),
                }
            )
        if filmed:
            from surgscribe.datasets.synthetic_film import write_film

            write_film(folder / f"{name}.mp4", [tools for _, tools in script], seed=seed + case)
    write_text(folder / "scenes.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    write_text(folder / "vocabulary.toml", 'name = "demo"\n' + built_in_file("demo").read_text())


def scripted_case(seconds: int, chance: random.Random) -> Iterator[tuple[str, list[Instrument]]]:
    """The phase and the instruments of each second."""
    paces = [chance.uniform(1, 2) for _ in STAGES]
    for second in range(seconds):
        reached = (second + 0.5) / seconds * sum(paces)
        stage = next(at for at in range(len(STAGES)) if reached <= sum(paces[: at + 1]))
        yield PHASES[stage], [_instrument(role, chance) for role in STAGES[stage]]


def _instrument(role: Role, chance: random.Random) -> Instrument:
    x, y = chance.gauss(role.x, 0.04), chance.gauss(role.y, 0.04)
    half = chance.uniform(0.08, 0.13)
    box = Box._make(round(side, 3) for side in (x - half, y - half, x + half, y + half)).clipped()
    if chance.random() < _IDLE_SHARE:
        return Instrument(role.instrument, box)
    return Instrument(role.instrument, box, True, role.action, role.target)
