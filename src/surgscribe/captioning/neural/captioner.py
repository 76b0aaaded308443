"""A captioner whose network encodes scenes into a memory and decodes words from it."""

import math
import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.captioner import Captioner, Selection, Weights
from surgscribe.captioning.corpus import Corpus, Example, Reference
from surgscribe.captioning.graphs import Graph
from surgscribe.captioning.neighbours import Neighbours
from surgscribe.captioning.neural.beam import Hypothesis, beam_search
from surgscribe.captioning.neural.decoder import Decoder, DecoderStepper, Memory
from surgscribe.captioning.neural.packing import indices
from surgscribe.captioning.neural.settings import NeuralSettings
from surgscribe.captioning.neural.trainer import Trainer, seeded, training_precision
from surgscribe.captioning.neural.words import END, START, Words
from surgscribe.core.scene import Claim, Evidence
from surgscribe.core.streams import batches
from surgscribe.core.vocabulary import capitalised
from surgscribe.encoders.hardware import choose_device

S = TypeVar("S", bound=NeuralSettings)
T = TypeVar("T")


class Network(nn.Module):
    decoder: Decoder


class NeuralCaptioner(Captioner[S]):
    trains_in_epochs = True
    scenes_at_once = 200

    def __init__(self, settings: S, corpus: Corpus, seed: int, device: str | None) -> None:
        super().__init__(settings, corpus, seed, device)
        self.device = choose_device(device)
        self.words = Words(reference.words for reference in corpus.references)
        longest = max(len(reference.words) for reference in corpus.references)
        self.max_length = max(settings.max_words, longest + 1)
        self.training_frames = Neighbours(corpus.frames)
        with seeded(seed, self.device):
            self.network = self.build_network().to(self.device).eval()

    @abstractmethod
    def build_network(self) -> Network: ...

    @abstractmethod
    def remember(
        self, queries: Sequence[Graph], frames: Neighbours[Graph]
    ) -> tuple[Memory, list[tuple[Evidence, ...]]]:
        """What the decoder reads for each query, and the training scenes that went into it."""

    def prepare(self) -> None:
        """Called once before training, on the initial weights."""

    def weights_changed(self, step: int | None = None) -> None:
        """Called after each training step, and with no step before the weights are put to use."""

    def loss(self, batch: Sequence[Example], random: np.random.Generator) -> Tensor:
        memory, _ = self.remember([example.graph for example in batch], self.training_frames)
        return self.caption_loss(batch, memory, self.settings.label_smoothing)

    def caption_loss(self, batch: Sequence[Example], memory: Memory, smoothing: float) -> Tensor:
        """Equation 4, averaged over the batch's words."""
        captions = [self.words.encode(example.reference.words) for example in batch]
        logits = self.network.decoder([(START, *caption) for caption in captions], memory)
        targets = indices([word for caption in captions for word in (*caption, END)], self.device)
        return functional.cross_entropy(logits.float(), targets, label_smoothing=smoothing)

    @torch.no_grad()
    def cross_entropy(self, corpus: Corpus) -> float:
        """Per word of the corpus's captions, without smoothing."""
        frames, total, count = Neighbours(corpus.frames), 0.0, 0
        for batch in self.chunks(corpus.examples):
            memory, _ = self.remember([example.graph for example in batch], frames)
            words = sum(len(example.reference.words) + 1 for example in batch)
            total += words * float(self.caption_loss(batch, memory, smoothing=0))
            count += words
        return total / count

    def seconds_to_fit(self) -> float:
        """Time a step on weights that are then thrown away."""
        examples, size = self.corpus.examples, self.settings.batch_size
        batch = examples[:: max(len(examples) // size, 1)][:size]
        self.weights_changed()
        self.network.train()
        for _warm_up_then_measure in range(2):
            start = time.perf_counter()
            with training_precision(self.settings, self.device):
                loss = self.loss(batch, np.random.default_rng(0))
            torch.autograd.backward(loss)
            loss.item()  # Waits for a GPU.
        return (time.perf_counter() - start) * len(examples) / len(batch)

    def select(self, dev: Corpus, checkpoint: Path) -> Selection:
        return Trainer(self, checkpoint).select(dev)

    def fit(self, epochs: int | None, checkpoint: Path) -> None:
        Trainer(self, checkpoint).fit(epochs or self.settings.max_epochs)

    @torch.no_grad()
    def caption(self, queries: Sequence[Graph], frames: Sequence[Graph]) -> list[Caption]:
        neighbours = Neighbours(frames)
        read = cache(self._read)
        captions = []
        for batch in self.chunks(queries):
            memory, evidence = self.remember(batch, neighbours)
            hypotheses = beam_search(
                DecoderStepper(self.network.decoder, memory),
                len(batch),
                start=START,
                end=END,
                width=self.settings.beam_width,
                max_length=self.max_length,
                length_penalty=self.settings.length_penalty,
            )
            for query, said, scenes in zip(batch, hypotheses, evidence, strict=True):
                reference, unread = read(self.words.decode(said.words))
                captions.append(
                    Caption(query.id, reference.text, _claims(reference, said), scenes, unread)
                )
        return captions

    def weights(self) -> Weights:
        return {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}

    def load_weights(self, weights: Weights) -> None:
        state = {name: torch.tensor(weights[name]) for name in self.network.state_dict()}
        self.network.load_state_dict(state)
        self.weights_changed()

    def _read(self, words: tuple[str, ...]) -> tuple[Reference, tuple[str, ...]]:
        """Words that a training caption has get its punctuation back."""
        known = (caption.text for caption in self.corpus.references if caption.words == words)
        text = next(known, None) or capitalised(" ".join(words))
        parser = self.corpus.parser
        return Reference.read(text, words, parser), parser.parse(text).unread

    def chunks(self, items: Sequence[T]) -> Iterator[Sequence[T]]:
        return batches(items, self.scenes_at_once)


def _claims(caption: Reference, said: Hypothesis) -> tuple[Claim, ...]:
    """A triplet's confidence is the decoder's probability of its words. It is not calibrated."""
    return tuple(
        Claim(*fact, round(math.exp(sum(said.log_probabilities[place] for place in places)), 4))
        for fact, places in caption.facts.items()
    )
