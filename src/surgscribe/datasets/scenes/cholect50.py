"""CholecT50 as scenes: the whole frame is the tissue, and captions are worded from the triplets."""

from collections.abc import Iterator
from pathlib import Path

from surgscribe.core.scene import Instrument, Labelled, Scene, facts_of
from surgscribe.core.vocabulary import Vocabulary, load_vocabulary
from surgscribe.datasets import cholect50
from surgscribe.datasets.files import child, numbered_images
from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet, standard_splits


def recognises(path: Path) -> bool:
    return bool(cholect50.label_files(path))


def read(root: Path, options: ReadOptions) -> SceneSet:
    vocabulary = options.vocabulary or load_vocabulary("cholect50")
    scenes: list[Scene] = []
    problems = []
    for file in cholect50.label_files(root):
        labels = cholect50.read_video_labels(file)
        images = numbered_images(child(child(root, "videos"), labels.video))
        if unlabelled := len(images.keys() - labels.frames.keys()):
            problems.append(f"{labels.video}: {unlabelled} images have no label and are left out")
        for frame in labels.frames:
            instruments = tuple(_instruments(labels, frame, vocabulary, file))
            scenes.append(
                Scene(
                    id=f"{labels.video}/{frame:06d}",
                    sequence=labels.video,
                    time=float(frame),
                    instruments=instruments,
                    caption=vocabulary.word(facts_of(instruments)),
                    image=images.get(frame),
                    phase=_phase(labels, frame),
                    labelled=Labelled(caption=False),
                )
            )
    splits, absent = standard_splits(cholect50.SPLITS, scenes)
    return SceneSet(
        name="cholect50",
        path=root,
        scenes=tuple(scenes),
        vocabulary=vocabulary,
        splits=splits,
        absent=absent,
        captions_generated=True,
        problems=tuple(problems),
    )


def _phase(labels: cholect50.VideoLabels, frame: int) -> str | None:
    """Each instance repeats the frame's phase. Where they disagree, it has none."""
    phases = {instance.phase for instance in labels.frames[frame] if instance.phase is not None}
    return labels.names["phase"][phases.pop()] if len(phases) == 1 else None


def _instruments(
    labels: cholect50.VideoLabels, frame: int, vocabulary: Vocabulary, file: Path
) -> Iterator[Instrument]:
    names = labels.names
    for instance in labels.frames[frame]:
        if instance.instrument is None:
            continue
        name = vocabulary.resolve("instruments", names["instrument"][instance.instrument], file)
        verb = cholect50.NULL_VERB if instance.verb is None else names["verb"][instance.verb]
        if verb == cholect50.NULL_VERB:
            yield Instrument(name, instance.box)
            continue
        target = None if instance.target is None else names["target"][instance.target]
        if target is not None and target != cholect50.NULL_TARGET:
            target = vocabulary.resolve("targets", target, file)
        else:
            target = None
        yield Instrument(
            name, instance.box, True, vocabulary.resolve("actions", verb, file), target
        )
