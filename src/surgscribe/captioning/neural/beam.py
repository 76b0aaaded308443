"""Beam search over many scenes at once."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor


class Stepper(Protocol):
    """A decoder's state for `scenes` x `beams` unfinished captions."""

    def step(self, words: Tensor) -> Tensor:
        """Append words of shape (scenes, beams), and give each next word's log probability."""

    def keep(self, scenes: Tensor, beams: Tensor) -> None:
        """Go on with these scenes only, each with copies of the beams in its row of `beams`."""


class Hypothesis(NamedTuple):
    words: list[int]
    log_probabilities: list[float]
    """Of each word, and of the end if it was reached."""


def beam_search(
    stepper: Stepper,
    scenes: int,
    *,
    start: int,
    end: int,
    width: int,
    max_length: int,
    length_penalty: float,
) -> list[Hypothesis]:
    """For each scene, the caption of highest log probability / length ** `length_penalty`.

    The length counts the end token. A scene leaves the batch once none of its beams can overtake
    its best finished caption, so its result never depends on the other scenes.
    """
    best = [Hypothesis([], [])] * scenes
    best_scores = torch.full((scenes,), -torch.inf)
    open_scenes = torch.arange(scenes)
    words = torch.full((scenes, 1, 1), start)
    totals = torch.zeros(scenes, 1, 1)
    for length in range(1, max_length + 1):
        candidates = totals[..., -1:] + stepper.step(words[..., -1]).cpu()
        _, beams, choices = candidates.shape
        scores, chosen = candidates.flatten(1).topk(min(width, beams * choices))
        parents, last = chosen // choices, chosen % choices
        words = torch.cat([words.take_along_dim(parents[..., None], 1), last[..., None]], 2)
        totals = torch.cat([totals.take_along_dim(parents[..., None], 1), scores[..., None]], 2)

        ended = (last == end) | (length == max_length)
        finals, winners = (scores / length**length_penalty).masked_fill(~ended, -torch.inf).max(1)
        for row in (finals > best_scores[open_scenes]).nonzero().flatten().tolist():
            scene, beam = int(open_scenes[row]), winners[row]
            said = [word for word in words[row, beam, 1:].tolist() if word != end]
            best[scene] = Hypothesis(said, totals[row, beam].diff().tolist())
            best_scores[scene] = finals[row]

        hopeless = scores / max_length**length_penalty <= best_scores[open_scenes, None]
        totals[..., -1].masked_fill_(ended | hopeless, -torch.inf)
        going = (~(ended | hopeless)).any(1).nonzero().flatten()
        if not len(going):
            break
        stepper.keep(going, parents[going])
        open_scenes, words, totals = open_scenes[going], words[going], totals[going]
    return best
