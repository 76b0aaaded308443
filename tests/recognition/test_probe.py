import json
import shutil

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.logistic import LogisticProblem, probabilities
from surgscribe.datasets.labels import read_labels
from surgscribe.encoders import ImageEncoder, kernels, load_encoder
from surgscribe.recognition import Probe, evaluate_probe
from surgscribe.video.sources import VideoFile
from tests.datasets.labels import miniatures
from tests.datasets.labels.miniatures import EVERY_TASK, write_rows
from tests.encoders.tiny import save_model
from tests.encoders.toys import MeanColour
from tests.recognition.shades import Shades


@pytest.fixture(scope="module")
def cholec80(tmp_path_factory):
    return miniatures.shared("cholec80", tmp_path_factory)


def noisy(folder, shuffle_test=False):
    """Twelve videos of 60 s with noisy precomputed embeddings; the last two are the test."""
    random, rows = np.random.default_rng(0), [("video", "start", "end", "phase", "split")]
    for video in range(12):
        split, order = "test" if video >= 10 else "train", np.arange(3)
        named = order[::-1] if shuffle_test and split == "test" else order
        rows += [(f"v{video}", 20 * n, 20 * n + 20, "abc"[named[n]], split) for n in order]
        vectors = random.normal(size=(60, 12)) + 1.5 * np.eye(12)[np.repeat(order, 20)]
        write_rows(folder / "labels.csv", rows, ",")
        np.savez(folder / f"v{video}.npz", times=np.arange(60), embeddings=vectors)
    return read_labels(folder, "phase"), f"precomputed:{folder}"


@pytest.mark.parametrize(("name", "task"), EVERY_TASK)
def test_every_task_through_the_cli(cli, name, task, tmp_path_factory):
    root = miniatures.shared(name, tmp_path_factory)
    labels = read_labels(root, task)
    found = cli("probe", root, "--task", task, "--encoder", "shades", "--window", 1, "--json").json
    (fit,) = found["fits"]
    assert (fit["train"], fit["test"]) == (labels.members("train"), labels.members("test"))
    assert found[labels.task.headline] == 1


@pytest.mark.parametrize("rows", [15, 300])
@pytest.mark.parametrize(("c", "balanced"), [(0.01, False), (1, False), (0.1, True)])
def test_the_solver_finds_scikit_learns_optimum(rows, c, balanced):
    random = np.random.default_rng(1)
    features = (random.normal(size=(rows, 20)) @ random.normal(size=(20, 20)) + 3).astype("f")
    features[:, 5] = 0.1
    labels = (features[:, :3] + random.normal(size=(rows, 3)) * 3 + [3, 0, 0]).argmax(axis=1)
    standard = StandardScaler().fit_transform(features.astype(float))

    def expected(targets, weighting=None):
        model = LogisticRegression(C=c, class_weight=weighting, tol=1e-9, max_iter=2000)
        return model.fit(standard, targets).predict_proba(standard)

    linear = LogisticProblem(features, labels, 4).fit(c, balanced)
    found = probabilities(linear.logits(features), multi_label=False)
    np.testing.assert_allclose(
        found[:, :3], expected(labels, "balanced" if balanced else None), atol=3e-3
    )
    assert found[:, 3].max() < 1e-9  # A class that training lacks.

    present = np.column_stack([labels == 0, labels == 1, labels >= 0])
    found = probabilities(LogisticProblem(features, present, 3).fit(c).logits(features), True)
    np.testing.assert_allclose(found[:, 1], expected(labels == 1)[:, 1], atol=3e-3)
    assert found[:, 2].min() > 0.999


def test_shares_shots_and_seeds(tmp_path):
    result = evaluate_probe(*noisy(tmp_path), window=1, percents=[100, 10, 50], shots=[2], seeds=3)
    shots, tenth, half, whole = (run.to_dict() for run in result.runs)
    assert [fit["frames"] for fit in shots["fits"]] == [6] * 3
    assert [len(run["fits"]) for run in (tenth, half, whole)] == [3, 3, 1]
    assert [len(run["fits"][0]["train"]) for run in (tenth, half, whole)] == [1, 5, 10]
    for few, more in zip(tenth["fits"], half["fits"], strict=True):
        assert set(few["train"]) < set(more["train"])
    assert len({tuple(fit["train"]) for fit in half["fits"]}) == 3
    assert half["sd"]["f1"] > 0
    assert result.to_dict()["f1"] == whole["f1"] > shots["f1"] > whole["floor"]["f1"]


def test_test_labels_do_not_reach_the_probe(tmp_path):
    results = [evaluate_probe(*noisy(tmp_path, shuffle), window=1) for shuffle in (False, True)]
    first, second = (result.fit_probe() for result in results)
    assert first.card.choice.validated
    assert first.card == second.card
    assert np.array_equal(first.linear.weights, second.linear.weights)
    assert results[0]["f1"] > 0.6 > results[1]["f1"]


def test_a_saved_probe_learns_the_order_of_phases_but_scores_stay_unsmoothed(tmp_path):
    result = evaluate_probe(*noisy(tmp_path), window=1)
    result.fit_probe().save(tmp_path / "probe")
    probe = Probe.load(tmp_path / "probe")
    found = probe.recognise(VideoFile(tmp_path / "v11.mp4"))
    raw = found.probabilities.argmax(axis=1)
    assert np.array_equal(result.runs[0].predictions[0]["v11"], raw)
    assert np.count_nonzero(np.diff(raw)) > 10
    path, _ = probe.phase_order.decode(found.times, found.probabilities, 1.0)
    assert (path == np.repeat(range(3), 20)).mean() > 0.9
    # Only the order can tell that what follows "b" is "c".
    unclear = np.repeat([[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.5, 0.02, 0.48]], 20, axis=0)
    assert probe.phase_order.decode(found.times, unclear, 1.0)[0][-1] == 2


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cholec80", ["--train-on", "1-41"], "video41 would be both trained and tested"),
        ("cholec80", ["--train-on", "all"], "video41, video42 would be both"),
        ("cholec80", ["--split", "train", "--train-on", "train"], "video01, video02 would be both"),
        (
            "sar-rarp50",
            ["--split", "video_11_2", "--train-on", "video_11_1"],
            "video_11_2 would be",
        ),
        ("cholec80", ["--split", "41", "--leave-one-out"], "at least two videos"),
        ("cholec80", ["--percent", "0"], "from 1 to 100"),
        ("cholec80", ["--percent", "half"], "--percent takes whole numbers"),
    ],
)
def test_refusals(cli, tmp_path_factory, name, options, message):
    root, task = miniatures.shared(name, tmp_path_factory), miniatures.BUILDERS[name][1][0]
    outcome = cli("probe", root, "--task", task, "--encoder", "shades", *options)
    assert outcome.code == 2
    assert message in outcome.err


def test_a_copy_of_a_training_video_in_the_test_is_refused(cholec80, tmp_path):
    root = shutil.copytree(cholec80, tmp_path / "data")
    shutil.copy(root / "videos/video02.mp4", root / "videos/video42.mp4")
    with pytest.raises(SurgscribeError, match="video02 and video42 are the same footage"):
        evaluate_probe(read_labels(root, "phase"), "shades")


def test_leaving_out_keeps_the_parts_of_an_operation_together(tmp_path_factory):
    labels = read_labels(miniatures.shared("sar-rarp50", tmp_path_factory), "action")
    fits = evaluate_probe(labels, "shades", split="all").to_dict()["fits"]
    assert [len(fit["test"]) for fit in fits] == [1, 2, 1, 1]
    assert all(sorted(fit["train"] + fit["test"]) == labels.names for fit in fits)


def test_a_set_too_small_for_its_split_leaves_videos_out(cli, tmp_path):
    outcome = cli(
        "probe", miniatures.cholec80(tmp_path, [1, 2, 41]), "--encoder", "shades", "--json"
    )
    assert [fit["test"] for fit in outcome.json["fits"]] == [["video01"], ["video02"], ["video41"]]
    assert "left out in turn" in outcome.err
    assert outcome.json["window"] == 32


@pytest.mark.parametrize("task", ["phase", "tool"])
def test_a_saved_probe_is_complete_by_itself(cli, cholec80, tmp_path, task):
    options = ("--task", task, "--encoder", "shades:own", "--window", 3, "--fps", 0.5)
    assert cli("probe", cholec80, *options, "--save", tmp_path / "model").code == 0
    fitted = evaluate_probe(read_labels(cholec80, task, fps=0.5), "shades:own", window=3)
    video = VideoFile(cholec80 / "videos/video41.mp4")
    loaded = Probe.load(shutil.move(tmp_path / "model", tmp_path / "moved"))
    assert loaded.card == fitted.fit_probe().card
    found = loaded.recognise(video)
    assert found.times.tolist() == [0, 2, 4, 6]
    assert np.array_equal(found.probabilities, fitted.fit_probe().recognise(video).probabilities)
    if task == "phase":
        answers = fitted.runs[0].predictions[0]["video41"]
        assert found.labels == [(loaded.task.classes[index],) for index in answers]


def test_a_probe_finds_a_local_encoder_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels, _ = noisy(tmp_path / "embeddings")
    evaluate_probe(labels, "precomputed:embeddings", window=4).fit_probe().save("model")
    monkeypatch.chdir(tmp_path / "model")
    found = Probe.load(".").recognise(VideoFile(tmp_path / "v11.mp4"))
    assert [found.labels[second] for second in (10, 30, 50)] == [("a",), ("b",), ("c",)]


@pytest.mark.parametrize("precision", ["half-int8", "bfloat16"])
def test_a_probe_opens_on_hardware_without_its_precision(
    cholec80, tmp_path, monkeypatch, precision
):
    if not kernels.runs_fast(precision, torch.device("cpu")):
        pytest.skip(f"needs {precision}")
    save_model("dinov2", tmp_path)
    encoder = load_encoder(tmp_path, device="cpu", precision=precision)
    probe = evaluate_probe(read_labels(cholec80, "phase"), encoder, window=1).fit_probe()
    video = VideoFile(cholec80 / "videos/video41.mp4")
    here = probe.recognise(video)
    assert probe.load_encoder("cpu").precision == precision
    assert probe.load_encoder("meta").precision == "float32"  # Any device but the processor.
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "DEFAULT")
    monkeypatch.setattr(kernels, "has_fast_bfloat16", lambda _: False)
    assert probe.load_encoder("cpu").precision == "float32"
    np.testing.assert_allclose(probe.recognise(video).probabilities, here.probabilities, atol=0.05)


def test_a_probe_takes_an_encoder_that_has_no_name(cholec80):
    class Mean(ImageEncoder):
        key, prepare, encode = "mean", MeanColour.prepare, MeanColour.encode

    result = evaluate_probe(read_labels(cholec80, "phase"), Mean(), window=1)
    assert result.model == "Mean"
    assert result.fit_probe().recognise(VideoFile(cholec80 / "videos/video41.mp4")).labels


def test_a_changed_encoder_or_damaged_probe_is_refused(cholec80, tmp_path, monkeypatch):
    probe = evaluate_probe(read_labels(cholec80, "phase"), "shades").fit_probe()
    probe.save(tmp_path)
    with pytest.raises(SurgscribeError, match="--force"):
        probe.save(tmp_path)
    monkeypatch.setattr(Shades, "version", 2)
    with pytest.raises(SurgscribeError, match="have changed since"):
        Probe.load(tmp_path).load_encoder()
    (tmp_path / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(SurgscribeError, match="damaged"):
        Probe.load(tmp_path)
    card = tmp_path / "probe.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"format_version": 99}))
    with pytest.raises(SurgscribeError, match="format_version"):
        Probe.load(tmp_path)
