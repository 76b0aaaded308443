import csv
import io
import json

import numpy as np
import pytest
from markdown_it import MarkdownIt

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.table import Interval, Spread, Table, save_tables

TABLE = Table(
    "Scores",
    ["method", "score", "interval", "frames"],
    [["a", Spread(0.5, 0.25), Interval(-0.00001, 1), 3], ["long name", Spread(1 / 3), None, 12]],
    notes=["A note."],
    signature="data:x|version:1",
    digits=2,
)


def with_text(text):
    return Table(text, [text], [[text]], [text], text)


def test_terminal_aligns_numbers_right():
    assert str(TABLE).splitlines() == [
        "Scores",
        "",
        "method           score   interval  frames",
        "---------  -----------  ---------  ------",
        "a          0.50 ± 0.25  [0.00, 1]       3",
        "long name         0.33          -      12",
        "",
        "A note.",
        "Signature: data:x|version:1",
    ]


def test_csv_keeps_full_precision_in_a_column_for_each_number():
    first, second = csv.DictReader(io.StringIO(TABLE.to_csv()))
    assert (first["score sd"], first["interval low"]) == ("0.25", "-1e-05")
    assert float(second["score mean"]) == 1 / 3
    assert second["signature"] == TABLE.signature


def test_json_holds_numpy_scalars_and_no_nan(tmp_path):
    table = Table("t", list("abc"), [[np.float32(0.5), np.int64(2), float("nan")]])
    table.save(tmp_path / "t.json")
    assert json.loads((tmp_path / "t.json").read_text())["tables"][0]["rows"] == [[0.5, 2, None]]


@pytest.mark.parametrize("suffix", [".json", ".csv", ".md", ".TEX"])
def test_saving_signs_and_does_not_overwrite(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    TABLE.save(path)
    with pytest.raises(SurgscribeError, match="--force"):
        TABLE.save(path)
    save_tables([TABLE, TABLE], path, force=True)
    assert path.read_text().count("data:x") >= 2


def test_unknown_suffix_lists_the_formats(tmp_path):
    with pytest.raises(SurgscribeError, match=r"\.json, \.csv, \.md, \.tex"):
        TABLE.save(tmp_path / "table.xlsx")


def test_text_is_not_a_terminal_command_formula_or_tag():
    assert "\x1b" not in str(with_text("\x1b[2Jx"))
    assert with_text("=1+1").to_csv().splitlines() == ["'=1+1,signature", "'=1+1,'=1+1"]
    assert "<b>" not in with_text("<b>x</b>").to_html()


def test_text_is_not_latex():
    latex = with_text(r"\input{x} 5% a_b").to_latex()
    assert latex.count(r"\textbackslash{}input\{x\} 5\% a\_b") == 5


def test_text_is_not_markdown():
    text = "a|b *c* _d_ seq_1 [e](f) `g`"
    page = MarkdownIt().enable("table").render(with_text(text).to_markdown())
    assert page.count(text) == 5
