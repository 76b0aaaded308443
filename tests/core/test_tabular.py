from dataclasses import dataclass

import pytest

from surgscribe.core.table import Interval, Spread, Table
from surgscribe.core.tabular import Listing


@dataclass(repr=False)
class Words(Listing[str]):
    words: list[str]

    def _items(self):
        return self.words

    def table(self):
        return Table("Words", ["word", "length"], [[word, len(word)] for word in self])


def test_a_listing_is_a_sequence_and_a_data_frame():
    words = Words(["hook", "clip", "bag"])
    assert (len(words), words[-1], words[:2], list(words)) == (
        3,
        "bag",
        ["hook", "clip"],
        words.words,
    )
    assert words.to_pandas().to_dict("list") == {"word": words.words, "length": [4, 4, 3]}
    assert repr(words) == str(words)
    assert list(Words([]).to_pandas().columns) == ["word", "length"]


@pytest.mark.parametrize("word", ["hook", "line\n" * 500])
def test_a_long_result_is_shown_in_part(word):
    words = Words([word] * 1000)
    *shown, last = repr(words).splitlines()
    assert len(repr(words)) < 1000
    assert last == f"... and {1000 - len(shown[4:])} more rows"
    assert words._repr_html_().count("<tr>") == 1 + 30
    assert len(words.to_pandas()) == 1000


def test_a_data_frame_has_a_column_for_each_number():
    table = Table("T", ["f1", "95%"], [[Spread(0.5, 0.1), Interval(0.2, 0.8)]], signature="a:1")
    frame = table.to_pandas()
    assert frame.iloc[0].to_dict() == {
        "f1 mean": 0.5,
        "f1 sd": 0.1,
        "95% low": 0.2,
        "95% high": 0.8,
    }
    assert frame.attrs["signature"] == "a:1"
