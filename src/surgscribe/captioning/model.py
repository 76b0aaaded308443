"""A trained model, and all that can be done with one."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from surgscribe.captioning import remembering
from surgscribe.captioning.caption import Caption
from surgscribe.captioning.captioner import Captioner
from surgscribe.captioning.corpus import Corpus
from surgscribe.captioning.graphs import Graph
from surgscribe.captioning.graphs.recipe import in_vocabulary
from surgscribe.captioning.neighbours import with_neighbours
from surgscribe.captioning.parts import Parts
from surgscribe.captioning.predictions import Predictions, Scenes
from surgscribe.captioning.storage import write_model
from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import Names, with_commas
from surgscribe.core.scene import Scene
from surgscribe.core.store import digest_files
from surgscribe.core.vocabulary import NOTHING_ACTIVE, AnyVocabulary
from surgscribe.datasets.captions import RUN_FORMAT_VERSION
from surgscribe.datasets.scenes import SceneSet, read_scenes
from surgscribe.datasets.scenes.scene_set import files_by_sequence, in_sequence, sequences_of
from surgscribe.scoring.evaluation import Evaluation

if TYPE_CHECKING:
    from surgscribe.captioning.inputs import Input

logger = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False, eq=False)
class Model(Parts):
    def predict(
        self,
        inputs: "Input | Iterable[Input]",
        *,
        min_confidence: float | None = None,
        fps: float = 1.0,
        image_fps: float | None = None,
        describe_unfamiliar: bool = False,
    ) -> Scenes:
        """A scene for each picture, and for `fps` frames a second of each clip. Nothing is written.

        A picture is a path, a PIL image or an array, and stands alone. So does each image of a
        folder, unless `frames` wrote it or `image_fps` gives its rate.
        """
        from surgscribe.captioning.inputs import predict_inputs
        from surgscribe.captioning.predictor import Predictor

        predictor = Predictor(self, min_confidence, screens=not describe_unfamiliar)
        scenes = predict_inputs(predictor, inputs, fps, image_fps)
        return Scenes(tuple(scenes), self.seen_among(scenes), self.run("pixels"))

    def evaluate(
        self,
        data: str | Path | SceneSet,
        split: Names | None = None,
        *,
        min_confidence: float | None = None,
    ) -> Evaluation:
        """Score what `describe` would say of labelled frames: by default of `test`, or all."""
        from surgscribe.captioning.predictor import Predictor
        from surgscribe.datasets.scenes.mixing import labelled_for
        from surgscribe.scoring.scenes import score_scenes

        phases = self.perception.card.phases if self.perception else ()
        if not (phases or self.speaks_of.instruments or self.speaks_of.anatomy):
            raise SurgscribeError(
                f"{self.card.model} gives captions, but no instruments or phases to evaluate. "
                "Run `caption`, and then `score`."
            )
        truth = [s for s in labelled_for(data, split, self.vocabulary, phases) if s.has_picture]
        if not truth:
            raise SurgscribeError("No labelled scene has its picture. Add the videos or images.")
        predicted = Predictor(self, min_confidence).on_scenes(truth)
        return score_scenes(predicted, truth, seen=self.seen_among(truth))

    def caption(
        self,
        data: str | Path | SceneSet,
        split: Names | None = None,
        *,
        vocabulary: AnyVocabulary | None = None,
        detect: bool = False,
    ) -> Predictions:
        """Caption a split or a list of sequences: by default `test` if there is one, else all.

        With `detect`, or where instruments lack boxes, the model's detector finds them and no
        label is read. The input is then called `pixels`.
        """
        if not isinstance(data, SceneSet):
            data = read_scenes(data, vocabulary=vocabulary, features=self.card.recipe.features)
        split = with_commas(split) or ("test" if "test" in data.splits else "all")
        scenes, recipe = data.select(split), self.card.recipe
        if seen := self.seen_among(scenes):
            those = "that sequence" if len(seen) == 1 else "those sequences"
            logger.warning(
                "The model trained on %s, so captions of %s are not held-out.",
                *(name_some(sorted(seen)), those),
            )
        is_boxed = all(s.labelled.instruments and all(t.box for t in s.instruments) for s in scenes)
        detect = detect or bool(self.perception and not (is_boxed and self.captioner))
        if self.captioner and not detect:
            reach = self.captioner.reach(self.captioner.settings)
            around = with_neighbours(scenes, filter(recipe.can_build, data.scenes), reach)
            frames = self._graphs(around, self.captioner)
            captions = self.captioner.caption(frames[: len(scenes)], frames)
        else:
            from surgscribe.captioning.predictor import Predictor

            captions = [
                Caption(s.id, s.caption or NOTHING_ACTIVE, s.triplets, s.evidence, s.unread)
                for s in Predictor(self, screens=False, full_captions=True).on_scenes(scenes)
            ]
        run = self.run("pixels" if detect else recipe.inputs) | {"data": data.name, "split": split}
        return Predictions(tuple(captions), tuple(scene.sequence for scene in scenes), seen, run)

    def remember(self, data: str | Path | SceneSet, split: Names | None = None) -> Self:
        """The same weights with more captioned scenes in memory, by default the training splits."""
        card, old = self.card, self.captioner
        if not (old and old.learns_from_memory):
            raise SurgscribeError(
                f"A {card.model} model must be trained again to learn. Train on the old and the "
                "new data together, or use --model grounded, which can remember."
            )
        if not isinstance(data, SceneSet):
            data = read_scenes(data, features=card.recipe.features)
        scenes = data.captioned(with_commas(split) or data.training_splits)
        remembering.refuse_new_classes(scenes, self.vocabulary, data.path)
        scenes = [in_vocabulary(scene, self.vocabulary, "labelled") for scene in scenes]
        if self.perception:
            from surgscribe.perception.training import with_boxes

            scenes = with_boxes(self.perception, scenes)
        names = remembering.names_apart(scenes, old.corpus, card.digests)
        scenes = [in_sequence(s, names.get(s.sequence, s.sequence)) for s in scenes]
        added = Corpus.of(scenes, self._graphs(scenes, old), self.vocabulary, card.recipe.inputs)
        captioner = type(old)(old.settings, old.corpus.joined(added), card.seed, self.device)
        captioner.load_weights(old.weights())
        card = card.also_trained_on(added.sequences, digests_of(scenes))
        return replace(self, card=card, captioner=captioner)

    def save(self, path: str | Path, force: bool = False) -> None:
        write_model(self, Path(path), force)

    def seen_among(self, scenes: Sequence[Scene]) -> frozenset[str]:
        """The sequences that it trained on: those of that name, and those with the same files."""
        known = {digest for digests in self.card.digests.values() for digest in digests}
        files = files_by_sequence(scenes) if known else {}
        copies = (name for name, paths in files.items() if known.intersection(digest_files(paths)))
        return frozenset([*copies, *set(sequences_of(scenes)).intersection(self.card.trained_on)])

    def run(self, inputs: str) -> dict[str, Any]:
        """What each line of a file of captions says of the model."""
        return {
            "format_version": RUN_FORMAT_VERSION,
            "model": self.card.model,
            "inputs": inputs,
            "encoder": self.card.recipe.source,
            "seed": self.card.seed,
            **self.vocabulary.stamp(),
        }

    def __repr__(self) -> str:
        card = self.card
        return f"<Model {card.model}, trained on {name_some(card.trained_on, 3) or 'nothing'}>"

    def _graphs(self, scenes: list[Scene], captioner: Captioner[Any]) -> list[Graph]:
        graphs = self.card.recipe.build(scenes, self.vocabulary, self.device)
        known = captioner.corpus.widths
        if (widths := (graphs[0].nodes.shape[1], graphs[0].edges.shape[1])) != known:
            raise SurgscribeError(
                f"{scenes[0].features or self.card.recipe.encoder} gives nodes and edges of widths "
                f"{widths}, but the model trained on {known}. Use the same features."
            )
        return graphs


def digests_of(scenes: Sequence[Scene]) -> dict[str, tuple[str, ...]]:
    if not (files := files_by_sequence(scenes)):
        return {}
    from surgscribe.video.footage import telling_digests

    return {name: tuple(telling_digests(paths)) for name, paths in files.items()}
