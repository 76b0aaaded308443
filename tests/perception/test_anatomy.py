import numpy as np
import pytest
from PIL import Image, ImageDraw

from surgscribe import describe, evaluate, load_model
from surgscribe.core.scene import Box
from surgscribe.perception.action_classifier import surroundings
from tests.films import frames_of
from tests.labelled_sets import train_briefly

COLOURS = {"gallbladder": (90, 150, 60), "cystic_duct": (230, 200, 120)}


def write_masks(folder, names=COLOURS, videos=(1, 2, 3)):
    """Two drawn structures, of which only `names` are labelled."""
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    (folder / "classes.txt").write_text("\n".join(["background", *names]))
    for video in videos:
        random = np.random.default_rng(video)
        for frame in range(10):
            grain = random.integers(0, 25, (126, 224, 1)) + (150, 40, 50)  # noqa: RUF005
            picture, mask = Image.fromarray(grain.astype(np.uint8)), Image.new("L", (224, 126))
            for left, (name, colour) in zip(
                random.permutation([20, 130]), COLOURS.items(), strict=True
            ):
                x, y = left + random.integers(15), random.integers(10, 60)
                ImageDraw.Draw(picture).ellipse((x, y, x + 60, y + 50), colour)
                if name in names:
                    ImageDraw.Draw(mask).ellipse((x, y, x + 60, y + 50), 1 + [*names].index(name))
            picture.save(folder / f"images/{video}_{frame}.jpg", quality=95)
            mask.save(folder / f"masks/{video}_{frame}.png")
    return folder


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return write_masks(tmp_path_factory.mktemp("unseen"), videos=[9])


def test_masks_alone_give_a_measured_model_for_every_command(unseen, tmp_path, monkeypatch):
    monkeypatch.setattr("surgscribe.perception.backbone.DEFAULT_BACKBONE", "colours")
    data = write_masks(tmp_path / "data")
    train_briefly(data, tmp_path / "model", steps=100, measure=True, encoder=None)
    model = load_model(tmp_path / "model")
    assert model.card.measured["anatomy_miou"] > 0.7 > model.card.measured["floor"]["anatomy_miou"]
    assert "outlines of anatomy" in model.card.accuracy
    scores = evaluate(model, unseen)
    assert list(scores) == ["anatomy_miou"]
    assert scores["anatomy_miou"] > 0.7
    (scene,) = model.predict(unseen / "images/9_0.jpg")
    assert scene.caption == "The cystic duct and the gallbladder are in view"
    describe(model, unseen / "images", tmp_path / "library", image_fps=1)
    (folder,) = tmp_path.glob("library/*/frames.jsonl")
    assert frames_of(folder.parent)[0]["anatomy"][0]["box"] == pytest.approx(
        scene.anatomy[0].box, abs=0.05
    )


def test_a_structure_that_a_set_never_labels_is_not_its_background(unseen, tmp_path):
    sets = [
        write_masks(tmp_path / name, [name], videos)
        for name, videos in zip(COLOURS, ([1], [2, 3, 4]), strict=True)
    ]
    assert evaluate(train_briefly(sets, steps=100), unseen)["anatomy_miou"] > 0.7


def test_masks_add_to_triplets(film, unseen, tmp_path):
    model = train_briefly([film.data, write_masks(tmp_path / "masks")], steps=100)
    assert evaluate(model, unseen)["anatomy_miou"] > 0.6
    assert evaluate(model, film.data)["triplet_f1"] > 0.6


def test_the_tissue_at_an_instrument_goes_to_its_action_classifier():
    anatomy = np.zeros((3, 20, 20), np.float32)
    anatomy[1, :, :10] = anatomy[2, :, 10:] = 1
    boxes = [Box(0.1, 0.4, 0.3, 0.6), Box(0.7, 0.4, 0.9, 0.6)]
    rows = surroundings(np.full((2, 1), 7, np.float32), boxes, anatomy)
    assert rows[:, -2:].round(2).tolist() == [[1, 0], [0, 1]]


def test_a_censored_frame_in_common_does_not_make_a_video_a_training_one(tmp_path):
    own, other = (
        write_masks(tmp_path / "own", videos=[1]),
        write_masks(tmp_path / "other", videos=[2]),
    )
    for file in (own / "images/1_3.jpg", other / "images/2_5.jpg"):
        Image.new("RGB", (224, 126)).save(file)
    model = train_briefly(own, steps=25)
    assert evaluate(model, other).held_out
    assert not evaluate(model, own).held_out
