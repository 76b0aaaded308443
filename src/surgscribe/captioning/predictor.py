"""The one way from pictures to captioned scenes, for `predict`, `describe` and all the rest."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
from PIL import Image

from surgscribe.captioning.graphs.visual import cropped_features, load_crop_encoder
from surgscribe.captioning.parts import Parts
from surgscribe.captioning.statements import Rule, caption_of, caption_without_instruments, stated
from surgscribe.captioning.wording import with_captions
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import UNLABELLED, Box, Scene
from surgscribe.core.streams import batches
from surgscribe.encoders import ImageEncoder
from surgscribe.encoders.colours import ColourEncoder
from surgscribe.perception.backbone import BATCH
from surgscribe.perception.card import PerceptionCard
from surgscribe.perception.guesses import with_guesses
from surgscribe.perception.observation import Observation
from surgscribe.perception.perception import Perception
from surgscribe.perception.pictures import Picture, scene_views, view_of
from surgscribe.perception.tracking import Tracker
from surgscribe.video.endoscope import FieldOfView
from surgscribe.video.footage import Footage, Samples, open_footage
from surgscribe.video.scene_pictures import read_pictures
from surgscribe.video.sources import Recording, VideoFile

Frame = tuple[Scene, Image.Image, FieldOfView | None]
"""A scene with its picture, and the view of its recording if it has one."""

OTHER_FOOTAGE = (
    "This recording is unlike the videos that the model learned from, so little or nothing is said "
    "of it. It may show another procedure, or no surgery. If the model does apply, "
    "--describe-unfamiliar describes it anyway."
)


@dataclass(frozen=True)
class Predictor:
    model: Parts
    min_confidence: float | None = None
    screens: bool = True
    """Whether frames and recordings that are unlike the training data go undescribed."""
    given_boxes: bool = False
    """Whether the scenes come with another detector's instruments."""
    full_captions: bool = False
    """The captioner's own, as the benchmarks score them, in place of statements."""

    def __post_init__(self) -> None:
        recipe = self.model.card.recipe
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise SurgscribeError("--min-confidence is a chance from 0 to 1, such as 0.7.")
        if recipe.features or recipe.inputs == "labelled":
            reads = "released feature files" if recipe.features else "annotated actions"
            raise SurgscribeError(
                f"This model reads {reads}, which raw video does not have. "
                "Train one on a data set with images."
            )
        if self.given_boxes and (recipe.inputs == "pixels" or not self.perception.card.classes):
            raise SurgscribeError("--detections needs a model from `train` that knows instruments.")
        if not (self.model.perception or self.given_boxes or recipe.inputs == "pixels"):
            raise SurgscribeError(
                "This model has no detector, so it cannot find instruments in raw pictures. Train "
                "one on a data set with images, or give another detector's boxes to "
                "`describe --detections`."
            )

    @cached_property
    def perception(self) -> Perception:
        """Without one of its own, a model still needs something to compare moments by."""
        classes, colours = tuple(self.model.vocabulary.instruments), ColourEncoder()
        card = PerceptionCard(colours.name, colours.identity, classes, crops=False)
        return self.model.perception or Perception(card)

    def observe(self, frames: Sequence[Frame]) -> list[tuple[Observation, Picture]]:
        """All that needs the pictures. It may be called from several threads."""
        pictures = [Picture.of(image, view) for _, image, view in frames]
        scenes = [scene for scene, _, _ in frames]
        seen = self.perception.observe_pictures(scenes, pictures, self.screens)
        if self._embeds_crops:
            seen = list(map(self._with_crops, seen, pictures))
        return list(zip(seen, pictures, strict=True))

    def observe_samples(
        self, footage: Footage, samples: Samples, scenes: Sequence[Scene], start: int = 0
    ) -> Iterator[dict[int, tuple[Observation, Picture]]]:
        """Batches by their places in `samples`, from `start`. What does not decode is left out."""
        from surgscribe.encoders.hardware import side_by_side

        def observed(
            batch: list[tuple[int, Image.Image]],
        ) -> dict[int, tuple[Observation, Picture]]:
            seen = self.observe([(scenes[at], image, view) for at, image in batch])
            return dict(zip((at for at, _ in batch), seen, strict=True))

        with ThreadPoolExecutor(1) as pool:
            finding = pool.submit(view_of, footage)
            if self.perception.has_patches:  # Loading keeps only one core busy.
                self.perception.encoder.load()
        view, rest = finding.result(), samples.numbers[start:]
        read = footage.map(lambda _, image: image, rest, ahead=1, skip_unreadable=True)
        frames = ((start + at, image) for at, image in read)
        # A batch's rounding may depend on what is in it, so a resumed run forms the same ones.
        grouped = (list(batch) for _, batch in groupby(frames, lambda frame: frame[0] // BATCH))
        return side_by_side(observed, grouped)

    def complete(self, observations: Iterable[Observation], step: float) -> Iterator[Observation]:
        """One recording's, each with its finished scene. They are read twice."""
        perception, tracker = self.perception, Tracker()
        observations = perception.with_context(observations, self.screens)
        seen = perception.over_time(observations, step)
        for observation in with_captions(seen, self.model) if self.model.captioner else seen:
            scene = replace(observation.scene, labelled=UNLABELLED)
            if scene.status == "described":
                scene = self._worded(observation)
                tools = tracker.follow(scene.time, scene.instruments)
                scene = replace(scene, instruments=tools, labelled=self.model.speaks_of)
            yield Observation(replace(scene, origin="model"), embedding=observation.embedding)

    def on_scenes(self, scenes: Sequence[Scene]) -> list[Scene]:
        """From each scene's picture and time, and nothing else. Features go through the cache."""
        from surgscribe.encoders.hardware import side_by_side

        bare, perception = [scene.unlabelled() for scene in scenes], self.perception
        if perception.has_patches and not self._embeds_crops:
            pairs = zip(bare, perception.backbone.embed_scenes(bare), strict=True)
            seen = list(side_by_side(lambda pair: perception.observe(*pair, self.screens), pairs))
        else:
            views = scene_views(bare)
            frames = (
                (bare[at], image, views[at]) for at, image in read_pictures(bare, lambda _, i: i)
            )
            made = side_by_side(self.observe, batches(frames, BATCH))
            by_id = {one.scene.id: one for batch in made for one, _ in batch}
            seen = [by_id[scene.id] for scene in bare]
        return self.of_sequences(seen)

    def on_recording(self, recording: Recording, fps: float) -> list[Scene]:
        samples = (footage := open_footage(recording)).sample(fps)
        scenes = sampled_scenes(footage, samples, recording.name)
        seen = [
            one
            for batch in self.observe_samples(footage, samples, scenes)
            for one, _ in batch.values()
        ]
        return [one.scene for one in self.complete(seen, samples.step)]

    def on_stills(self, stills: Iterable[tuple[Scene, Image.Image]]) -> list[Scene]:
        """Each by itself, as they need not be of one video."""
        from surgscribe.encoders.hardware import side_by_side

        frames = ((scene, image, None) for scene, image in stills)
        seen = (
            one for batch in side_by_side(self.observe, batches(frames, BATCH)) for one, _ in batch
        )
        return [done.scene for one in seen for done in self.complete([one], 1.0)]

    def of_sequences(self, observations: Iterable[Observation]) -> list[Scene]:
        scenes = []
        for _, own in groupby(observations, lambda seen: seen.scene.sequence):
            sequence = list(own)
            scenes += [seen.scene for seen in self.complete(sequence, usual_step(sequence))]
        return scenes

    def _worded(self, observation: Observation) -> Scene:
        perception, scene = self.perception, observation.scene
        # A perception that learned no actions leaves the words to the captioner.
        if self.model.captioner and (self.full_captions or not perception.card.actions):
            if not (self.min_confidence and scene.candidates):
                return scene
        elif perception.actions:
            cues = perception.cues(observation)
            scene = with_guesses(observation, cues, perception.calibration, perception.card)
        else:
            return replace(scene, caption=caption_without_instruments(scene))
        scene = stated(scene, Rule(self.model.card.caution, self.min_confidence))
        said = {claim.triplet for claim in scene.triplets}
        evidence = tuple(
            found
            for found in scene.evidence
            if said and (not found.supports or said.intersection(found.supports.levels()))
        )
        caption = caption_of(scene, self.model.vocabulary)
        return replace(scene, caption=caption, evidence=evidence, unread=())

    @property
    def _embeds_crops(self) -> bool:
        recipe = self.model.card.recipe
        return bool(
            self.model.captioner and recipe.inputs == "visual" and recipe.pooling == "crops"
        )

    @cached_property
    def _crop_encoder(self) -> ImageEncoder:
        return load_crop_encoder(str(self.model.card.recipe.encoder), self.model.device)

    def _with_crops(self, seen: Observation, picture: Picture) -> Observation:
        if seen.scene.status != "described":
            return seen
        boxes = [Box(*box).placed(seen.region) for box in seen.candidates.boxes.tolist()]
        frame = picture.frame if picture.view.is_plain else picture.view.mask(picture.frame)
        nodes, edges = cropped_features(self._crop_encoder, frame, boxes)
        found = seen.candidates._replace(inside=nodes[1:], around=edges)
        return seen._replace(candidates=found, tissue=nodes[0])


def sampled_scenes(footage: Footage, samples: Samples, name: str) -> list[Scene]:
    """A scene for each sample, of which nothing is known yet but where its picture is."""
    scenes, paths = [], footage.recording.paths
    for number, time, mark in zip(
        samples.numbers, samples.times.tolist(), samples.labels, strict=True
    ):
        scene = Scene(f"{name}/{mark}", name, time, labelled=UNLABELLED)
        if isinstance(footage.recording, VideoFile):
            part = bisect_right(footage.part_starts, footage.times.starts[number]) - 1
            scenes.append(replace(scene, video=paths[part], video_start=footage.part_starts[part]))
        else:
            scenes.append(replace(scene, image=paths[number]))
    return scenes


def is_mostly_unfamiliar(scenes: Sequence[Scene]) -> bool:
    counts = Counter(scene.status for scene in scenes)
    return counts["unfamiliar"] > counts["described"]


def usual_step(observations: Sequence[Observation]) -> float:
    """The seconds that a labelled frame stands for, as in a folder of images."""
    gaps = np.diff(np.unique([seen.time for seen in observations]))
    return float(np.clip(np.median(gaps), 1e-3, 10)) if len(gaps) else 1.0
