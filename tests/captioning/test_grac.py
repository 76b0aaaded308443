"""Each of the paper's equations on an example small enough to work by hand, and the whole model
against the plain implementation."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from benchmarks.plain_grac import PlainGrac
from benchmarks.training import race, widened
from surgscribe.captioning.corpus import Reference
from surgscribe.captioning.grac import Grac, GracSettings
from surgscribe.captioning.grac.comparison import Comparison, Conditioning
from surgscribe.captioning.grac.compatibility import CompatibilityHead, Question, positive_weight
from surgscribe.captioning.grac.matching import Matching, State, match
from surgscribe.captioning.grac.network import CaptionEncoder, RetrievalHead
from surgscribe.captioning.grac.retrieval import Bank, ContrastiveSampler, Hit, info_nce
from surgscribe.captioning.graphs import Recipe
from surgscribe.captioning.job import Job
from surgscribe.captioning.neighbours import Neighbours
from surgscribe.captioning.neural.layers import Dropout
from surgscribe.captioning.neural.words import END
from surgscribe.core.parser import TripletParser
from surgscribe.core.vocabulary import load_vocabulary
from tests.scenes import NO_DROPOUT, tiny_job

tensor = torch.tensor


def prepared(data, name="grac", **changes):
    grac = tiny_job(data, name, **changes).captioner()
    grac.prepare()
    grac.weights_changed()
    return grac


@torch.no_grad()
def assign(layer, weight, bias=0.0):
    layer.weight.copy_(torch.as_tensor(weight))
    if getattr(layer, "bias", None) is not None:
        layer.bias.copy_(torch.as_tensor(bias))


def test_equation_1_embeds_on_the_unit_sphere():
    head = RetrievalHead(2, 2)
    assign(head.layers[0], torch.eye(2))
    assign(head.layers[2], [[1.0, 0], [0, 2]])
    # GELU leaves large values as they are: (30, 20) becomes (30, 40), of length 50.
    torch.testing.assert_close(head(tensor([[30.0, 20]])), tensor([[0.6, 0.8]]))


def test_equation_2_lays_out_the_comparison():
    comparison = Comparison(GracSettings(graph_width=4, projection_width=1), edge_width=1)
    assign(comparison.node, [[1.0, 1, 0, 0]])
    assign(comparison.edge, [[10.0]])
    comparison.combine = nn.Identity()
    nodes = tensor([[1.0, 2, 9, 9]]), tensor([[4.0, 1, 9, 9]])
    laid_out = comparison(nodes, (tensor([[0.7]]), tensor([[0.2]])), tensor([0.9]))
    torch.testing.assert_close(laid_out, tensor([[3.0, 5, -2, 15, 7, 2, 5, 0.9]]))
    assert Comparison(GracSettings(), 512).combine[0].weight.shape == (256, 897)


def test_equation_3_conditions_each_word_on_the_mean_of_its_matches():
    settings = GracSettings(width=3, heads=1, comparison_width=1, state_width=1)
    conditioning, encoder = Conditioning(settings), CaptionEncoder(settings, words=1, places=3)
    assign(conditioning.states, [[0.0], [1], [2], [3], [4]])
    assign(conditioning.project, [[1.0, 0], [0, 1], [0, 0]])
    assign(encoder.project, torch.zeros(3, 3), [0.0, 0, 1])
    dropped = Matching((None,), (State.MATCHED,), ((0,),))
    kept = Matching((None, None), (State.NEUTRAL, State.MATCHED, State.SHARED), ((), (0,), (0, 1)))
    added = conditioning(tensor([[99.0], [4], [2]]), [dropped, kept], kept=[1])
    torch.testing.assert_close(added, tensor([[0.0, 0, 0], [4, 1, 0], [3, 2, 0]]))
    # Layer normalisation of (0, 0, 1), (4, 1, 1) and (3, 2, 1).
    a, b = 0.5**0.5, 1.5**0.5
    expected = tensor([[-a, -a, 2 * a], [2 * a, -a, -a], [b, 0, -b]])
    torch.testing.assert_close(encoder([(0, 0, 0)], added), expected, atol=1e-4, rtol=0)


@torch.no_grad()
def test_equation_4_smooths_labels(synthetic):
    grac = prepared(synthetic)
    example, size = grac.corpus.examples[0], len(grac.words)
    # Whatever it reads, the decoder gives the end a half and the other words equal shares.
    bias = torch.zeros(size).index_fill(0, tensor(END), math.log(size - 1))
    assign(grac.network.decoder.output, torch.zeros(size, 16), bias)
    end, other, words = math.log(2), math.log(2 * (size - 1)), len(example.reference.words)
    expected = 0.9 * (words * other + end) / (words + 1) + 0.1 * ((size - 1) * other + end) / size
    memory, _ = grac.remember([example.graph], Neighbours([]))
    assert float(grac.caption_loss([example], memory, smoothing=0.1)) == pytest.approx(expected)


def test_equation_5_contrasts_across_sequences():
    embeddings = tensor([[1.0, 0], [0, 1], [1, 0], [-1, 0]])
    activities, sequences = np.array([0, 0, 0, 1]), np.array([0, 1, 0, 2])
    # Scenes 0 and 2 ignore each other; scene 1 has both as positives; scene 3 is no anchor.
    expected = (2 * math.log(1 + math.exp(-2)) + math.log(3)) / 3
    assert float(info_nce(embeddings, activities, sequences, 0.5)) == pytest.approx(expected)
    assert info_nce(embeddings, activities, np.zeros(4), 0.5) == 0


@torch.no_grad()
def test_equation_6_weighs_positives():
    head = CompatibilityHead(1, actions=1, targets=1)
    assign(head.judge[2], [[0.0]], math.log(3))
    questions = [Question(0, 0, 0, holds) for holds in (True, False, False)]
    assert positive_weight(questions) == 2
    expected = -(2 * math.log(3 / 4) + 2 * math.log(1 / 4)) / 3
    assert float(head(torch.zeros(1, 1), questions, weight=2)) == pytest.approx(expected)


def test_equation_7_sums_the_objectives(synthetic):
    grac = prepared(synthetic, retrieval_weight=0.5, compatibility_weight=0.25)
    grac.losses = lambda batch, random: (1.0, 10.0, 100.0)
    assert grac.loss([], None) == 31


def test_only_the_contrastive_loss_trains_the_retrieval_head(synthetic):
    grac = prepared(synthetic)
    losses = grac.losses(grac.corpus.examples[::4], np.random.default_rng(0))

    def reaches(loss, module):
        gradients = torch.autograd.grad(
            loss, [*module.parameters()], retain_graph=True, allow_unused=True
        )
        return any(gradient is not None and gradient.any() for gradient in gradients)

    assert [reaches(loss, grac.network.retrieval_head) for loss in losses] == [False, True, False]
    assert all(reaches(loss, grac.network.graph_encoder) for loss in losses)


def test_the_five_matching_states():
    text = "a hook and a clipper are cutting duct and grasper grasps organ and scissors cut artery"
    caption = Reference.read(text, text.split(), TripletParser(load_vocabulary("demo")))
    query, retrieved = ("grasper", "hook", "grasper"), ("hook", "clipper", "grasper", "scissors")
    matching = match(query, retrieved, caption)
    assert matching.matches == (("grasper", 1, 3), ("hook", 2, 1), ("grasper", 3, 3))
    assert "".join(state.name[0] for state in matching.states) == "NMNNUNSSNAAANUUU"
    assert [matching.matches_of_words[at] for at in (1, 4, 6, 9)] == [(1,), (), (1,), (0, 2)]


def test_retrieval_takes_the_best_scene_of_distinct_activities_from_other_sequences(synthetic):
    examples = tiny_job(synthetic).corpus.examples
    random = torch.Generator().manual_seed(0)
    embeddings = torch.randn(len(examples), 4, generator=random)
    bank = Bank(examples)
    bank.refresh(embeddings)
    hits = bank.nearest(embeddings, [example.graph.sequence for example in examples], count=3)
    for query, example in enumerate(examples):
        best = {}
        for index in (embeddings @ embeddings[query]).argsort(descending=True).tolist():
            if examples[index].graph.sequence != example.graph.sequence:
                best.setdefault(examples[index].reference.triplets, index)
        assert [hit.example for hit in hits if hit.query == query] == list(best.values())[:3]


def test_a_counterfactual_is_false_and_a_retrieved_fact_is_judged_by_the_query(synthetic):
    grac = prepared(synthetic)
    texts = [example.reference.text for example in grac.corpus.examples]
    grasps = texts.index("A grasper is grasping the organ")
    retracts = next(at for at, text in enumerate(texts) if "grasper is retracting" in text)
    query, hits = grac.corpus.examples[grasps], [Hit(0, grasps, 1.0), Hit(0, retracts, 0.5)]
    matchings = grac.match([query.graph], hits)
    asked = grac.questioner.ask([query], hits, matchings, np.random.default_rng(0))
    assert [(q.match, q.holds) for q in asked] == [(0, True), (0, False), (1, False), (1, False)]
    assert [grac.questioner.actions[q.action] for q in asked[::2]] == ["grasp", "retract"]


def test_dropout_rates(synthetic):
    hits = [Hit(query, 0, 0.0) for query in range(10_000) for _ in range(3)]
    kept = prepared(synthetic).kept_captions(hits, 10_000, np.random.default_rng(0))
    assert len(kept) / len(hits) == pytest.approx(0.9 * 0.7, abs=0.01)
    assert len({at // 3 for at in kept}) / 10_000 == pytest.approx(0.9 * (1 - 0.3**3), abs=0.01)
    torch.manual_seed(0)
    first, second = (Dropout(0.3)(torch.ones(100_000)) for _ in range(2))
    assert float(first.mean()) == pytest.approx(1, abs=0.01)
    assert float(((first == 0) & (second == 0)).float().mean()) == pytest.approx(0.09, abs=0.01)


def test_every_node_and_edge_is_a_token_however_many(synthetic):
    grac = prepared(synthetic, "grac-graph-only")
    graph = next(graph for graph in grac.corpus.graphs if graph.edges[1].any())
    rows = [0, *[1] * 9]
    crowded = replace(graph, nodes=graph.nodes[rows], edges=graph.edges[rows])
    assert len(grac.remember([crowded], Neighbours([]))[0].tokens) == 2 + 10 + 18
    without_edges = prepared(synthetic, "grac-no-edges")
    assert len(without_edges.remember([crowded], Neighbours([]))[0].tokens) == 2 + 10


def test_the_temporal_variant_reads_adjacent_frames_only(synthetic):
    grac = prepared(synthetic, "grac-temporal", retrieved=0)
    frames = grac.corpus.graphs[:5]

    def memory(*around):
        return grac.remember([frames[2]], Neighbours([frames[at] for at in around]))[0].tokens

    assert len(memory(2)) < len(memory(1, 2)) < len(memory(1, 2, 3))
    torch.testing.assert_close(memory(0, 2, 4), memory(2))


@pytest.mark.parametrize("inputs", ["layout", "visual"])
def test_losses_equal_the_plain_implementations(synthetic, inputs):
    grac = prepared(synthetic, inputs=inputs, max_words=20, **NO_DROPOUT)
    batch = grac.corpus.examples[::3]
    ours = grac.losses(batch, np.random.default_rng(0))
    plain = PlainGrac(grac).losses(batch, np.random.default_rng(0))
    torch.testing.assert_close(tuple(ours), plain)


def test_an_epoch_equals_the_plain_implementations(synthetic):
    job = tiny_job(synthetic, refresh_steps=2, learning_rate=1e-3, **NO_DROPOUT)
    (_, plain), (_, ours), *_ = race(job.corpus, job.settings)
    assert ours == pytest.approx(plain, rel=1e-4)


@pytest.fixture(scope="module")
def real_corpus(endovis):
    return Job.prepare(endovis, "grac", {}, Recipe("layout"), "train", 1, "cpu").corpus


def test_the_size_is_the_papers(real_corpus):
    grac = Grac(GracSettings(), widened(real_corpus), 1, "cpu")
    parameters = sum(parameter.numel() for parameter in grac.network.parameters())
    assert parameters == pytest.approx(15_932_143, rel=0.05)
    assert len(grac.words) == 45


def test_the_sampler_draws_16_16_32(real_corpus):
    examples = real_corpus.examples
    bank = Bank(examples)
    drawn = ContrastiveSampler(examples, bank).sample(8, 16, 32, np.random.default_rng(3))
    assert len(set(drawn)) == 64
    first, second = drawn[:16:2], drawn[1:16:2]
    assert (bank.activities[first] == bank.activities[second]).all()
    assert (bank.sequences[first] != bank.sequences[second]).all()
    for anchor, negative in zip(drawn[:16], drawn[16:32], strict=True):
        assert (
            len({frozenset(t.name for t in examples[at].instruments) for at in (anchor, negative)})
            == 1
        )
        assert bank.activities[anchor] != bank.activities[negative]
