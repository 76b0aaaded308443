import json

import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.captions import read_captions

FIRST, SECOND = "a hook, cutting", "pince à\u2028disséquer"
ROWS = [{"image_id": 1, "id": 9, "caption": FIRST}, {"image_id": 2, "id": 8, "caption": SECOND}]


@pytest.fixture
def read(tmp_path):
    def read(name, content, role="references"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode())
        return read_captions(tmp_path / name, role)

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("results.json", ROWS),
        ("annotations.json", {"images": [], "annotations": ROWS}),
        ("by id.JSON", {"1": FIRST, "2": [SECOND]}),
        ("toolkit.json", {"1": ROWS[:1], "2": ROWS[1]}),
        ("list.json", [FIRST, [SECOND]]),
        ("lines.jsonl", "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)),
        ("plain.csv", f'id,caption\n1,"{FIRST}"\n2,{SECOND}\n'),
        ("excel.csv", f"\ufeffMy captions\r\nCaption;Image ID\r\n{FIRST};1\r\n;\r\n{SECOND};2\r\n"),
        ("column.csv", f"caption\n{FIRST}\n{SECOND}\n"),
        ("tabs.txt", f"id\tcaption\n1\t{FIRST}\n2\t{SECOND}\n"),
        ("lines.txt", f"\ufeff{FIRST}\r\n{SECOND}\r\n"),
    ],
)
@pytest.mark.parametrize("role", ["predictions", "references"])
def test_every_format_gives_the_same_captions(read, name, content, role):
    assert read(name, content, role).captions == {"1": [FIRST], "2": [SECOND]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("coco.json", [{"image_id": 1, "caption": "a"}, {"image_id": 1, "caption": "b"}]),
        ("listed.jsonl", {"id": 1, "captions": ["a", "b"]}),
        ("wide.csv", "id,Reference 1,Reference 2,Reference 3\n1,a,b,\n"),
        ("long.csv", "image,caption\n1,a\n1,b\n"),
    ],
)
def test_several_references(read, name, content):
    assert read(name, content).captions == {"1": ["a", "b"]}


def test_one_table_can_hold_both_sides(read):
    table = "video,frame,prediction,reference\nv,1,a,b\n"
    assert read("both.csv", table, "predictions").captions == {"v/1": ["a"]}
    assert read("both.csv", table, "references").captions == {"v/1": ["b"]}


def test_endovis_lists_use_the_data_sets_ids(read):
    entry = {"id_path": "seq_1/features/frame144_features.npy", "caption": "a"}
    assert read("captions_val.json", [entry]).captions == {"seq_1/frame144": ["a"]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"x": "a", "x": "b"}', "repeats the ids 'x'"),
        ("a.json", ROWS * 2, "repeats the ids '1', '2'"),
        ("a.json", [{"id": 1, "caption": None}], "entry 1: the caption is None"),
        ("a.json", [{"id": [1], "caption": "a"}], "must be text or a whole number"),
        ("a.json", [{"id": 1, "caption": "a"}, "b"], "only some entries have an id"),
        ("a.json", "3", "neither a list"),
        ("a.jsonl", {"id": 1, "words": "a"}, "line 1 has no caption"),
        ("a.jsonl", {"caption": "a", "held_out": "maybe"}, "true or false"),
        ("a.jsonl", {"caption": "a", "run": {"format_version": 2}}, "Upgrade"),
        ("a.json", [{"caption": "a", "run": {"inputs": kind}} for kind in "xy"], "mixes runs"),
        ("a.csv", "1,a hook\n2,a grasper\n", "header such as id,caption"),
        ("a.csv", "id,caption\n1,a hook, cutting\n", "line 2: 3 cells"),
        ("a.txt", ROWS, "looks like JSON"),
        ("a.txt", "", "holds no captions"),
    ],
)
def test_faults_name_the_file(read, name, content, message):
    with pytest.raises(SurgscribeError, match=f"{name}.*{message}"):
        read(name, content, "predictions")
