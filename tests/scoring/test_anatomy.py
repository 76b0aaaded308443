from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import jaccard_score

from surgscribe.core.outlines import traced
from surgscribe.core.scene import UNLABELLED, WHOLE_FRAME, Mask, Region, Scene
from surgscribe.scoring.scenes import NothingToScore, score_scenes

NAMES = ("background", "cystic_duct", "liver", "tool")
KNOWN = UNLABELLED._replace(anatomy=frozenset(NAMES[1:]))


@pytest.fixture
def frames(tmp_path):
    random = np.random.default_rng(0)
    true = random.choice([0, 1, 2, 3, 255], (4, 12, 16), p=[0.3, 0.1, 0.3, 0.2, 0.1])
    said = np.where(random.random(true.shape) < 0.6, true % 4, random.integers(4, size=true.shape))
    true[0] = 0
    predicted, truth = [], []
    for at in range(4):
        Image.fromarray(true[at].astype(np.uint8)).save(file := tmp_path / f"{at}.png")
        scene = Scene(str(at), str(at // 2), at, labelled=KNOWN)
        truth.append(replace(scene, mask=Mask(file, NAMES)))
        found = (
            Region.outlined(NAMES[n].title(), traced(said[at] == n, (16, 12))) for n in (1, 2, 3)
        )
        predicted.append(replace(scene, anatomy=tuple(found)))
    return predicted, truth, said, true


def test_the_mean_iou_is_scikit_learns_without_the_void(frames):
    def reference(said, true, average="macro"):
        return jaccard_score(true[true < 4], said[true < 4], labels=[1, 2, 3], average=average)

    predicted, truth, said, true = frames
    result = score_scenes(predicted, truth)
    assert result.scores == pytest.approx({"anatomy_miou": reference(said, true)}, abs=1e-6)
    assert result.by_video["1"]["anatomy_miou"] == pytest.approx(
        reference(said[2:], true[2:]), abs=1e-6
    )
    ious = [row["iou"] for row in result.by_class]
    assert ious == pytest.approx(reference(said, true, None), abs=1e-6)
    assert result.floor["anatomy_miou"] == pytest.approx(reference(0 * said + 2, true), abs=1e-6)
    assert result.tables()[2].columns[-1] == "iou"


def test_neither_boxes_nor_a_model_without_anatomy_are_scored(frames):
    predicted, truth, *_ = frames
    boxed = [replace(s, mask=None, anatomy=(Region("liver", WHOLE_FRAME),)) for s in truth]
    for pair in ([replace(s, labelled=UNLABELLED) for s in predicted], truth), (predicted, boxed):
        with pytest.raises(NothingToScore):
            score_scenes(*pair)


def test_frames_that_were_all_withheld_score_nothing():
    liver = Region.outlined("liver", (((0, 0), (1, 0), (1, 1)),))
    outlined = UNLABELLED._replace(anatomy=frozenset(["liver"]))
    truth = Scene("a/0", "a", 0, anatomy=(liver,), labelled=outlined)
    scores = score_scenes([replace(truth.unlabelled(), status="unfamiliar")], [truth])
    assert dict(scores) == {"anatomy_miou": 0}
