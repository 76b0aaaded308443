"""SurgCLIP, whose temporal attention makes it a window encoder. Needs the `surgclip` extra.

The network is the `surgclip` package's own. That package's tokenizer does not import with
transformers 5, and its loader unpickles whatever it is given, so those two parts are done here.
"""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.store import digest_files
from surgscribe.encoders.base import Pixels, WindowEncoder
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.hardware import choose_device
from surgscribe.encoders.hub import hub_file
from surgscribe.encoders.kernels import Kernels
from surgscribe.encoders.networks import loading, to_array

MODEL = "SurgCLIP-B"
_SIZE = (224, 224)
_TOKENS = 77
_ALIAS = "_surgclip_without_init"
_UNUSED_WEIGHTS = ("temp", "vision_layernorm.")


class SurgClipEncoder(WindowEncoder):
    has_text = True

    def __init__(self, weights: str = "", device: str | None = None, precision: str = "auto"):
        if precision.endswith("int8"):
            raise SurgscribeError("SurgCLIP does not run in int8. Use float32 or bfloat16.")
        self.name = f"surgclip:{weights}" if weights else "surgclip"
        self.precision = "float32" if precision == "auto" else precision
        self._device = choose_device(device)
        self._kernels = Kernels(self._device, self.precision)
        self._config = package_module("config").get_config(MODEL)
        self._weights = Path(weights).expanduser() if weights else _released_weights()

    @cached_property
    def key(self) -> str:
        parts = self._config.model
        settings = [Path(parts.vision_encoder.config), Path(parts.text_encoder.config)]
        return f"surgclip-{fingerprint(digest_files([self._weights, *settings]))}-{self.precision}"

    def prepare(self, image: Image.Image) -> Pixels:
        pixels = np.asarray(image.resize(_SIZE, Image.Resampling.BICUBIC), np.float32)
        return (pixels.transpose(2, 0, 1) / 255 - 0.5) / 0.5

    def encode(self, windows: Sequence[Sequence[Pixels]]) -> Vectors:
        model, clips = self._model, torch.from_numpy(np.array(windows)).to(self._device)
        with self._kernels.running():
            return to_array(model.vision_proj(model.encode_vision(clips)[1]))

    @torch.inference_mode()
    def encode_texts(self, texts: Sequence[str]) -> Vectors:
        tokenizer = self._tokenizer
        encoded = tokenizer.encode_batch(list(texts), add_special_tokens=False)
        # SurgCLIP's texts open with [CLS] and, unlike BERT's, have no [SEP].
        rows = [[tokenizer.token_to_id("[CLS]"), *text.ids][:_TOKENS] for text in encoded]
        pad = torch.nn.utils.rnn.pad_sequence
        tokens = transformers.BatchEncoding(
            {
                "input_ids": pad([torch.tensor(row) for row in rows], batch_first=True),
                "attention_mask": pad([torch.ones(len(row)) for row in rows], batch_first=True),
            }
        )
        return to_array(self._model.text_proj(self._model.encode_text(tokens.to(self._device))[1]))

    @cached_property
    def _tokenizer(self) -> Any:
        vocabulary = hub_file(self._config.model.text_encoder.pretrained, "vocab.txt")
        return BertWordPieceTokenizer(str(vocabulary), lowercase=True)

    @cached_property
    def _model(self) -> Any:
        model = untrained_model(self._config)
        with loading(self._weights):
            state = torch.load(self._weights, map_location="cpu", weights_only=True)
            missing = model.load_state_dict(state, strict=False).missing_keys
        if missing := [name for name in missing if not name.startswith(_UNUSED_WEIGHTS)]:
            raise SurgscribeError(
                f"{self._weights} lacks the weights {name_some(missing, 3)}. "
                f"Give a checkpoint of {MODEL}."
            )
        return model.eval().to(self._device)


def _released_weights() -> Path:
    """The package's copy, if it has one. It is not asked for one, as it can leave half a file."""
    folder = Path(os.environ.get("SURGCLIP_CACHE") or "~/.cache/surgclip").expanduser()
    if (copy := folder / f"{MODEL}.pth").is_file():
        return copy
    return hub_file("aleperez24/SurgCLIP", "surgclip_beta.pth")


def untrained_model(config: Any) -> Any:
    """The package's network, without its download of BERT weights that a checkpoint replaces."""

    def build_text_encoder(_: Any) -> Any:
        bert = transformers.BertConfig.from_json_file(config.model.text_encoder.config)
        return transformers.BertModel(bert, add_pooling_layer=False)

    base = package_module("model").SurgCLIP
    network = type(base.__name__, (base,), {"build_text_encoder": build_text_encoder})
    return network(config, tokenizer=None, is_pretrain=False)


def package_module(name: str) -> Any:
    """A module of `surgclip`, without the package's `__init__`, which imports its tokenizer."""
    if _ALIAS not in sys.modules:
        installed = importlib.util.find_spec("surgclip")
        if installed is None or importlib.util.find_spec("einops") is None:
            raise SurgscribeError("SurgCLIP needs: pip install -e 'path/to/surgscribe[surgclip]'.")
        spec = importlib.machinery.ModuleSpec(_ALIAS, loader=None, is_package=True)
        spec.submodule_search_locations = installed.submodule_search_locations
        sys.modules[_ALIAS] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{_ALIAS}.{name}")
