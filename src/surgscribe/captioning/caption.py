"""What a captioner says about one scene."""

from dataclasses import dataclass, field
from typing import Any, Self

from surgscribe.core.parser import TripletParser
from surgscribe.core.scene import Claim, Evidence, Triplet


@dataclass(frozen=True)
class Caption:
    id: str
    text: str
    triplets: tuple[Claim, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    unread: tuple[str, ...] = ()
    """Parts of the text that state no triplet of the vocabulary."""
    chances: dict[Triplet, float] = field(default_factory=dict, compare=False, repr=False)
    """Of each triplet that was considered, stated or not, where the captioner can tell."""

    def top_evidence(self, parser: TripletParser) -> "Caption":
        """The first retrieved caption in place of this one, with its similarity as confidence."""
        if not self.evidence:
            return Caption(self.id, "")
        top = self.evidence[0]
        parsed, confidence = parser.parse(top.caption), min(max(top.similarity, 0.0), 1.0)
        claims = tuple(Claim(*fact, confidence) for fact in sorted(parsed.triplets))
        return Caption(self.id, top.caption, claims, self.evidence, parsed.unread)

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "caption": self.text,
            "triplets": [claim._asdict() for claim in self.triplets],
            "evidence": [scene.to_dict() for scene in self.evidence],
            **({"unread": list(self.unread)} if self.unread else {}),
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        return cls(
            record["id"],
            record["caption"],
            tuple(Claim(**claim) for claim in record["triplets"]),
            tuple(map(Evidence.from_dict, record["evidence"])),
            tuple(record.get("unread", ())),
        )
