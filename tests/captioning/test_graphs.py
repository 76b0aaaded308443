import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest

from surgscribe.captioning.graphs import Recipe, choose_recipe
from surgscribe.captioning.graphs.graph import interaction_box
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import WHOLE_FRAME, Box
from surgscribe.datasets.scenes import read_scenes
from tests.scenes import xml_set


def graphs_of(data, inputs=None):
    return choose_recipe(data, inputs).build(data.scenes, data.vocabulary, "cpu")


@pytest.mark.parametrize("inputs", ["visual", "layout", "labelled"])
def test_only_active_instruments_have_an_edge(synthetic, inputs):
    for graph in graphs_of(synthetic, inputs):
        assert list(graph.edges.any(axis=1)) == [False, *(t.active for t in graph.instruments)]
        assert any(tool.name for tool in graph.instruments) == (inputs != "visual")
        assert inputs == "labelled" or not any(t.action or t.target for t in graph.instruments)


@pytest.mark.parametrize("inputs", ["layout", "labelled"])
def test_the_order_in_the_file_does_not_reach_the_graph(synthetic, inputs):
    scenes = tuple(replace(s, instruments=s.instruments[::-1]) for s in synthetic.scenes)
    turned = graphs_of(replace(synthetic, scenes=scenes), inputs)
    for ours, theirs in zip(graphs_of(synthetic, inputs), turned, strict=True):
        np.testing.assert_array_equal(ours.nodes, theirs.nodes)
        np.testing.assert_array_equal(ours.edges, theirs.edges)


def test_an_interaction_is_both_boxes_or_the_instruments_surroundings():
    tool = Box(0.5, 0.5, 0.75, 1.0)
    assert interaction_box(Box(0.25, 0, 0.6, 0.6), tool) == (0.25, 0, 0.75, 1)
    assert interaction_box(WHOLE_FRAME, tool) == (0.4375, 0.375, 0.8125, 1)


def test_released_features_are_the_default_and_are_read_as_they_are(tmp_path):
    data = read_scenes(xml_set(tmp_path, [2]))
    assert choose_recipe(data) == Recipe("visual", features="roi_features")
    graph, stem = graphs_of(data)[0], tmp_path / "seq_2/roi_features/frame000"
    np.testing.assert_allclose(graph.nodes, np.load(f"{stem}_node_features.npy"), rtol=1e-6)
    np.testing.assert_allclose(graph.edges, np.load(f"{stem}_edge_features.npy")[0], rtol=1e-6)


def test_several_feature_folders_must_be_chosen_between(tmp_path):
    shutil.rmtree(xml_set(tmp_path, [2]) / "annotations")
    shutil.copytree(tmp_path / "seq_2/roi_features", tmp_path / "seq_2/others")
    with pytest.raises(SurgscribeError, match="--features: others, roi_features"):
        choose_recipe(read_scenes(tmp_path))
    assert choose_recipe(read_scenes(tmp_path, features="others")).source == "released:others"


def test_hdf5_gives_its_nodes_but_never_another_files(tmp_path):
    xml_set(tmp_path, [2], features=None, frames=1)
    (folder := tmp_path / "seq_2/vsgat/resnet18").mkdir(parents=True)
    nodes = np.arange(15.0).reshape(3, 5)
    with h5py.File(folder / "frame000_features.hdf5", "w") as file:
        file["node_features"], file["edge_labels"] = nodes, np.eye(13)[[1, 0]]
    (graph,) = graphs_of(read_scenes(tmp_path))
    np.testing.assert_array_equal(graph.nodes, nodes)
    assert list(graph.edges.any(axis=1)) == [False, True, False]

    elsewhere = (folder / "frame000_features.hdf5").rename(tmp_path / "elsewhere.hdf5")
    with h5py.File(folder / "frame000_features.hdf5", "w") as file:
        file["node_features"] = h5py.ExternalLink(str(elsewhere), "node_features")
    with pytest.raises(SurgscribeError, match="holds no 'node_features'"):
        graphs_of(read_scenes(tmp_path))


def test_features_of_the_21_real_endovis_frames(real_data, tmp_path):
    for image in (real_data / "endovis18_frames").rglob("*.jpg"):
        sequence = image.parents[1].name
        annotation = real_data / "endovis18" / sequence / "xml" / f"{image.stem}.xml"
        for file in (image, annotation):
            (folder := tmp_path / sequence / file.parent.name).mkdir(parents=True, exist_ok=True)
            (folder / file.name).symlink_to(file)
    data = read_scenes(tmp_path)
    assert choose_recipe(data) == Recipe("visual", encoder="microsoft/resnet-18")
    graphs = graphs_of(data)
    assert len(graphs) == 21
    for graph in graphs:
        assert graph.nodes.shape == graph.edges.shape == (1 + len(graph.instruments), 512)
        assert len(np.unique(graph.nodes, axis=0)) == len(graph.nodes)
        assert list(graph.edges.any(axis=1)) == [False, *(t.active for t in graph.instruments)]
