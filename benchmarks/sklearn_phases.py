"""Score phases with scikit-learn: sklearn_phases.py PREDICTIONS TRUTH, each a folder of videos."""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import accuracy_score, f1_score

rows = []
for path in Path(sys.argv[1]).iterdir():
    said, true = (np.loadtxt(file, int)[:, 1] for file in (path, Path(sys.argv[2], path.name)))
    options = {"average": "macro", "zero_division": 0}
    rules = [f1_score(true, said, labels=classes, **options) for classes in (None, range(7))]
    rows.append([accuracy_score(true, said), *rules])
names = ["accuracy", "f1", "f1_all_classes"]
print(json.dumps(dict(zip(names, np.mean(rows, axis=0), strict=True))))
