import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surgscribe.scoring import tokenize
from tests.scoring.oracle import coco_toolkit, needs_java

WORDS = """
    the The A a hook it's IT'S can't don\u2019t I'm we'll dogs' O'Neil o'clock ma'am cannot gonna
    5 12 100 3.5 1,000 10:30 1/2 ½ 5mm 2nd 1990s '90s $5 50% #1 37°C m² 5+3 U.S. e.g. p.m. etc. Dr.
    St. no. vs. mm. B café x-ray 3-D and/or w/ AT&T b&w CO2 µm 中文 😀 seq_1 frame.png
"""
MARKS = [" "] * 20 + [*".,:()-/*_=—…\t\xa0\u3000", ", ", ". ", "; ", "! ", "? ", " (", ") ", "--"]
MARKS += [' "', '" ', " '", "' ", " “", "” ", " [", "] ", " <", "> ", "...", "!!", " & ", ".,"]


@pytest.mark.parametrize(
    ("caption", "tokens"),
    [
        ("Forceps is idle, scissors are cutting.", "forceps is idle scissors are cutting"),
        ("The \"hook\" isn't the surgeon's!", "the hook is n't the surgeon 's"),
        ("Dr. Lee cuts 2.5 cm, e.g. in Fig. 3", "dr. lee cuts 2.5 cm e.g. in fig. 3"),
        ("an L-shaped suction/irrigation tube", "an l-shaped suction/irrigation tube"),
        # COCO keeps brackets by accident, and published scores count them.
        ("a hook (monopolar)", "a hook -lrb- monopolar -rrb-"),
        ("one\u2028two\x0bthree\r\nfour\u3000five", "one two three four five"),
        ("cafe\u0301", "caf\xe9"),
        ("...", ""),
    ],
)
def test_known_tokens(caption, tokens):
    assert tokenize(caption) == tokens.split()


@given(st.text(st.characters()))
def test_any_text_gives_tokens_that_can_be_joined_by_spaces(text):
    assert all(token and " " not in token and "\n" not in token for token in tokenize(text))


@needs_java
def test_dense_punctuation_splits_as_in_stanfords_tokenizer():
    rng, words = random.Random(0), WORDS.split()
    captions = [
        "".join(rng.choice(words) + rng.choice(MARKS) for _ in range(5)) for _ in range(2000)
    ]
    # A known difference: here every Unicode space is a space, even inside <markup>.
    captions = [text for text in captions if not re.search("<.*[\t\xa0\u3000].*>", text)]
    # The toolkit lets one caption's first word affect the last token of the one before.
    expected = coco_toolkit.tokenize({at: [text, "x"] for at, text in enumerate(captions)})
    assert [" ".join(tokenize(text)) for text in captions] == [one for one, _ in expected.values()]
