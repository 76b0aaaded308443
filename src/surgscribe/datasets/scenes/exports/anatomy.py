"""Tell an export's shapes of tissue from those of instruments."""

from collections.abc import Iterator

from surgscribe.core.errors import name_some
from surgscribe.core.names import squeezed
from surgscribe.core.scene import is_tissue
from surgscribe.core.vocabulary import Vocabulary, load_vocabulary
from surgscribe.datasets.scenes.exports.clips import Clip, Span
from surgscribe.datasets.scenes.guessed_vocabulary import closest_built_in

_NEVER_ACTED_ON = ("calot triangle", "calots triangle", "hepatocystic triangle")
"""Anatomy that no vocabulary has as a target."""


def set_anatomy_apart(clips: list[Clip], given: Vocabulary | None) -> Iterator[str]:
    """Move the shapes around what instruments act on to `Clip.anatomy`, and say so."""
    if labels := _anatomy_labels([s for clip in clips for s in clip.spans if s.is_object], given):
        for clip in clips:
            clip.anatomy = [span for span in clip.spans if span.label in labels and span.box]
            clip.spans = [span for span in clip.spans if span.label not in labels]
        yield f"shapes of {name_some(sorted(labels))} count as anatomy, not as instruments"


def _anatomy_labels(objects: list[Span], given: Vocabulary | None) -> set[str]:
    labels = {span.label for span in objects}
    if given:
        targets, acting = set(given.targets), set(given.instruments)
    else:
        acting = {s.label for s in objects if "action" in s.attributes or "verb" in s.attributes}
        acting |= {span.stated[0] for span in objects if span.stated[1]}
        targets = {span.stated[2] or "tissue" for span in objects}
        # An export of anatomy alone has no instrument to choose a vocabulary by.
        built_in = closest_built_in(labels) or load_vocabulary("cholect50")
        targets |= built_in.targets.keys() - built_in.instruments.keys()
    keys = set(map(squeezed, [*targets, *_NEVER_ACTED_ON])) - set(map(squeezed, acting))
    anatomy = {label for label in labels if squeezed(label) in keys}
    # Sets of anatomy often have one class for all instruments, which names none of them.
    if anatomy and not any(is_tissue(label) or label in acting for label in labels - anatomy):
        return labels
    return anatomy
