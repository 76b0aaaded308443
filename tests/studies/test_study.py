import json
import os
import re

import pytest

from surgscribe.captioning import CAPTIONERS, Caption
from surgscribe.captioning.job import Job, locked
from surgscribe.captioning.registry import CaptionerKind
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Triplet
from surgscribe.studies.study import Study
from surgscribe.studies.study.outcomes import ParsedCaption
from surgscribe.studies.study.schedule import run_steps
from surgscribe.studies.study.tables import copies_action, is_misled
from tests.labelled_sets import briefly
from tests.scenes import read_lines, tiny, xml_set


@pytest.fixture(autouse=True)
def tiny_models(monkeypatch):
    for name, entry in CAPTIONERS.items():
        short = {"max_epochs": 2} if entry.captioner.trains_in_epochs else {}
        monkeypatch.setitem(
            CAPTIONERS, name, CaptionerKind(entry.captioner, entry.settings(tiny(name, **short)))
        )


@pytest.fixture
def trainings(monkeypatch):
    """The model, seed and sequences of each final training, as it starts."""
    started, fit = [], Job.fit

    def recorded(job, *arguments):
        started.append((job.name, job.seed, job.corpus.sequences))
        return fit(job, *arguments)

    monkeypatch.setattr(Job, "fit", recorded)
    return started


def plan(tmp_path, text):
    (file := tmp_path / "plan.toml").write_text(text)
    return file


SCORES = 'report = [{kind = "scores", title = "Scores"}]\n'


def test_the_papers_study_gives_every_table_and_figure(tmp_path, cli, trainings):
    data = xml_set(tmp_path / "data", [1, 2, 3, 9])
    outcome = cli("study", "grac-paper", data, "--out", tmp_path / "out", "--seed", 1, "--seed", 7)
    assert outcome.code == 0, outcome.err
    assert outcome.err.index("min of training are left") < outcome.err.index("Epoch 1/")
    report = tmp_path / "out/report"
    for name in ("report.md", "report.tex", "report.html"):
        text = (report / name).read_text()
        for title in (
            "Table 1a",
            "Table 1b",
            "Table 2",
            "Table 3a",
            "Table 4",
            "Figure 2",
            "Figure 3",
            "Figure 4",
        ):
            assert title in text
        assert all(words in text for words in ("Lookup (floor)", "Recall at K", "Copy rate"))
    assert len(list(report.glob("*.png"))) == 3
    assert len(list(report.glob("*.csv"))) == len(
        json.loads((report / "report.json").read_text())["tables"]
    )
    assert not re.search(r'(src|href)="(?!data:)', (report / "report.html").read_text())
    assert {sequences for *_, sequences in trainings} == {("seq_2", "seq_3", "seq_9")}
    assert not list((tmp_path / "out").rglob("*.safetensors"))

    grac, copy = (
        read_lines(next(report.glob(f"captions/??-{n}-seed7.jsonl")))
        for n in ("grac", "top-1-copy")
    )
    assert [line["caption"] for line in copy] == [line["evidence"][0]["caption"] for line in grac]


def test_tors_gives_table_5_selected_by_loss(tmp_path, trainings):
    study = Study(
        "grac-paper",
        xml_set(tmp_path / "data", [1, 2, 3, 4], prefix=""),
        tmp_path / "out",
        seeds=[1],
    )
    assert [table.title[:8] for table in study.run().tables[1:4]] == [
        "Table 5a",
        "Table 5b",
        "Table 5c",
    ]
    (step,) = study.schedule.steps("SGT")
    assert (step.job.settings.select_by, step.job.dev_sequences()) == ("loss", ("1",))
    assert {sequences for *_, sequences in trainings} == {("1", "2", "4")}


def test_only_what_changed_is_run_again(synthetic, tmp_path, trainings):
    def run(text):
        trainings.clear()
        study = Study(plan(tmp_path, SCORES + text), synthetic.path, tmp_path / "out")
        return study.run().tables[1].rows, [started[:2] for started in trainings], study

    first, started, study = run("seeds = [1]\n[methods]\ngrac = {}\nlookup = {}")
    assert started == [("grac", 1), ("lookup", 1)]
    assert study.estimate_minutes() == 0
    assert run("seeds = [1]\n[methods]\ngrac = {}\nlookup = {}")[:2] == (first, [])
    assert run("seeds = [1, 2]\n[methods]\nrenamed = {model = 'grac'}")[1] == [("grac", 2)]
    assert run("seeds = [1]\n[methods]\ngrac = {settings.retrieved = 1}")[1] == [("grac", 1)]


def test_changed_test_scenes_are_captioned_again(tmp_path, trainings):
    data, file = (
        xml_set(tmp_path / "data", [1, 2]),
        plan(tmp_path, SCORES + "seeds = [1]\nmethods.lookup = {}"),
    )
    Study(file, data, tmp_path / "out", inputs="layout").run()
    frame = data / "seq_1/xml/frame000.xml"
    frame.write_text(frame.read_text().replace("Grasping", "Idle"))
    Study(file, data, tmp_path / "out", inputs="layout").run()
    assert len(trainings) == 2


def test_an_interrupted_study_ends_as_an_unbroken_one(synthetic, tmp_path, monkeypatch):
    file = plan(tmp_path, SCORES + "seeds = [1, 2]\nmethods.grac = {}")
    unbroken, fit = Study(file, synthetic.path, tmp_path / "a").run(), Job.fit

    def dies_on_the_second(job, *arguments):
        if job.seed == 2:
            raise KeyboardInterrupt
        return fit(job, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Job, "fit", dies_on_the_second)
        with pytest.raises(KeyboardInterrupt):
            Study(file, synthetic.path, tmp_path / "b").run()
    monkeypatch.delattr(Job, "select")
    assert Study(file, synthetic.path, tmp_path / "b").run().predictions == unbroken.predictions


def test_a_step_that_another_process_holds_is_left_until_last(
    synthetic, tmp_path, monkeypatch, trainings
):
    study = Study(
        plan(tmp_path, "seeds = [1, 2]\nmethods.lookup = {}"), synthetic.path, tmp_path / "out"
    )
    first, second = study.schedule.steps("lookup")
    held, fit = locked(first.folder / "lock"), Job.fit
    held.__enter__()

    def releases(job, *arguments):
        if job.seed == 2:
            held.__exit__(None, None, None)
        return fit(job, *arguments)

    monkeypatch.setattr(Job, "fit", releases)
    run_steps([first, second])
    assert [seed for _, seed, _ in trainings] == [2, 1]


def test_a_damaged_record_is_made_again(synthetic, tmp_path, trainings):
    file = plan(tmp_path, SCORES + "seeds = [1, 2]\nmethods.lookup = {}")
    whole = Study(file, synthetic.path, tmp_path / "out").run()
    (record,) = tmp_path.glob("out/runs/*-seed2-*/captions-*.json")
    record.write_bytes(record.read_bytes()[:100])
    assert Study(file, synthetic.path, tmp_path / "out").run().predictions == whole.predictions
    assert [seed for _, seed, _ in trainings] == [1, 2, 2]


def test_two_workers_give_the_local_study_though_one_is_killed(
    synthetic, tmp_path, cli, cluster, monkeypatch, trainings
):
    small = "\n".join(f"settings.{k} = {json.dumps(v)}" for k, v in tiny("grac").items())
    text = "seeds = [1, 2]\n[methods.lookup]\n[methods.grac]\ntune.retrieved = [1, 2]\n"
    plan(tmp_path, f"{SCORES}{text}settings.max_epochs = 2\n{small}")
    monkeypatch.chdir(tmp_path)
    command = ["study", "plan.toml", os.path.relpath(synthetic.path), "--out"]
    with cluster.losing_a_worker(once=lambda: any(tmp_path.glob("there/runs/*/lock"))):
        outcome = cli(*command, "there", "--scheduler", cluster.address)
    assert (outcome.code, trainings) == (0, []), outcome.err
    assert cli(*command, "here").code == 0
    here, there = (
        {file.name: file.read_text() for file in tmp_path.glob(f"{out}/report/captions/*")}
        for out in ("here", "there")
    )
    assert len(here) == 4
    assert there == here


def test_a_study_whose_workers_write_elsewhere_says_so(synthetic, tmp_path, cluster):
    file = plan(tmp_path, SCORES + "seeds = [1]\nmethods.lookup = {}")
    study = Study(file, synthetic.path, tmp_path / "out", scheduler=cluster.address)
    study._cluster._spec = study._cluster._spec._replace(out=tmp_path / "the worker's own")
    with pytest.raises(SurgscribeError, match=r"lookup, seed 1: .* a disk that all machines share"):
        study.run()


def test_tuning_picks_the_best_value_on_dev(synthetic, tmp_path):
    text = "seeds = [1, 2]\n[methods.grac]\ntune.learning_rate = [1e-9, 0.02]\n"
    text += "settings.decoder_learning_rate = 1e-9"
    study = Study(plan(tmp_path, SCORES + text), synthetic.path, tmp_path / "out")
    study.run()
    finals = study.schedule.finals("grac", study.schedule.folds[0])
    assert [step.job.settings.learning_rate for step in finals] == [0.02, 0.02]


def test_each_sequence_is_left_out_in_turn(synthetic, tmp_path, trainings):
    report = Study("cross-validation", synthetic.path, tmp_path / "out").run()
    cases = ["synthetic_1", "synthetic_2", "synthetic_3"]
    folds = [sequences for name, _, sequences in trainings if name == "grounded"]
    assert folds == [tuple(case for case in cases if case != out) for out in cases]
    assert tuple(c.id for c in report.predictions["Grounded"][0]) == synthetic.splits["train"]


def test_inputs_never_share_a_table_and_names_stay_text(synthetic, tmp_path):
    name = "<script>=$x^$ & _y"
    text = f'title = "{name}"\nseeds = [1]\n[methods]\n"{name}".model = "lookup"\n'
    text += 'template.inputs = "labelled"'
    report = Study(plan(tmp_path, text), synthetic.path, tmp_path / "out").run()
    language = [table for table in report.tables if table.title.startswith("Language")]
    assert [[row[0] for row in table.rows] for table in language] == [[name], ["template"]]
    assert "<script>" not in (tmp_path / "out/report/report.html").read_text()
    assert r"\$x\textasciicircum{}\$ \& \_y" in (tmp_path / "out/report/report.tex").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("methods.grak = {}", "Did you mean 'grac'"),
        ("seed = 1\nmethods.grac = {}", "seed: Extra inputs"),
        ("methods.lookup.dev_only = true", "cannot use tune or dev_only"),
        ("methods.copy.top_evidence_of = 'grac'", "no method 'grac'"),
        (
            "test_on = 'synthetic_2'\nmethods.grac = {}",
            "synthetic_2 would be both trained and tested",
        ),
        (
            "report = [{kind = 'scores', title = '', metrics = ['spice']}]\nmethods.grac = {}",
            "spice",
        ),
        ("methods = [", "not valid TOML"),
        pytest.param(f"seeds = [{'9' * 5000}]", "not valid TOML", id="huge integer"),
    ],
)
def test_a_bad_plan_is_refused_before_any_work(synthetic, tmp_path, cli, text, cause):
    outcome = cli("study", plan(tmp_path, text), synthetic.path, "--out", tmp_path / "out")
    assert outcome.code == 2
    assert cause in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_copied_action_needs_the_right_instruments_and_a_wrong_action():
    cuts, grasps, other = (
        frozenset([Triplet(*fact, "duct")])
        for fact in (("hook", "cut"), ("hook", "grasp"), ("clipper", "cut"))
    )
    frames = [
        ParsedCaption(Caption("", ""), said, cuts, [top])
        for said, top in [(grasps, grasps), (cuts, grasps), (cuts, cuts), (other, other)]
    ]
    assert list(map(is_misled, frames)) == [True, True, False, False]
    assert list(map(copies_action, frames[:2])) == [True, False]


def test_pixels_are_cross_validated_apart_from_other_input(film, tmp_path, trainings):
    methods = 'Seen = {model = "lookup"}, Given = {model = "lookup", inputs = "layout"}'
    file = plan(tmp_path, f'encoder = "colours"\n{SCORES}methods = {{{methods}}}')
    options = {"inputs": "pixels", "protocol": "leave-one-out", "train_on": [1, 2], "seeds": 1}
    with briefly(100):
        report = Study(file, film.footage, tmp_path / "out", **options).run()
    assert [sequences for *_, sequences in trainings[:2]] == [("synthetic_2",), ("synthetic_1",)]
    tables = {table.title: str(table) for table in report.tables}
    assert "Given" not in tables["Scores (pixels input)"]
    assert "Seen" not in tables["Scores (layout input)"]
    (scores,) = report.scores["Seen"]
    assert scores.held_out
    assert scores["triplet_f1"] > 0.4
    trainings.clear()
    again = Study(file, film.footage, tmp_path / "out", **options).run()
    assert (trainings, again.scores["Seen"][0]["triplet_f1"]) == ([], scores["triplet_f1"])
