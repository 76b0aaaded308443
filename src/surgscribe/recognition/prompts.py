"""The sentences that stand for each class in zero-shot recognition."""

import re
from dataclasses import dataclass
from pathlib import Path

from surgscribe.core.cache import fingerprint
from surgscribe.core.names import plain, squeezed
from surgscribe.core.reading import read_toml
from surgscribe.core.scene import Triplet
from surgscribe.core.vocabulary import load_vocabulary
from surgscribe.datasets.labels import LabelSet, catalogue
from surgscribe.datasets.labels.registry import same_task

DEFAULT = "default"
_TEMPLATES = {
    "tool": "A view of {procedure} with this instrument in it: {name}.",
    "instrument": "A view of {procedure} with this instrument in it: {name}.",
    "verb": "A view of {procedure} in which an instrument is used to {name}.",
    "target": "A view of {procedure} in which an instrument works on the {name}.",
}
_ANY_TASK = "A view of {procedure} during the {task} called {name}."


@dataclass(frozen=True)
class Prompts:
    texts: tuple[tuple[str, ...], ...]
    """One or more for each class, in class order."""
    source: str
    own: bool = False
    """Whether they are those that the encoder's authors evaluate it with."""

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.texts)


def default_prompts(labels: LabelSet) -> Prompts:
    """A sentence made from each class's name and, for the benchmarks, one about what is seen."""
    task, procedure = labels.task, labels.dataset.procedure
    table = read_toml(Path(__file__).with_name("default_prompts.toml"))
    described = {
        squeezed(spelling): text
        for kind, entries in table.get(procedure, {}).items()
        if same_task(kind, task.name)
        for spellings, text in entries.items()
        for spelling in spellings.split("|")
    }
    template = _TEMPLATES.get(task.name, _ANY_TASK)
    clauses = _triplet_clauses() if task.is_triplet else {}
    texts: list[tuple[str, ...]] = []
    for name in task.classes:
        named = template.format(procedure=procedure, task=task.name, name=in_words(name))
        description = described.get(squeezed(name))
        if name in clauses:
            named, description = f"A view of {procedure} in which {clauses[name]}.", None
        if description and ("null" in name or name == "Other"):
            texts.append((description,))  # These names say nothing about the picture.
        else:
            texts.append((named, description) if description else (named,))
    return Prompts(tuple(texts), DEFAULT)


def _triplet_clauses() -> dict[str, str]:
    vocabulary, clauses = load_vocabulary("cholect50"), {}
    for name in catalogue.CHOLECT50_TASKS["triplet"].classes:
        fact = Triplet(*name.split(","))
        idle = f"{vocabulary.instruments[fact.instrument][0]} is in view but touches nothing"
        is_active = fact.action in vocabulary.actions
        clauses[name] = vocabulary.word([fact]).lower() if is_active else idle
    return clauses


def in_words(name: str) -> str:
    """`CalotTriangleDissection` and `s2_trocar_placement` as a person would write them."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"^s\d+_", "", name))
    return plain(spaced.replace(",", " "))
