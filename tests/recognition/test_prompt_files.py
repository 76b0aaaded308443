import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.labels import LabelSet, catalogue, read_labels
from surgscribe.recognition.prompt_files import read_prompts
from surgscribe.recognition.prompts import in_words
from surgscribe.scoring.workflow import Task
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


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "1. Closure: out\n2. Access: in"),
        ("a.txt", "Closure - out\nAccess - in"),
        ("a.txt", "Our prompts\nThe closure phase: out\nAccess phase: in"),
        ("a.csv", "Closure,out\nAccess,in"),
        ("a.csv", "class,prompt\n2,out\n1,in"),
        ("a.txt", "Phase 2: out\nPhase 1: in"),
    ],
)
def test_a_name_wins_over_a_place(read, name, text):
    assert [texts[0].split()[-1] for texts in read(name, text)] == ["in", "out"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "Clossure: out\n\nAccess: in", "line 1: 'Clossure' is not .* mean 'Closure'"),
        ("a.txt", "Verschluss: out\nZugang: in", "line 1: 'Verschluss' is not a phase"),
        ("a.txt", "Closure: out\nthe ports go in", "line 2: 'the ports go in' is not"),
        ("a.txt", "Closure: out\nClosure: in", "no prompt for Access"),
        ("a.csv", "class,prompt\nClosure,out\nAcess,in", "line 3: 'Acess' is not"),
        ("a.json", '{"Closing": "out", "Opening": "in"}', "'Closing' is not a phase"),
    ],
)
def test_named_prompts_are_never_paired_by_position(read, name, text, message):
    with pytest.raises(SurgscribeError, match=message):
        read(name, text)


def test_names_may_be_written_out(tmp_path):
    def labels(dataset, task, **more):
        return LabelSet(tmp_path, dataset, task, [], **more)

    names = [in_words(name).replace("g c", "g and c") for name in catalogue.CHOLEC80_PHASE.classes]
    path = write(tmp_path / "a.txt", "\n".join(f"{name}: x" for name in reversed(names)))
    texts = read_prompts(path, labels(catalogue.CHOLEC80, catalogue.CHOLEC80_PHASE)).texts
    assert texts[2] == ("clipping and cutting: x",)

    path = write(tmp_path / "a.json", '{"Left side": "left", "Idle": "idle"}')
    short = labels(catalogue.GRASP, Task("phase", ("Idle", "LS")), long_names={"LS": "Left side"})
    assert read_prompts(path, short).texts == (("idle",), ("left",))
