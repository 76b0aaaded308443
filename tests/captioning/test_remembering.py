"""Nothing that a model remembers is lost, and it knows its videos under any name."""

import shutil
from dataclasses import replace

import pytest

from surgscribe import SurgscribeError, load_model, read_scenes
from tests.labelled_sets import scenes_of, write_scenes
from tests.scenes import changed, train_tiny, with_instruments

NAMESAKE = {"synthetic_4": "synthetic_1"}
CORRECTED = with_instruments(lambda tool: replace(tool, target=tool.target and "duct"))


def read(folder, film, case, pictures, names=()):
    data = read_scenes(
        write_scenes(folder, scenes_of(film, case), names=names, images=pictures == "images")
    )
    return data if pictures else changed(data, lambda s: replace(s, video=None), "train")


def memory(model):
    return {example.graph.id: example.instruments for example in model.captioner.corpus.examples}


@pytest.mark.parametrize("pictures", [None, "video", "images"])
def test_another_video_of_the_same_name_replaces_nothing(pictures, film, tmp_path, caplog):
    model = train_tiny(read(tmp_path / "a", film, 1, pictures), "lookup", inputs="layout")
    other = read(tmp_path / "b", film, 4, pictures, NAMESAKE)
    more = model.remember(other)
    assert memory(model).items() < memory(more).items()
    assert more.card.trained_on == ("synthetic_1", "synthetic_1 (2)")
    assert "another video called synthetic_1" in caplog.text
    corrected = more.remember(changed(other, CORRECTED, "train"))
    assert memory(corrected).keys() == memory(more).keys()
    assert memory(model).items() < memory(corrected).items() != memory(more).items()


@pytest.mark.parametrize("before", [None, "video", "images"])
@pytest.mark.parametrize("now", [None, "images"])
def test_corrections_replace_their_scenes(before, now, film, tmp_path):
    model = train_tiny(read(tmp_path / "a", film, 1, before), "lookup", inputs="layout")
    more = model.remember(changed(read(tmp_path / "b", film, 1, now), CORRECTED, "train"))
    assert memory(more).keys() == memory(model).keys()
    assert {tool.target for tools in memory(more).values() for tool in tools} <= {"duct", None}


def test_a_new_class_needs_training(film, tmp_path):
    data = read(tmp_path / "b", film, 4, "video", {"hook": "stapler"})
    with pytest.raises(SurgscribeError, match=r"'stapler'.*surgscribe train OLD NEW") as error:
        load_model(film.model).remember(data)
    assert "vocabulary" not in str(error.value)


@pytest.mark.parametrize("pictures", ["video", "images"])
def test_a_renamed_copy_is_not_held_out(pictures, film, tmp_path):
    model = train_tiny(read(tmp_path / "a", film, 1, pictures), "lookup", inputs="layout")

    def is_held_out(case):
        copy = read(tmp_path / f"copy{case}", film, case, pictures, {f"synthetic_{case}": "new"})
        return {record["held_out"] for record in model.caption(copy).records()}

    model = model.remember(read(tmp_path / "b", film, 2, pictures))
    assert [is_held_out(case) for case in (1, 2, 3)] == [{False}, {False}, {True}]


def test_damage_to_any_file_of_a_model_is_found(film, tmp_path):
    files = [file.name for file in film.model.glob("[!.]*") if file.suffix != ".md"]
    assert len(files) >= 5
    for name in files:
        shutil.copytree(film.model, copy := tmp_path / name)
        with (copy / name).open("r+b") as file:
            file.seek((copy / name).stat().st_size // 2)
            file.write(b"1" * 4096)
        with pytest.raises(SurgscribeError, match="Copy the model again"):
            load_model(copy)
