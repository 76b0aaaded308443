"""What a captioner says about one scene."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self


class Claim(NamedTuple):
    """A triplet that a caption states."""

    instrument: str
    action: str
    target: str
    confidence: float


class Evidence(NamedTuple):
    """A training scene that the caption draws on."""

    id: str
    caption: str
    similarity: float


@dataclass(frozen=True)
class Caption:
    id: str
    text: str
    triplets: tuple[Claim, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    unread: tuple[str, ...] = ()
    """Parts of the text that state no triplet of the vocabulary."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "caption": self.text,
            "triplets": [claim._asdict() for claim in self.triplets],
            "evidence": [scene._asdict() for scene in self.evidence],
            **({"unread": list(self.unread)} if self.unread else {}),
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        return cls(
            record["id"],
            record["caption"],
            tuple(Claim(**claim) for claim in record["triplets"]),
            tuple(Evidence(**scene) for scene in record["evidence"]),
            tuple(record.get("unread", ())),
        )
