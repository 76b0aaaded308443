"""Score with pycocoevalcap: the oracle of the tests and the peer of the benchmarks.

As a program: coco_toolkit.py PREDICTIONS REFERENCES, both JSON from id to a list of captions.
"""

import json
import sys
from pathlib import Path

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer


def tokenize(captions):
    wrapped = {id: [{"caption": text} for text in texts] for id, texts in captions.items()}
    return PTBTokenizer().tokenize(wrapped)


def score(predictions, references, meteor=None):
    """For tokenised captions, each metric's total and its value on each frame.

    METEOR is included if `meteor` is a `Meteor`, whose Java process is slow to start.
    """
    totals, frames = Bleu().compute_score(references, predictions, verbose=0)
    results = {f"bleu{order + 1}": (totals[order], frames[order]) for order in range(4)}
    for name, scorer in {"rouge_l": Rouge(), "cider_d": Cider(), "meteor": meteor}.items():
        if scorer:
            results[name] = scorer.compute_score(references, predictions)
    return results


if __name__ == "__main__":
    sides = (tokenize(json.loads(Path(path).read_bytes())) for path in sys.argv[1:])
    results = score(*sides, Meteor())
    print(json.dumps({name: total for name, (total, _) in results.items()}))
