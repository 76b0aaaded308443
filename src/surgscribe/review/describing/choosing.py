"""Tell what kind of model `describe` was given, and load it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from surgscribe.captioning.model import CARD_FILE, load_model
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import PROBE_FILE
from surgscribe.encoders import load_encoder
from surgscribe.encoders.registry import from_anywhere
from surgscribe.recognition.phase_prompts import phase_prompts
from surgscribe.recognition.probe import Probe
from surgscribe.review.describing.by_captioner import CaptionerDescriber
from surgscribe.review.describing.by_phase import ProbeDescriber, ZeroShotDescriber
from surgscribe.review.describing.describer import Describer


@dataclass(frozen=True)
class ModelChoice:
    """What a job carries in place of a model."""

    model: str
    prompts: Path | None
    phases: str | None
    given_boxes: bool
    screens: bool
    device: str | None

    def anchored(self) -> Self:
        """With paths that hold in any working directory."""
        prompts = self.prompts and self.prompts.absolute()
        return replace(self, model=from_anywhere(self.model), prompts=prompts)

    def load(self) -> Describer:
        folder, is_zero_shot = Path(self.model), bool(self.prompts or self.phases)
        is_captioner, is_probe = ((folder / name).is_file() for name in (CARD_FILE, PROBE_FILE))
        if is_zero_shot and (is_captioner or is_probe):
            raise SurgscribeError(f"{folder} is trained, so leave out --prompts and --phases.")
        if is_captioner:
            model = load_model(folder, self.device)
            return CaptionerDescriber(model, self.given_boxes, self.screens)
        if not (is_probe or is_zero_shot):
            raise SurgscribeError(
                f"{self.model} is not a folder that `train` or `probe --save` wrote. Give one of "
                "those, or a surgical encoder with --prompts or --phases."
            )
        if self.given_boxes:
            raise SurgscribeError("--detections needs a model from `train`.")
        if is_probe:
            return ProbeDescriber(Probe.load(folder), self.device, self.screens)
        phases, prompts = phase_prompts(self.prompts, self.phases)
        encoder = load_encoder(self.model, device=self.device)
        return ZeroShotDescriber(encoder, phases, prompts, self.screens)
