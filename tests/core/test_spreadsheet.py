import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.spreadsheet import read_sheet


@pytest.fixture
def sheet(tmp_path):
    def read(text, names=("frame", "tool score")):
        (path := tmp_path / "sheet.csv").write_bytes(text.encode())
        return read_sheet(path, names)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "frame,tool score\n0,0.5\n25,1.25\n",
        "\ufeffFRAME;Tool_Score\r\n0;0,5\r\n;\r\n25;1,25",
        "Scores for each frame, by tool\n\nframe\ttoolscore\t\n0\t0.5\t\n\n25.0\t1.25\t\n",
        'sep=,\n,Frame , Tool score\n, 0,"0,5"\n, 025,"1,25"\n',
        "frame   tool_score\n0       0.5\n25      1.25 \n",
        "time|value\r0|0.5\r25|1.25\r",
        "0,0.5\n25,1.25\n",
        "A title\n0;0,5\n25;1,25\n",
        "0 0.5\n25 1.25\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(sheet, text):
    table = sheet(text)
    assert (table.integers(0), table.numbers(1), table.width) == ([0, 25], [0.5, 1.25], 2)


def test_columns_are_found_by_any_spelling(sheet):
    table = sheet('Tool-Score,Frame\n"a, b\nc",1\n')
    assert table.texts("tool score") == ["a, b\nc"]
    assert (table.find("id", "frame"), table.find("id")) == (1, None)


def test_a_single_column_of_words_is_not_split_at_spaces(sheet):
    assert sheet("caption\nthe caption is here\n", ["caption"]).rows == [["the caption is here"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame;x\n1,000;2\n", "line 2: '1,000' is not a whole number"),
        ("frame,x\n1,2\n\nnan,2\n", "line 4: 'nan' is not a number"),
        ("frame,x\n1,2,3\n", "line 2: 3 cells, but the header has 2"),
        ('frame,x\n1,"open\n2,3\n', "quotation marks"),
        ("frame,Frame\n1,2\n", "two columns named"),
        ("a,b\n1,2\n", "no column 'frame'"),
        ("", "no column 'frame'"),
    ],
)
def test_faults_name_their_place(sheet, text, message):
    with pytest.raises(SurgscribeError, match=message):
        sheet(text).integers("frame")


def test_empty_columns_do_not_count_towards_the_limit(tmp_path):
    (file := tmp_path / "a.csv").write_text(f"id,score{',' * 16382}\n1,2{',' * 16382}\n")
    assert read_sheet(file, ["id"]).rows == [["1", "2"]]
    file.write_text(f"id{',a' * 2000}\n1\n")
    with pytest.raises(SurgscribeError, match="2001 columns, past the limit of 2000"):
        read_sheet(file, ["id"])
