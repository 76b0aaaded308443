import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.studies.score_labels import score_labels
from tests.datasets.labels import miniatures
from tests.datasets.labels.miniatures import scene, write, write_rows

KEYS = ["accuracy", "f1_all_classes", "f1", "f1_true_classes", "pooled_accuracy", "pooled_f1"]
RIGHT = [(25 * second, scene(second)) for second in range(miniatures.SECONDS)]


@pytest.fixture(scope="module")
def cholec80(tmp_path_factory):
    return miniatures.shared("cholec80", tmp_path_factory)


def predictions(folder, rows=RIGHT, names=("video41-phase.txt", "video42-phase.txt")):
    for name in names:
        write_rows(folder / name, rows)
    return folder


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], [86.9414, 80.5173, 81.1533, 82.1172, 86.0588, 81.2782]),
        (["--split", "49-80"], [86.3844, 79.8975, 80.6925, 81.8974, 85.0486, 80.6190]),
    ],
)
def test_tmrnet(cli, real_labels, options, expected):
    root = real_labels("tmrnet_predictions")
    found = cli("score-labels", root / "phase", root / "gt-phase", "--json", *options).json
    assert [100 * found[key] for key in KEYS] == pytest.approx(expected, abs=5e-5)


def test_perfect_triplets_score_one(cli, real_labels):
    root = real_labels("peskavlp") / "downstream_datasets/CholecT50-challenge-train"
    found = cli("score-labels", root / "triplet", root, "--task", "triplet", "--json").json
    assert [found[f"map{part}"] for part in ("", "_i", "_v", "_t", "_iv", "_it")] == [1] * 6
    assert (found["map_absent_zero"], len(found["left_out"])) == (pytest.approx(0.291), 26)


def test_predictions_once_a_second_against_labels_for_every_frame(cli, cholec80, tmp_path):
    write(predictions(tmp_path) / "README.txt", "Made by our model.\n")
    write(tmp_path / "video41-tool.txt", "0\t1\t0\n")
    found = cli("score-labels", tmp_path, cholec80, "--json").json
    assert (found["f1"], found["frames"], found["split"]) == (1, 16, "test")
    assert found["f1_all_classes"] == pytest.approx(4 / 7)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([("Frame", "Phase"), *RIGHT[::-1]], {}),
        ([(frame, label + 1) for frame, label in RIGHT], {"first_class": 1}),
        ([(frame // 25, label) for frame, label in RIGHT], {"frame_step": 25}),
        ([(frame, *miniatures.one_hot(label, 7)) for frame, label in RIGHT], {}),
        ([("frame", "gt", "pred"), *[(frame, 6, f"{label}.0") for frame, label in RIGHT]], {}),
        (RIGHT[:-1], {"partial": True}),
    ],
)
def test_other_ways_to_write_the_same_predictions(cholec80, tmp_path, rows, options):
    folder = predictions(tmp_path, rows, ["41.txt", "Video42_pred.csv"])
    assert score_labels(folder, cholec80, **options)["accuracy"] == 1


@pytest.mark.parametrize("header", ["id,label", "video,frame,prediction"])
def test_one_table_for_all_videos(cholec80, tmp_path, header):
    joint = "/" if header.startswith("id") else ","
    rows = [f"video{v}{joint}{frame:06},{label}\n" for frame, label in RIGHT for v in (42, 41)]
    assert (
        score_labels(write(tmp_path / "p.csv", header + "\n" + "".join(rows)), cholec80)["f1"] == 1
    )


@pytest.mark.parametrize(
    ("rows", "names", "message"),
    [
        (RIGHT[:2] + RIGHT[3:], (41, 42), "no prediction for frame 50 of video41"),
        ([*RIGHT, (200, 0)], (41, 42), "predicts frame 200 of video41"),
        ([*RIGHT, (25, 0)], (41, 42), "repeats frame 25"),
        ([(frame // 25, label) for frame, label in RIGHT], (41, 42), "--frame-step"),
        ([(frame, 7) for frame, _ in RIGHT], (41, 42), "--first-class"),
        (RIGHT[:1], (41, 42), "no prediction for frame 1, 2"),
        (RIGHT, (41,), "no predictions for video01, video02, video42"),
        (RIGHT, (41, 42, 43), "predictions for video43"),
        (RIGHT, (41, "041", 42), "same video"),
    ],
)
def test_what_does_not_pair_is_named(cli, cholec80, tmp_path, rows, names, message):
    predictions(tmp_path, rows, [f"video{name}-phase.txt" for name in names])
    outcome = cli("score-labels", tmp_path, cholec80)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_loose_files_take_their_classes_from_both_sides(cli, tmp_path):
    write_rows(tmp_path / "truth/case.txt", [(n, 1 + n // 30) for n in range(60)])
    write_rows(tmp_path / "said/case.txt", [(n, 1 + (n >= 27)) for n in range(60)])
    found = cli(
        "score-labels", tmp_path / "said", tmp_path / "truth", "--relaxed", 10, "--json"
    ).json
    assert (found["accuracy"], found["relaxed_accuracy"]) == (57 / 60, 1)
    assert "relaxed-10" in found["signature"]
    # Two single files are one video, whatever they are called.
    other = write_rows(tmp_path / "mine.txt", [(n, 1 + n // 30 + (n == 59)) for n in range(60)])
    result = score_labels(other, tmp_path / "truth/case.txt")
    assert (result.labels.task.classes, result["accuracy"]) == (("1", "2", "3"), 59 / 60)


def test_scores_given_as_the_truth_are_refused(tmp_path):
    truth = write_rows(tmp_path / "a/v.txt", [(0, 1, 0), (1, 0, 1)])
    scores = write_rows(tmp_path / "b/v.txt", [(0, "0,9", "0,1"), (1, "0,2", "0,7")], ";")
    assert score_labels(scores, truth, "tool")["map"] == 1
    with pytest.raises(SurgscribeError, match="predictions first"):
        score_labels(truth, scores, "tool")


def test_a_second_annotation_is_matched_by_class_name_and_time(tmp_path):
    header = "video,start,end,phase\n"
    truth = write(tmp_path / "a.csv", header + "op,0,2,a\nop,2,4,b\nop,4,10,c\n")
    second = write(tmp_path / "b.csv", header + "op,0,4,B\nop,4,10,C\n")
    assert score_labels(second, truth)["accuracy"] == 0.8


def test_tables_are_saved_and_not_overwritten(cli, cholec80, tmp_path):
    command = ("score-labels", predictions(tmp_path / "p"), cholec80, "--out", tmp_path / "s.md")
    assert "always Preparation" in cli(*command).out
    assert "| ClippingCutting" in (tmp_path / "s.md").read_text()
    assert "--force" in cli(*command).err
    assert cli(*command, "--force").code == 0


@pytest.mark.parametrize("name", ["case", "video41"])
@pytest.mark.parametrize(("true", "said"), [(1, 0), (0, 1)])
def test_classes_numbered_from_another_start_are_refused(tmp_path, name, true, said):
    truth = write_rows(tmp_path / f"a/{name}.txt", [(n, true + n // 10) for n in range(30)])
    ours = write_rows(tmp_path / f"b/{name}.txt", [(n, said + n // 10) for n in range(30)])
    with pytest.raises(SurgscribeError, match=f"100% when renumbered.* --first-class {said}"):
        score_labels(ours, truth)
    assert score_labels(ours, truth, first_class=said)["accuracy"] == 1


def test_remarks_and_totals_are_neither_scores_nor_frames(tmp_path):
    rows = [("Frame", "Phase", "Checked"), (0, "a", "yes"), (1, "b", "no"), ("Total", 2, "")]
    path = write_rows(tmp_path / "case-phase.txt", rows)
    assert score_labels(path, path)["accuracy"] == 1
