"""Seeded synthetic captions: surgical sentences from a grammar, and prose from Python's manual.

Each frame has one underlying sentence. Its prediction and references are different wordings of it.
"""

import random
import re
from functools import cache
from pydoc_data.topics import topics

# A slot has several meanings, and a meaning has several wordings.
SLOTS = [
    ["|||Now,|At this point,|Currently", "|Then|Next,|After that,", "|In Fig. 2,|At 10:45,"],
    [
        "the surgeon's hook|a monopolar hook|an L-shaped electrode|the hook (monopolar)",
        'the grasper|a pair of forceps|the "left" forceps|two graspers',
        "Dr. Lee's scissors|curved shears|the scissor blade|a 5-mm cutter",
        "the assistant|an assistant's hand|a helper|the doctors' aide",
        "a suction/irrigation tube|the sucker|a small pipe|the aspirator",
    ],
    [
        "is cutting|cuts|has cut|divides|cuts through|is slicing",
        "holds|is holding|grips|takes hold of|keeps|grasped",
        "isn't touching|doesn't touch|cannot reach|stays away from|is not near",
        "lifts|raises|is lifting up|picks up|elevated",
        "is looking at|examines|inspects|checks on|takes a look at",
    ],
    [
        "the gallbladder|the gall-bladder's neck|a swollen gallbladder",
        "a large vessel|the big artery|major blood vessels|a great vein",
        "a lot of fat|plenty of fatty tissue|much of the fat|lots of tissue",
        "the kidney|both kidneys|part of the kidney|a portion of the organ",
        "2.5 cm of bowel|about 25% of the gut|1/2 of the intestine|3 loops",
    ],
    [
        "|in order to stop the bleeding|so as to halt the bleed|to prevent blood loss",
        "|very slowly|with great care|carefully -- not quickly|bit by bit...",
        "|while smoke rises|as the smoke goes up|(smoke is visible)|and there's smoke",
        "|in front of the liver|close to the liver|next to the liver, i.e. on the right",
    ],
]


def synthetic_captions(frames, references, seed=0):
    """Predictions and references, as dicts from id to a list of captions."""
    rng = random.Random(seed)
    groups = [(_surgical if frame % 2 else _prose)(rng, references + 1) for frame in range(frames)]
    return (
        {str(frame): group[:1] for frame, group in enumerate(groups)},
        {str(frame): group[1:] for frame, group in enumerate(groups)},
    )


def _surgical(rng, count):
    meanings = [rng.choice(slot) for slot in SLOTS]

    def wording():
        chosen = [
            meaning if rng.random() < 0.8 else rng.choice(slot)
            for meaning, slot in zip(meanings, SLOTS, strict=True)
        ]
        text = " ".join(filter(None, (rng.choice(meaning.split("|")) for meaning in chosen)))
        return text[0].upper() + text[1:] + rng.choice([".", ".", "", "!", "?"])

    return [wording() for _ in range(count)]


def _prose(rng, count):
    sentences = _manual()
    original = rng.choice(sentences)

    def wording():
        words = list(original)
        for _ in range(rng.randint(1, 5)):
            at, other = rng.randrange(len(words)), rng.choice(sentences)
            start = rng.randrange(len(other))
            words[at : at + rng.randint(0, 3)] = other[start : start + rng.randint(1, 2)]
        cut = rng.randrange(len(words)) if rng.random() < 0.3 else 0
        return " ".join(words[cut:] + words[:cut])

    return [wording() for _ in range(count)]


@cache
def _manual():
    """The sentences of 6 to 20 words that hold no code."""
    text = " ".join(" ".join(topics.values()).split())
    sentences = dict.fromkeys(re.findall(r"(?<=\. )[A-Z].*?\.(?= [A-Z])", text))
    return [
        sentence.split()
        for sentence in sentences
        if 6 <= len(sentence.split()) <= 20 and not re.search(r"[|=_<>\\{}+]|--", sentence)
    ]
