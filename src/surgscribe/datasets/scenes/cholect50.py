"""CholecT50 as scenes: the whole frame is the tissue, and captions are worded from the triplets."""

from pathlib import Path

from surgscribe.core.scene import Labelled, Scene, facts_of
from surgscribe.core.vocabulary import load_vocabulary
from surgscribe.datasets import cholect50
from surgscribe.datasets.files import child, numbered_images
from surgscribe.datasets.scenes.own_labels import doing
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
        for frame, instances in labels.frames.items():
            tools = (
                doing(i.instrument, i.box, i.verb, i.target) for i in instances if i.instrument
            )
            instruments = tuple(vocabulary.respell(tool, file) for tool in tools)
            # Each instance repeats the frame's phase. Where they disagree, it has none.
            phases = {instance.phase for instance in instances} - {None}
            scenes.append(
                Scene(
                    id=f"{labels.video}/{frame:06d}",
                    sequence=labels.video,
                    time=float(frame),
                    instruments=instruments,
                    caption=vocabulary.word(facts_of(instruments)),
                    image=images.get(frame),
                    phase=phases.pop() if len(phases) == 1 else None,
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
