"""Each baseline's defining mechanism."""

import itertools
from collections import Counter

import numpy as np
import pytest
import torch

from surgscribe.captioning import train
from surgscribe.captioning.baselines.aoa import GatedAttention
from surgscribe.captioning.baselines.dpp import diverse_rows, sample_k_dpp
from surgscribe.captioning.baselines.get import GlobalReader
from surgscribe.captioning.baselines.m2 import MeshedReader
from surgscribe.captioning.baselines.sgt import links_of
from surgscribe.captioning.neural.graph_batch import GraphBatch
from surgscribe.captioning.neural.layers import Attention
from surgscribe.captioning.neural.packing import Packing
from surgscribe.captioning.neural.trainer import Trainer
from surgscribe.studies.score import score_predictions
from tests.scenes import tiny_job, train_tiny

CPU = torch.device("cpu")
BASELINES = ["transformer", "m2", "aoa", "get", "sgt"]
ONE_ROW = Packing.of_lengths([1], CPU)


@pytest.mark.parametrize("name", [*BASELINES, "grac"])
def test_it_learns_and_trains_all_of_its_parameters(synthetic, name):
    model = train_tiny(synthetic, name, {"width": 32}, inputs="layout", epochs=25)
    scores = score_predictions(model.caption(synthetic), synthetic, ["triplet_f1"])
    assert scores["triplet_f1"] > scores.floor["triplet_f1"] + 0.25
    network = model.captioner.network
    assert [name for name, p in network.named_parameters() if p.grad is None] == []


@pytest.mark.parametrize("name", [*BASELINES, "grac", "grac-temporal"])
def test_bfloat16_trains_to_a_like_loss(synthetic, tmp_path, name):
    exact, rounded = (
        Trainer(
            tiny_job(synthetic, name, precision=precision).captioner(), tmp_path / "none"
        ).run_epoch()
        for precision in ("float32", "bfloat16")
    )
    assert rounded == pytest.approx(exact, rel=0.03)
    assert rounded != exact


def test_the_meshed_reader_gates_and_sums_every_level():
    reader, word, levels = MeshedReader(4, 2, 0, levels=2), torch.randn(1, 4), torch.randn(1, 2, 4)
    # With one token to attend to, attention gives that token's value.
    reads = reader.attention.output(reader.attention.value(levels[0]))
    gates = [
        gate(torch.cat([word[0], read])).sigmoid()
        for gate, read in zip(reader.gates, reads, strict=True)
    ]
    expected = (gates[0] * reads[0] + gates[1] * reads[1]) / 2**0.5
    torch.testing.assert_close(reader(word, ONE_ROW, reader.keys(levels, ONE_ROW))[0], expected)


def test_attention_on_attention_gates_an_information_vector():
    attention, word, region = GatedAttention(4, 2, 0), torch.randn(1, 4), torch.randn(1, 4)
    information, gate = attention.gate[0](torch.cat([word, attention.value(region)], 1)).chunk(2, 1)
    read = attention(word, ONE_ROW, attention.keys(region, ONE_ROW))
    torch.testing.assert_close(read, information * gate.sigmoid())


def test_the_global_vector_is_added_through_a_gate():
    reader, (word, region, scene) = GlobalReader(4, 2, 0), torch.randn(3, 1, 4)
    keys = reader.keys(torch.cat([region, scene]), ONE_ROW)
    expected = (
        Attention.forward(reader, word, ONE_ROW, keys) + (word @ scene.T / 2).sigmoid() * scene
    )
    torch.testing.assert_close(reader(word, ONE_ROW, keys), expected)


def test_an_interaction_is_a_node_between_its_instrument_and_the_tissue(synthetic):
    sgt = tiny_job(synthetic, "sgt").captioner()
    graph = next(g for g in sgt.corpus.graphs if list(g.edges.any(axis=1)) == [False, False, True])
    batch = GraphBatch([graph], CPU)
    links = links_of(batch, sgt.network.regions(batch).packing)[0, 0]
    expected = [[1 / 2, 0, 0, 1 / 2], [0, 1, 0, 0], [0, 0, 1 / 2, 1 / 2], [1 / 3, 0, 1 / 3, 1 / 3]]
    torch.testing.assert_close(links, torch.tensor(expected))
    interactions = {
        tuple(edge) for graph in sgt.corpus.graphs for edge in graph.edges if edge.any()
    }
    assert len({tuple(row) for row in sgt.network.prototypes.numpy()} & interactions) == 12


def test_subsets_are_drawn_in_proportion_to_their_determinants():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(4, 3))
    kernel = vectors @ vectors.T
    pairs = list(itertools.combinations(range(4), 2))
    determinants = np.array([np.linalg.det(kernel[np.ix_(pair, pair)]) for pair in pairs])
    drawn = Counter(tuple(sorted(sample_k_dpp(kernel, 2, random))) for _ in range(4000))
    shares = [drawn[pair] / 4000 for pair in pairs]
    np.testing.assert_allclose(shares, determinants / determinants.sum(), atol=0.025)
    assert len(diverse_rows(np.ones((50, 2), dtype=np.float32), 3, random)) == 1


@pytest.mark.parametrize(
    ("model", "inputs", "train_on", "split", "low", "high"),
    [
        ("constant", "layout", "train", "test", 1.855, 1.865),
        ("lookup", "layout", "fit", "dev", 8.005, 8.015),
        # The range is over the ways of breaking ties.
        ("lookup", "layout", "train", "test", 5.515, 6.175),
        ("lookup", "labelled", "train", "test", 8.245, 8.255),
    ],
)
def test_floors_give_the_reference_values(endovis, model, inputs, train_on, split, low, high):
    predictions = train(endovis, model=model, inputs=inputs, train_on=train_on).caption(
        endovis, split
    )
    assert low < score_predictions(predictions, endovis, ["cider_d"])["cider_d"] < high
