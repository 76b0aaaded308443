"""What a worker is told in order to describe one recording."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from surgscribe.captioning.loading import load_model
from surgscribe.captioning.model import Model
from surgscribe.captioning.predictor import Predictor
from surgscribe.captioning.storage import digest
from surgscribe.core.cache import fingerprint
from surgscribe.video.sources import Recording


class ModelChoice(NamedTuple):
    """What a job carries in place of a model."""

    model: str | Model
    prompts: Path | None
    phases: str | None
    device: str | None
    min_confidence: float | None
    screens: bool
    given_boxes: bool

    def load(self) -> tuple[Predictor, str]:
        """Also what changes with anything that changes its descriptions."""
        model = load_model(self.model, self.device, prompts=self.prompts, phases=self.phases)
        predictor = Predictor(model, self.min_confidence, self.screens, self.given_boxes)
        encoder = predictor.perception.encoder
        seeing = encoder.identity if encoder.is_built_in else encoder.cache_key
        return predictor, fingerprint(
            [digest(model), predictor.perception.card.phases, seeing, self[4:]]
        )


@dataclass(frozen=True)
class Assignment:
    """One recording's job, small enough to send to a worker."""

    choice: ModelChoice
    recording: Recording
    folder: Path
    fps: float
    detections: Path | None
    evidence_from: Path | None
    force: bool
    is_alone: bool
    """Whether it is its command's only recording."""
