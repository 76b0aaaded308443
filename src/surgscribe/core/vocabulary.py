"""A procedure's instruments, actions and targets, and the words for them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from surgscribe.core.errors import SurgscribeError, suggest
from surgscribe.core.names import class_key, plain
from surgscribe.core.reading import read_toml
from surgscribe.core.scene import UNSPECIFIED, Instrument, Triplet

Role = Literal["instruments", "actions", "targets"]
ROLES: tuple[Role, ...] = ("instruments", "actions", "targets")
BUILT_IN = ("endovis18", "tors", "cholect50", "demo")
MAX_PHRASE_CHARACTERS = 500
NOTHING_ACTIVE = "No instrument is active"
NOTHING_IN_VIEW, NOTHING_SURE = "No instrument is in view", "Nothing can be said for sure"
_NUMBERS = ("one", "two", "three", "four", "five", "six")
ARTICLE = re.compile(r"^(?:an?|the) ", re.IGNORECASE)

Phrases = Mapping[str, list[str]]


@dataclass(frozen=True)
class Vocabulary:
    """Maps each class name to its phrases. The first phrase is the one that captions use."""

    name: str
    instruments: Phrases
    actions: Phrases
    targets: Phrases
    only_on: Phrases = field(default_factory=dict)
    """Where two actions share a verb, the targets that select one of them."""
    controlling: str | None = None
    """The action of Y in "X ... under the control of Y"."""

    @classmethod
    def from_table(cls, table: Mapping[str, Any], source: object) -> Self:
        """Check a parsed vocabulary file."""
        keys = [entry.name for entry in fields(cls)]
        for key in table:
            if key not in keys:
                raise SurgscribeError(f"{source} has an unknown key {key!r}. {suggest(key, keys)}")
        table = {"instruments": {}, "actions": {}, "targets": {}, **table}
        for role in ROLES:
            if not any(map(table.get, ROLES)) or not _is_phrases(table[role]):
                raise SurgscribeError(
                    f"{source} needs a table [{role}] that gives each name a list of phrases, "
                    'such as hook = ["a hook", "monopolar hook"].'
                )
        vocabulary = cls(**table)
        if not isinstance(vocabulary.name, str) or not isinstance(
            vocabulary.controlling, str | None
        ):
            raise SurgscribeError(f"{source}: put quotation marks around `name` and `controlling`.")
        for role in ROLES:
            for name, phrases in table[role].items():
                if max(map(len, [name, *phrases])) > MAX_PHRASE_CHARACTERS:
                    raise SurgscribeError(
                        f"{source} has a phrase for {name!r:.40} past the limit of "
                        f"{MAX_PHRASE_CHARACTERS} characters. Shorten it."
                    )
        if not _is_phrases(vocabulary.only_on):
            raise SurgscribeError(f"{source}: [only_on] must give each action a list of targets.")
        for action, targets in vocabulary.only_on.items():
            _require(action, vocabulary.actions, source)
            for target in targets:
                _require(target, vocabulary.targets, source)
        if vocabulary.controlling is not None:
            _require(vocabulary.controlling, vocabulary.actions, source)
        return vocabulary

    def knows(self, role: Role, name: str) -> bool:
        return plain(name) in self._classes[role]

    def resolve(self, role: Role, name: str, source: object) -> str:
        """The class that an annotation names, whatever its letter case and separators."""
        if (found := self._classes[role].get(plain(name))) is None:
            raise SurgscribeError(
                f"{source} has the unknown {role[:-1]} {name!r}. "
                f"{suggest(name, getattr(self, role))} Or add it to a vocabulary file."
            )
        return found

    def respell(self, tool: Instrument, source: object) -> Instrument:
        """An instrument with each of its names resolved."""
        return replace(
            tool,
            name=self.resolve("instruments", tool.name, source),
            action=tool.action and self.resolve("actions", tool.action, source),
            target=tool.target and self.resolve("targets", tool.target, source),
        )

    @property
    def is_built_in(self) -> bool:
        return self.name in BUILT_IN and self == load_vocabulary(self.name)

    def stamp(self) -> dict[str, Any]:
        """For a file of captions: its name and, unless it is built in, its phrases."""
        phrases = {} if self.is_built_in or not self.actions else {"phrases": asdict(self)}
        return {"vocabulary": self.name, **phrases}

    @classmethod
    def from_stamp(cls, run: Mapping[str, Any], source: object) -> "Vocabulary | None":
        if isinstance(phrases := run.get("phrases"), dict):
            return cls.from_table({"name": "unnamed"} | phrases, source)
        return load_vocabulary(run["vocabulary"]) if run.get("vocabulary") in BUILT_IN else None

    def covering(self, used: Mapping[Role, Iterable[str]], spare: "Vocabulary") -> "Vocabulary":
        """With the phrases of `spare` for each used name that it lacks."""
        added: dict[str, Any] = {
            role: dict(getattr(self, role))
            | {n: getattr(spare, role)[n] for n in used[role] if not self.knows(role, n)}
            for role in ROLES
        }
        return replace(self, **added)

    def class_called(self, role: Role, name: str) -> str | None:
        """The class with this name or else, if there is just one, with this among its phrases."""
        phrases: Phrases = getattr(self, role)
        key = class_key(name)
        named = [own for own in phrases if class_key(own) == key]
        alike = named or [own for own in phrases if key in map(_phrase_key, phrases[own])]
        return self._classes[role].get(plain(name)) or (alike[0] if len(alike) == 1 else None)

    def word(self, triplets: Iterable[Triplet]) -> str:
        """A neutral caption: one clause for each fact, in the vocabulary's order."""
        return capitalised(" and ".join(self.clauses(triplets).values())) or NOTHING_ACTIVE

    def clauses(self, triplets: Iterable[Triplet]) -> dict[Triplet, str]:
        order = list(self.instruments)
        facts = sorted(set(triplets), key=lambda fact: (order.index(fact.instrument), fact))
        return {fact: self.clause([fact.instrument], fact.action, fact.target) for fact in facts}

    def clause(self, subjects: list[str], action: str, target: str, with_is: bool = True) -> str:
        parts = [" and ".join(self.instruments[name][0] for name in subjects)]
        if with_is:
            parts.append("is" if len(subjects) == 1 else "are")
        return " ".join([*parts, self.predicate(action, target)])

    def predicate(self, action: str, target: str) -> str:
        verb = "in view" if action == UNSPECIFIED else self.actions[action][0]
        if target == UNSPECIFIED:
            return verb
        return f"{verb} {(self.targets.get(target) or self.instruments[target])[0]}"

    @cached_property
    def _classes(self) -> dict[Role, dict[str, str]]:
        return {role: {plain(name): name for name in getattr(self, role)} for role in ROLES}


AnyVocabulary = str | Path | Vocabulary


def built_in_file(name: str) -> Path:
    return Path(__file__).with_name("vocabularies") / f"{name}.toml"


def load_vocabulary(name_or_path: AnyVocabulary) -> Vocabulary:
    """Load a built-in vocabulary by name, or a TOML file. One that is loaded stays as it is."""
    if isinstance(name_or_path, Vocabulary):
        return name_or_path
    path = Path(name_or_path)
    if name_or_path in BUILT_IN:
        path = built_in_file(str(name_or_path))
    elif not path.is_file():
        raise SurgscribeError(
            f"{path} is neither a vocabulary file nor built in. {suggest(str(path), BUILT_IN)}"
        )
    table = read_toml(path, limit=1 << 22)
    return Vocabulary.from_table({"name": path.stem, **table}, path)


def names_used(tools: Iterable[Instrument]) -> dict[Role, list[str]]:
    parts = {(tool.name, tool.action, tool.target) for tool in tools}
    return {role: sorted({name for p in parts if (name := p[at])}) for at, role in enumerate(ROLES)}


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _phrase_key(phrase: str) -> str:
    return class_key(ARTICLE.sub("", plain(phrase)))


def _is_phrases(table: object) -> bool:
    return isinstance(table, dict) and all(
        isinstance(phrases, list)
        and phrases
        and all(isinstance(phrase, str) and phrase.strip() for phrase in phrases)
        for phrases in table.values()
    )


def _require(name: str, known: Phrases, source: object) -> None:
    if name not in known:
        raise SurgscribeError(f"{source} uses {name!r} without defining it. {suggest(name, known)}")


def counted(phrase: str, count: int, more: bool = False) -> str:
    """From "a grasper", such as "two graspers" or "two more graspers"."""
    number = _NUMBERS[count - 1] if count <= len(_NUMBERS) else str(count)
    return f"{number}{' more' * more} {_plural(ARTICLE.sub('', phrase))}"


def _plural(noun: str) -> str:
    """By English's regular rule, for the word before any "of". "Forceps" stays as it is."""
    head, of, rest = noun.partition(" of ")
    for ending, plural in (
        ("(?<=ss|sh|ch)", "es"),
        ("(?<=x)", "es"),
        ("(?<=s)", ""),
        ("(?<=[^aeiou])y", "ies"),
        ("", "s"),
    ):
        if re.search(f"{ending}$", head):
            return re.sub(f"{ending}$", plural, head, count=1) + of + rest
    return noun
