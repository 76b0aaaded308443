import json
import shutil

import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.parser import TripletParser
from surgscribe.core.scene import WHOLE_FRAME, Box, Instrument
from surgscribe.datasets.cholect50 import SPLITS
from surgscribe.datasets.scenes import READERS, read_scenes
from tests.datasets.exports import coco, write_json
from tests.datasets.labels import miniatures
from tests.masks import mask_set
from tests.scenes import write_lines, xml_set

SCENE = {"id": "case/1", "instruments": [{"name": "hook", "action": "cut", "box": [0, 0, 1, 0.5]}]}
HOOK = ("hook", (0, 0, 9, 9), {"action": "cut"})


def cholect50(root):
    categories = {
        "instrument": {"0": "grasper"},
        "verb": {"1": "retract", "9": "null_verb"},
        "target": {"8": "liver", "14": "null_target"},
        "triplet": {"19": "grasper,retract,liver", "94": "grasper,null_verb,null_target"},
        "phase": {"0": "preparation"},
    }
    annotations = {
        "7": [
            [19, 0, 1, 0.25, 0.5, 0.25, 0.25, 1, 8, 1, -1, -1, -1, -1, 0],
            [94, 0, 1, -1, -1, -1, -1, 9, 14, 1, -1, -1, -1, -1, 0],
        ],
        "8": [[-1] * 14 + [0]],
    }
    write_lines(
        root / "labels/VID01.json", [{"categories": categories, "annotations": annotations}]
    )
    return root


MINIATURES = {
    "json-lines": lambda root: write_lines(root / "scenes.jsonl", [SCENE]).parent,
    "endovis18": lambda root: xml_set(root, [2, 10, 1]),
    "tors": lambda root: xml_set(root, [2, 10, 1], prefix=""),
    "cholect50": cholect50,
    "exports": lambda root: write_json(root / "a.json", coco({"1.png": [HOOK]})).parent,
    "masks": mask_set,
    "labels": miniatures.intervals,
}


@pytest.mark.parametrize("name", READERS)
def test_every_reader_knows_only_its_own_format_and_gives_a_consistent_set(name, tmp_path):
    root = MINIATURES[name](tmp_path / "données 1")
    assert [other for other, reader in READERS.items() if reader.recognises(root)] == [name]
    data = read_scenes(root)
    ids = [scene.id for scene in data.scenes]
    assert len(set(ids)) == len(ids) > 0
    assert data.splits["train"]
    assert not set(data.splits["train"]) & set(data.splits.get("test", ()))
    assert all(t.name in data.vocabulary.instruments for s in data.scenes for t in s.instruments)


def test_xml_boxes_are_inclusive_and_idle_is_inactive(tmp_path):
    scene = read_scenes(xml_set(tmp_path, [2])).scenes[0]
    assert (scene.id, scene.tissue.box) == ("seq_2/frame000", Box(0, 0, 0.5, 0.5))
    assert scene.instruments == (
        Instrument("bipolar_forceps", Box(0, 0.5, 0.25, 0.75), True, "Grasping"),
        Instrument("monopolar_curved_scissors", Box(0.5, 0.25, 1, 0.5)),
    )
    assert scene.features.name == "frame000_node_features.npy"


def test_stray_files_and_the_later_folder_names_change_nothing(tmp_path):
    clean = read_scenes(xml_set(tmp_path, [2], features=None)).scenes
    folder = (tmp_path / "seq_2/xml").rename(tmp_path / "seq_2/xml_new")
    for stray in (".DS_Store", "._frame000.xml", "frame000 (1).xml"):
        (folder / stray).write_text("junk")
    text = (folder / "frame000.xml").read_text().replace("caption_hard", "caption")
    (folder / "frame000.xml").write_text(text.replace("Grasping", " grasping "), "utf-8-sig")
    assert read_scenes(tmp_path).scenes == clean


@pytest.mark.parametrize("name", READERS)
def test_names_in_capitals_among_strays_read_the_same(name, tmp_path):
    def gist(root):
        return [(s.time, s.instruments, s.caption) for s in read_scenes(root).scenes]

    clean = gist(root := MINIATURES[name](tmp_path))
    for path in sorted(root.rglob("*"), reverse=True):
        if path.suffix in (".json", ".jsonl", ".xml"):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        path.with_name(f"._{path.name}").write_bytes(b"\x00\x05\xff")
        path.rename(path.with_name(path.name.upper()))
    assert gist(root) == clean


def test_accents_are_one_name_however_they_are_encoded(tmp_path):
    tool = {"name": "se\u0301parateur", "action": "cut"}
    data = read_scenes(write_lines(tmp_path / "a.jsonl", [SCENE | {"instruments": [tool]}]))
    assert list(data.vocabulary.instruments) == ["séparateur"]


def test_differing_sets_of_captions_must_be_chosen_between(tmp_path):
    first = xml_set(tmp_path, [2]) / "annotations/set"
    second = shutil.copytree(first, first.with_name("other"))
    assert len(read_scenes(tmp_path).scenes) == 4
    file = second / "captions_train.json"
    file.write_text(file.read_text().replace("grasping", "retracting"))
    with pytest.raises(SurgscribeError, match=r"several sets of captions.*other"):
        read_scenes(tmp_path)
    assert "retracting" in read_scenes(second).scenes[0].caption
    assert "grasping" in read_scenes(first).scenes[0].caption


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("</annotation>", "", "not usable XML"),
        ("<annotation>", '<!DOCTYPE a [<!ENTITY e "x">]><annotation>', "not usable XML"),
        ("bipolar_forceps", "bipolar_forcep", "unknown instrument.*mean 'bipolar_forceps'"),
        ("Grasping", "Juggling", "unknown action 'Juggling'"),
        ("<xmax>319</xmax>", "", "without <bndbox/xmax>"),
        ("319", "nan", "'nan' for <bndbox/xmax>"),
        ("<name>kidney", "<name>stapler", "tissue.*first"),
    ],
)
def test_a_bad_annotation_is_refused_by_name(tmp_path, old, new, cause):
    file = xml_set(tmp_path, [2]) / "seq_2/xml/frame000.xml"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(SurgscribeError, match=rf"frame000\.xml.*{cause}"):
        read_scenes(tmp_path)


def test_a_caption_without_its_annotation_is_refused(tmp_path):
    (xml_set(tmp_path, [2]) / "seq_2/xml/frame001.xml").unlink()
    with pytest.raises(SurgscribeError, match="seq_2/frame001, but no XML"):
        read_scenes(tmp_path)


def test_splits_and_sequences_can_be_mixed_and_a_partial_split_says_so(tmp_path, caplog):
    data = read_scenes(xml_set(tmp_path, [1, 2, 10]))
    assert data.sequences == ("seq_1", "seq_2", "seq_10")
    assert {scene.sequence for scene in data.select("Test, 10")} == {"seq_1", "seq_10"}
    assert "only part of the test split (seq_5, seq_16 missing)" in caplog.text
    with pytest.raises(SurgscribeError, match=r"dev split of .* is empty. It needs seq_9, seq_11"):
        data.select("dev")
    with pytest.raises(SurgscribeError, match="Did you mean 'train'"):
        data.select("trian")


def test_cholect50_is_worded_from_its_triplets(tmp_path):
    data = read_scenes(cholect50(tmp_path))
    busy, empty = data.scenes
    assert data.captions_generated
    assert (busy.id, busy.tissue.box) == ("VID01/000007", WHOLE_FRAME)
    assert busy.instruments == (
        Instrument("grasper", Box(0.25, 0.5, 0.5, 0.75), True, "retract", "liver"),
        Instrument("grasper"),
    )
    assert busy.caption == "A grasper is retracting the liver"
    assert (empty.instruments, empty.caption) == ((), "No instrument is active")
    assert busy.phase == empty.phase == "preparation"


def test_cholect50s_splits_and_folds_each_cover_its_fifty_videos():
    standard = [*SPLITS["train"], *SPLITS["val"], *SPLITS["test"]]
    folds = [video for fold in range(1, 6) for video in SPLITS[f"fold{fold}"]]
    assert sorted(standard) == sorted(folds) == sorted(set(folds))
    assert len(folds) == 50


def test_own_scenes_may_name_a_video_and_a_phase_in_any_letter_case(tmp_path):
    records = [
        SCENE | {"id": f"case/{time}", "time": time, "video": "case.mp4", "phase": phase}
        for time, phase in enumerate(["Calot triangle", "calot_triangle", ""])
    ]
    scenes = read_scenes(write_lines(tmp_path / "scenes.jsonl", records)).scenes
    assert [scene.phase for scene in scenes] == ["Calot triangle", "Calot triangle", None]
    assert {scene.video for scene in scenes} == {tmp_path / "case.mp4"}


def test_own_scenes_may_use_pixels_any_order_and_windows_line_ends(tmp_path):
    hook = {"name": "Hook", "box": [0, 0, 100, 25], "action": "Idle"}
    records = [
        SCENE | {"time": 5},
        {"id": "case/0", "time": 2, "size": [200, 100], "instruments": [hook]},
    ]
    text = "\r\n\r\n".join(map(json.dumps, records))
    (tmp_path / "mine.jsonl").write_text(text, encoding="utf-8-sig", newline="")
    first, second = read_scenes(tmp_path / "mine.jsonl").scenes
    assert first.instruments == (Instrument(second.instruments[0].name, Box(0, 0, 0.5, 0.25)),)
    assert (second.id, second.sequence, second.instruments[0].active) == ("case/1", "case", True)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (SCENE | {"id": "case/2", "time": 3}, "line 1, has no time"),
        (SCENE, "repeats the ids case/1"),
        ({"id": "2", "instruments": []}, "line 2.*give 'sequence'"),
        ({"id": "case/2", "instrument": []}, "line 2, instruments?:"),
        ({"id": "case/2", "instruments": [{"name": "a", "box": [9, 9, 90, 90]}]}, "need 'size'"),
        (
            {"id": "case/2", "instruments": [{"name": "a", "box": [0.5, 0.5, 0.1, 0.1]}]},
            "left, top",
        ),
        (SCENE | {"id": "case/2", "image": "../secret.png"}, "line 2.*outside"),
        (SCENE | {"id": "b/2", "video": "/secret.mp4", "time": 0}, "line 2.*outside"),
        (SCENE | {"id": "case/2", "image": "a" * 300}, "line 2.*no file can be named"),
        (SCENE | {"id": "case/2", "image": "a\0.png"}, "line 2.*no file can be named"),
        (SCENE | {"id": "case/2", "size": [10**400, 1]}, "line 2, size"),
        (SCENE | {"id": "b/2", "video": "b.mp4"}, "line 2.*needs 'time'"),
        (SCENE | {"id": "case/2", "split": "test"}, "case in both train and test"),
        (SCENE | {"id": "case/2", "instruments": [{"name": "a"}] * 65}, "limit of 64"),
    ],
)
def test_a_bad_line_is_refused_by_name(tmp_path, second, cause):
    write_lines(tmp_path / "scenes.jsonl", [SCENE | {"split": "train"}, second])
    with pytest.raises(SurgscribeError, match=rf"scenes\.jsonl.*{cause}"):
        read_scenes(tmp_path)


def test_real_endovis_has_the_papers_splits(endovis):
    sizes = {split: len(ids) for split, ids in endovis.splits.items()}
    assert sizes == {"train": 1124, "fit": 963, "dev": 161, "test": 392}
    assert (len(endovis.scenes), len(endovis.sequences)) == (2007, 14)
    assert len({scene.caption for scene in endovis.select("train")}) == 56


def test_real_cholect50_captions_read_back_as_their_triplets(real_data):
    data = read_scenes(real_data / "cholect50")
    parser = TripletParser(data.vocabulary)
    assert len(data.scenes) == 968
    for scene in data.scenes:
        facts = {(tool.name, tool.action, tool.target) for tool in scene.instruments if tool.active}
        assert parser.parse(scene.caption).triplets == facts
        assert scene.image.is_file()


@pytest.mark.parametrize(
    ("tool", "vocabulary", "caption"),
    [
        (
            {"name": "Hook", "action": "dissect", "target": "liver"},
            "cholect50",
            "A hook is dissecting the liver",
        ),
        (
            {"name": "bone_saw", "action": "cut", "target": "femur"},
            "class-names",
            "The bone saw is cutting the femur",
        ),
        ({"name": "probe", "action": "ablate"}, "class-names", "The probe is ablating"),
        ({"name": "probe", "action": "Retraction"}, "class-names", "The probe is retracting"),
    ],
)
def test_labels_without_captions_or_a_vocabulary_are_worded(tmp_path, tool, vocabulary, caption):
    data = read_scenes(write_lines(tmp_path / "mine.jsonl", [SCENE | {"instruments": [tool]}]))
    assert (data.vocabulary.name, data.scenes[0].caption) == (vocabulary, caption)
    assert data.captions_generated
    assert TripletParser(data.vocabulary).parse(caption).unread == ()
