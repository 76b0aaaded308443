"""From a frame's candidates to its scene's best guesses, and the chance of every triplet."""

from dataclasses import replace

import numpy as np

from surgscribe.core.scene import UNSPECIFIED, Box, Claim, Instrument, Scene
from surgscribe.perception.calibration import Calibration, Cues
from surgscribe.perception.card import PerceptionCard
from surgscribe.perception.observation import Observation

LEAST_CHANCE = 0.002
"""Less than this counts as none."""
_LEAST_CANDIDATE = 0.02


def with_guesses(
    observation: Observation, cues: Cues, calibration: Calibration, card: PerceptionCard
) -> Scene:
    """Sets `candidates` and `alternatives`. What to state of them is decided later."""
    scene, found = observation.scene, observation.candidates
    is_given = scene.labelled.instruments
    there, acts, targets = calibration.chances(
        cues, found.scores[cues.candidate] if is_given else None
    )
    # As in the counts of videos, the last action and target stand for any.
    table = np.zeros((len(card.classes), len(card.actions) + 1, len(card.targets) + 1))
    np.maximum.at(table[:, -1, -1], cues.classes, there)
    np.maximum.at(table[:, :-1, -1], cues.classes, acts)
    np.maximum.at(table[:, :-1, :-1], cues.classes, targets)
    names = card.classes, (*card.actions, UNSPECIFIED), (*card.targets, UNSPECIFIED)
    claims = [
        Claim(
            names[0][tool],
            names[1][action],
            names[2][target],
            round(table.item(tool, action, target), 4),
        )
        for tool, action, target in np.argwhere(table >= LEAST_CHANCE).tolist()
    ]
    tools = []
    for row, box in enumerate(found.boxes.tolist()):
        own = np.flatnonzero(cues.candidate == row)
        if len(own) and there[best := own[there[own].argmax()]] >= _LEAST_CANDIDATE:
            tool = Instrument(
                card.classes[cues.classes[best]],
                Box(*box).placed(observation.region).clipped().rounded(),
                confidence=round(float(there[best]), 4),
            )
            if card.actions and found.active[row] >= 0.5:
                action = acts[best].argmax()
                target = card.targets[targets[best, action].argmax()] if card.targets else None
                tool = replace(tool, active=True, action=card.actions[action], target=target)
            tools.append(tool)
    return replace(
        scene,
        triplets=(),
        candidates=tuple(tools),
        alternatives=tuple(sorted(claims, key=lambda claim: -claim.confidence)),
    )
