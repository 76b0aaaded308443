"""What every kind of encoder in the registry must do."""

import numpy as np
import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.encoders import embed_windows, frame_times_of, load_encoder, registry
from surgscribe.video.sources import ImageSequence
from tests.encoders.tiny import FAMILIES, TEXTS, pictures

BUILT_IN = list(registry.ENCODERS)


def precomputed_example(request):
    folder, random = request.getfixturevalue("tmp_path"), np.random.default_rng(0)
    np.savez(folder / "clip.npz", times=range(4), embeddings=random.normal(size=(4, 5)))
    np.savez(folder / "texts.npz", texts=TEXTS, embeddings=random.normal(size=(3, 5)))
    return folder


EXAMPLES = {
    "transformers": [lambda r, f=family: r.getfixturevalue("tiny")(f)[0] for family in FAMILIES],
    "surgclip": [lambda request: request.getfixturevalue("surgclip_weights")],
    "precomputed": [precomputed_example],
    "colours": [lambda request: ""],
}


@pytest.mark.parametrize(
    ("kind", "example"), [(kind, example) for kind in BUILT_IN for example in EXAMPLES[kind]]
)
def test_contract(kind, example, request, tmp_path):
    name = f"{kind}:{example(request)}"
    (tmp_path / "clip").mkdir()
    for time, picture in enumerate(pictures(4)):
        picture.save(tmp_path / "clip" / f"{time}.png")
    recording = ImageSequence.from_folder(tmp_path / "clip")
    encoder = load_encoder(name, precision="float32")
    assert encoder.name == name
    assert frame_times_of(encoder, recording).starts.tolist() == [0, 1, 2, 3]

    windows = embed_windows(encoder, recording, [3, 0, 1], [1, 4])
    assert windows[1].dtype == windows[4].dtype == np.float32
    assert windows[1].shape == windows[4].shape == (3, windows[1].shape[1])
    np.testing.assert_allclose(np.linalg.norm(windows[1], axis=1), 1, rtol=1e-5)
    assert (np.linalg.norm(windows[4], axis=1) < 1).all()
    assert len(np.unique(windows[1], axis=0)) == 3

    again = load_encoder(name, precision="float32")
    assert again.key == encoder.key
    assert np.array_equal(embed_windows(again, recording, [0], [4])[4][0], windows[4][1])
    assert again.encoded == 0

    if encoder.has_text:
        texts = encoder.embed_texts([*TEXTS, TEXTS[0]])
        assert texts.shape == (4, windows[1].shape[1])
        assert np.array_equal(texts[0], texts[3])
        assert not np.allclose(texts[0], texts[1])
    else:
        with pytest.raises(SurgscribeError, match="no text side"):
            encoder.embed_texts(TEXTS)
