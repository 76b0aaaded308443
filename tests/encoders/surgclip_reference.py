"""Score frames with `surgclip.load`, in an environment where that package imports whole."""

import json
import sys
from pathlib import Path

import surgclip
import torch
import transformers
from PIL import Image

folder = Path(sys.argv[1])
job = json.loads((folder / "job.json").read_text())
surgclip.config._MODEL_DEFAULTS["SurgCLIP-B"] = job["settings"]
bert = transformers.BertConfig.from_json_file(folder / "text_encoder.json")
transformers.BertModel(bert).save_pretrained(folder)

model, preprocess, tokenizer = surgclip.load("SurgCLIP-B", device="cpu")
tokens = surgclip.tokenize(job["texts"], tokenizer)
scores = []
with torch.no_grad():
    for window in job["windows"]:
        clip = torch.stack([preprocess(Image.open(path)) for path in window])
        scores.append((model(clip[None], tokens)[0][0] * model.temp).tolist())
print(json.dumps(scores))
