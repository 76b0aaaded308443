import shutil
from pathlib import Path

import pytest
from PIL import Image

from surgscribe.datasets.labels import read_labels
from surgscribe.recognition import evaluate_probe, evaluate_zero_shot
from surgscribe.studies.results import collect_results
from surgscribe.studies.score_labels import score_labels
from tests.datasets.labels import miniatures
from tests.recognition import shades


@pytest.fixture(autouse=True)
def shades_encoder(monkeypatch):
    shades.register(monkeypatch)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, root = (
        tmp_path_factory.mktemp("results"),
        miniatures.shared("cholec80", tmp_path_factory),
    )
    phase, tool = read_labels(root, "phase"), read_labels(root, "tool")
    own = {"prompts": shades.right_prompts(folder, 7), "own_prompts": True}
    with pytest.MonkeyPatch.context() as patch:
        shades.register(patch)
        evaluate_zero_shot(phase, "shades", windows=[1, 16], **own).save(folder / "phase")
        evaluate_zero_shot(tool, "shades", **own).save(folder / "tool")
        evaluate_zero_shot(phase, "shades:b", windows=[1]).save(folder / "b" / "result.json")
        evaluate_probe(phase, "shades", window=1, percents=[50, 100], seeds=2).save(
            folder / "probe"
        )
    return folder


def cells(table):
    return {
        (*row[:3], column): cell
        for row in table.rows
        for column, cell in zip(table.columns[3:], row[3:], strict=True)
    }


def test_a_result_keeps_its_frames_and_plots(saved):
    files = {
        folder: {path.name for path in (saved / folder).glob("[!.]*")}
        for folder in ("phase", "probe")
    }
    common = {"result.json", "truth.csv", "confusion.png", "ribbons.png"}
    assert files["phase"] == common | {"window-1.csv", "window-16.csv", "window.png"}
    assert files["probe"] > common | {"window-1-percent-50-seed-1.csv", "percent.png"}
    for path in saved.rglob("*.png"):
        with Image.open(path) as image:
            assert len(image.getcolors(1 << 24)) > 20


@pytest.mark.parametrize(("task", "metric"), [("phase", "f1_all_classes"), ("tool", "map")])
def test_saved_predictions_score_the_same_again(saved, task, metric, tmp_path_factory):
    (run,) = [e.run for e in collect_results([saved / task]).entries if e.run.window == 16]
    for truth in (saved / task / "truth.csv", miniatures.shared("cholec80", tmp_path_factory)):
        again = score_labels(saved / task / "window-16.csv", truth, task)
        assert again[metric] == run.score(metric) < 1
        assert f"data:{again.labels.fingerprint}" in run.signature


def test_one_table_across_encoders_and_tasks(saved):
    table = collect_results([saved]).table()
    found = cells(table)
    assert found["shades", "zero-shot", "window 1", "Cholec80 phase f1"] == 1
    assert found["shades", "zero-shot", "window 16", "Cholec80 tool map"] > 0
    assert found["shades", "probe", "window 1, 50% of videos", "Cholec80 phase f1"] == (1, 0)
    assert found["constant answer", "floor", "", "Cholec80 phase accuracy"] == 0.25
    assert found["shades", "zero-shot", "window 1", "prompts"] == "own"
    assert found["shades:b", "zero-shot", "window 1", "prompts"] == "not own"
    assert table.notes[0].startswith("Not a fair comparison: shades:b did not")
    # Two videos are not the published test set, so the quoted figures stand apart.
    quoted = "Cholec80 phase (published test) f1_all_classes"
    assert found["SurgCLIP", "zero-shot", "", quoted] == 0.5053
    assert found["PeskaVLP", "probe", "50% of videos", quoted] == 0.698
    assert found["SurgCLIP", "zero-shot", "", "source"] == "quoted"


def test_the_whole_test_split_shares_a_column_with_quoted_figures(real_labels, tmp_path):
    root = real_labels("tmrnet_predictions")
    score_labels(root / "phase", root / "gt-phase", name="TMRNet").save(tmp_path / "tmrnet.json")
    found = cells(collect_results([tmp_path / "tmrnet.json"]).table())
    assert found["TMRNet", "predictions", "", "Cholec80 phase accuracy"] == pytest.approx(0.869414)
    assert found["SurgCLIP", "zero-shot", "", "Cholec80 phase accuracy"] == 0.6129


def test_other_labels_get_a_column_and_other_prompts_a_row(saved, tmp_path, tmp_path_factory):
    labels = read_labels(miniatures.shared("cholec80", tmp_path_factory), "phase")
    own = {"prompts": saved / "prompts.txt", "own_prompts": True, "windows": [1]}
    evaluate_zero_shot(labels.keep(["video41"]), "shades:c", **own).save(tmp_path / "part.json")
    own["own_prompts"] = False
    evaluate_zero_shot(labels, "shades:b", **own).save(tmp_path / "b.json")
    table = collect_results([saved, *tmp_path.iterdir()], metrics=["f1"], quote=False).table()
    assert sum(column.startswith("Cholec80 phase [") for column in table.columns) == 2
    assert sum(row[0] == "shades:b" and "prompts:" in row[2] for row in table.rows) == 2
    assert "shades and shades:c claim the same prompts as their own." in table.notes


def test_command(cli, saved, tmp_path):
    options = ("--out", tmp_path / "table.tex", "--plots", tmp_path / "plots")
    found = cli("results", saved, *options, "--json").json
    assert all("weights:shades" in run["signature"] for run in found["runs"])
    assert r"50\% of videos" in (tmp_path / "table.tex").read_text()
    plots = sorted(path.name for path in (tmp_path / "plots").iterdir())
    assert plots == ["cholec80-phase-percent.png", "cholec80-phase-window.png"]
    assert "--force" in cli("results", saved, *options[2:]).err
    assert "Did you mean 'jaccard'" in cli("results", saved, "--metrics", "jacard").err
    assert "holds no result.json" in cli("results", tmp_path).err
    assert "is not a result" in cli("results", saved / "prompts.txt").err


def test_class_names_stay_text_in_files_and_plots(tmp_path):
    text = "video,start,end,phase\n=op,0,2,=1+1\n=op,2,4,$\\nosuch$\n"
    labels = miniatures.write(tmp_path / "labels.csv", text)
    score_labels(labels, labels).save(tmp_path / "out")
    assert "'=op,0,'=1+1" in (tmp_path / "out/truth.csv").read_text()
    assert score_labels(tmp_path / "out/predictions.csv", labels)["f1"] == 1


def test_a_folder_of_the_users_own_is_never_replaced(cli, saved, tmp_path):
    own = Path(shutil.copytree(saved / "phase", tmp_path / "own"))
    (own / "notes.txt").write_text("mine")
    outcome = cli("score-labels", own / "window-1.csv", own / "truth.csv", "--out", own, "--force")
    assert outcome.code == 2
    assert (own / "notes.txt").exists()
