"""Real architectures, a few thousand random weights each."""

import json

import numpy as np
import tokenizers
import torch
import transformers as tf
from PIL import Image

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "hook", "grasper", "clip", "[END]"]
TEXTS = ["a hook", "a grasper a clip", "Clip é " * 50]
LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
TOWER = {**LAYERS, "intermediate_size": 64}
VISION = {**TOWER, "image_size": 32, "patch_size": 8}
TEXT = {**TOWER, "vocab_size": 10, "max_position_embeddings": 12, "eos_token_id": 9}
SQUARE = {"height": 32, "width": 32}
CROP = {"size": {"shortest_edge": 36}, "crop_size": SQUARE}
FAMILIES = {
    "clip": lambda: (
        tf.CLIPModel(tf.CLIPConfig(text_config=TEXT, vision_config=VISION, projection_dim=16)),
        tf.CLIPImageProcessorPil(**CROP),
    ),
    "siglip": lambda: (
        tf.SiglipModel(tf.SiglipConfig(text_config=TEXT, vision_config=VISION)),
        tf.SiglipImageProcessorPil(size=SQUARE),
    ),
    "siglip2": lambda: (
        tf.Siglip2Model(
            tf.Siglip2Config(
                text_config=TEXT, vision_config={**TOWER, "patch_size": 8, "num_patches": 16}
            )
        ),
        tf.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=16),
    ),
    "dinov2": lambda: (
        tf.Dinov2Model(tf.Dinov2Config(**LAYERS, image_size=32, patch_size=8)),
        tf.BitImageProcessorPil(**CROP),
    ),
    "vit": lambda: (
        tf.ViTForImageClassification(tf.ViTConfig(**VISION)),
        tf.ViTImageProcessorPil(size=SQUARE),
    ),
    "resnet": lambda: (
        tf.ResNetForImageClassification(
            tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
        ),
        tf.ConvNextImageProcessorPil(size={"shortest_edge": 32}),
    ),
}


def save_model(family, folder, seed=0):
    torch.manual_seed(seed)
    model, processor = FAMILIES[family]()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    if hasattr(model, "text_model"):
        tokenizer(family).save_pretrained(folder)
    return model.eval(), processor


def tokenizer(family):
    if family == "siglip2":  # transformers insists on this class.
        letters = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", *"aghkp"]
        return tf.Siglip2Tokenizer({letter: index for index, letter in enumerate(letters)})
    vocabulary = {word: index for index, word in enumerate(WORDS)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A [END]", special_tokens=[("[END]", 9)]
    )
    return tf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]")


def shrink_surgclip(folder, defaults):
    """Point the package's settings at a small network. Returns the changed settings."""
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
    vision = {"embed_dim": 32, "depth": 2, "num_heads": 2, "img_size": 224, "patch_size": 56}
    text = {**TOWER, "vocab_size": 10, "model_type": "bert"}
    settings = json.loads(json.dumps(defaults))
    for part, config in (("vision_encoder", vision), ("text_encoder", text)):
        (folder / f"{part}.json").write_text(json.dumps(config))
        settings["model"][part] |= {"d_model": 32, "config": str(folder / f"{part}.json")}
    settings["model"]["text_encoder"]["pretrained"] = str(folder)
    return settings


def pictures(count):
    random = np.random.default_rng(0)
    coarse = (random.integers(0, 256, (5, 7, 3), np.uint8) for _ in range(count))
    return [Image.fromarray(one).resize((70 + 9 * n, 50)) for n, one in enumerate(coarse)]
