from pathlib import Path

import numpy as np
import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.encoders import embed_windows, load_encoder
from surgscribe.video.sources import VideoFile

ABSENT_VIDEO = VideoFile(Path("v1.mp4"))


def test_rows_join_by_time_and_need_no_footage(tmp_path):
    np.savez(tmp_path / "v1.npz", times=[5, 1, 0], embeddings=np.float16([[9], [3], [1]]))
    encoder = load_encoder(f"precomputed:{tmp_path}")
    assert embed_windows(encoder, ABSENT_VIDEO, [1, 5], [2], unit=False)[2].tolist() == [[2], [9]]
    key = encoder.key
    np.savez(tmp_path / "v1.npz", times=[0], embeddings=[[1]])
    assert load_encoder(f"precomputed:{tmp_path}").key != key


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"times": [0, 1]}, "Cannot read"),
        ({"times": [0], "embeddings": np.array([{}], object)}, "Cannot read"),
        ({"times": [0], "embeddings": [[1j]]}, "Cannot read"),
        ({"times": [0, 1], "embeddings": [[1]]}, "one row of embeddings for each"),
        ({"times": [0, 0], "embeddings": [[1], [2]]}, "repeated"),
        ({"times": ["0"], "embeddings": [[1]]}, "wrong type"),
        ({"times": [0], "embeddings": [[np.inf]]}, "not finite"),
    ],
)
def test_bad_files_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "v1.npz", **arrays)
    with pytest.raises(SurgscribeError, match=message) as refusal:
        embed_windows(load_encoder(f"precomputed:{tmp_path}"), ABSENT_VIDEO, [0])
    assert "v1.npz" in str(refusal.value)


def test_missing_recordings_prompts_and_mixed_models_are_refused(tmp_path):
    np.savez(tmp_path / "v01.npz", times=[0], embeddings=[[1, 2]])
    np.savez(tmp_path / "texts.npz", texts=["hook"], embeddings=[[1, 2, 3]])
    encoder = load_encoder(f"precomputed:{tmp_path}")
    with pytest.raises(SurgscribeError, match="Did you mean 'v01'"):
        embed_windows(encoder, ABSENT_VIDEO, [0])
    with pytest.raises(SurgscribeError, match="no embedding for 'clip'"):
        encoder.embed_texts(["hook", "clip"])
    with pytest.raises(SurgscribeError, match="has 2 features"):
        encoder.frames_of("v01")


def test_a_files_letter_case_and_accents_do_not_matter(tmp_path):
    np.savez(tmp_path / "a.npz", times=[0], embeddings=[[1]])
    (tmp_path / "a.npz").rename(tmp_path / "OPE\u0301 1.NPZ")
    assert load_encoder(f"precomputed:{tmp_path}").frames_of("opé 1")[1].tolist() == [[1]]
