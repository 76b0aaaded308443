"""Per-frame labels, read as scenes."""

import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Instrument
from surgscribe.datasets.labels import read_labels
from surgscribe.datasets.scenes import holds_scenes, read_scenes
from surgscribe.studies.references import read_references
from tests.datasets.labels import miniatures
from tests.datasets.labels.miniatures import BUILDERS, write, write_video


@pytest.mark.parametrize("name", [name for name in BUILDERS if name != "cholect50"])
def test_every_format_gives_a_pictured_scene_a_second(name, tmp_path_factory):
    root = miniatures.shared(name, tmp_path_factory)
    data, labels = read_scenes(root), read_labels(root, BUILDERS[name][1][0], fps=1).sampled()
    assert not holds_scenes(root)
    assert len(data.scenes) == sum(map(len, labels.videos))
    assert all((scene.image or scene.video).is_file() for scene in data.scenes)
    assert {scene.sequence for scene in data.select("test")} == set(labels.members("test"))
    if not labels.task.multi_label:
        phases = [labels.task.classes[label] for video in labels.videos for label in video.labels]
        assert [scene.phase for scene in data.scenes] == phases


def test_each_second_speaks_only_of_what_its_labels_cover(tmp_path_factory):
    scenes = read_scenes(miniatures.shared("cholec80", tmp_path_factory)).select("video01")
    assert [tool.name.lower() for tool in scenes[1].instruments] == ["bipolar"]
    assert scenes[1].labelled[:2] == (True, False)
    assert (scenes[-1].instruments, scenes[-1].labelled[:2]) == ((), (False, False))


def test_triplets_give_active_and_idle_instruments(tmp_path):
    write_video(tmp_path / "a.mp4", [0] * 15, 5)
    rows = ['a,0,1,"hook,dissect,liver+grasper,null_verb,null_target",hook+clipper', "a,1,4,,"]
    write(tmp_path / "t.csv", "\n".join(["video,start,end,triplet,tool", *rows]))
    data = read_scenes(tmp_path)
    first, *empty = data.scenes
    assert set(first.instruments) == {
        Instrument("hook", None, True, "dissect", "liver"),
        Instrument("grasper"),
        Instrument("clipper"),
    }
    assert [(s.time, s.instruments, s.labelled[:2]) for s in empty] == [
        (time, (), (True, True)) for time in (1, 2)
    ]
    assert data.problems == ("a: 1 labelled seconds have no picture and are left out",)


@pytest.mark.parametrize(
    ("table", "message"),
    [("triplet\na,0,1,hook", "instrument,action,target"), ("verb\na,0,1,cut", "which instrument")],
)
def test_what_makes_no_scene_is_refused(table, message, tmp_path):
    with pytest.raises(SurgscribeError, match=message):
        read_scenes(write(tmp_path / "t.csv", f"video,start,end,{table}"))


def test_captions_are_not_scored_against_labels(tmp_path_factory):
    with pytest.raises(SurgscribeError, match="score-labels"):
        read_references(miniatures.shared("intervals", tmp_path_factory))


def test_real_clips(real_data):
    data = read_scenes(real_data / "clips")
    assert (len(data.scenes), data.vocabulary.name) == (160, "cholect50")
