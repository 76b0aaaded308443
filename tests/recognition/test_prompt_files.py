import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.labels import read_labels
from surgscribe.recognition.prompt_files import read_prompts
from tests.datasets.labels.miniatures import write


@pytest.fixture
def read(tmp_path):
    table = write(tmp_path / "labels.csv", "video,start,end,phase\na,0,1,Access\na,1,2,Closure\n")
    labels = read_labels(table, "phase")
    return lambda name, text: read_prompts(write(tmp_path / name, text), labels).texts


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeffports, in\r\n\r\nports out\r\n"),
        ("a.txt", "2. ports out\n1. ports, in"),
        ("a.txt", "1) ports, in\n2) ports out"),
        ("a.csv", "ports, in\nports out"),
        ("a.csv", "Our prompts\n\nCLASS;Prompt\nclosure;ports out\naccess;ports, in"),
        ("a.csv", 'prompt,checked,phase\nports out,yes,Closure\n"ports, in",no,Access'),
        ("a.tsv", "Closure\tports out\nAccess\tports, in"),
    ],
)
def test_prompts_reach_their_classes_however_they_are_listed(read, name, text):
    assert read(name, text) == (("ports, in",), ("ports out",))


def test_lines_that_name_their_class_may_come_in_any_order(read):
    assert read("a.txt", "Closure: out\nAccess: in") == (("Access: in",), ("Closure: out",))


def test_a_class_with_an_empty_cell_is_refused(read):
    with pytest.raises(SurgscribeError, match=r"needs a sentence.*'Closure'"):
        read("a.csv", "class,prompt\nAccess,in\nClosure,")
