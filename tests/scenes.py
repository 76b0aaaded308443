"""Small synthetic data sets in each scene format, and settings that train in a moment."""

import json
from dataclasses import replace

import numpy as np

from surgscribe.captioning import CAPTIONERS, train
from surgscribe.captioning.graphs import choose_recipe
from surgscribe.captioning.job import Job
from surgscribe.datasets.scenes import read_scenes
from surgscribe.datasets.synthetic import write_procedure

TINY = {
    "width": 16,
    "feed_forward": 32,
    "graph_width": 16,
    "embedding_width": 8,
    "projection_width": 8,
    "comparison_width": 16,
    "learning_rate": 0.01,
    "decoder_learning_rate": 0.01,
    "batch_size": 16,
    "precision": "float32",
    "calibration_folds": 2,
}
NO_DROPOUT = {"encoder_dropout": 0, "decoder_dropout": 0, "graph_dropout": 0}


def tiny(model, **changes):
    known = CAPTIONERS[model].defaults.model_dump()
    return {key: value for key, value in TINY.items() if key in known} | changes


def train_tiny(data, model="grac", settings=(), **arguments):
    arguments = {"epochs": 2, "device": "cpu"} | arguments
    return train(data, model=model, settings=tiny(model, **dict(settings)), **arguments)


def tiny_job(data, model="grac", inputs="layout", **changes):
    recipe = choose_recipe(data, inputs)
    return Job.prepare(data, model, tiny(model, **changes), recipe, None, 1, "cpu")


def tiny_options(model):
    return [part for key, value in tiny(model).items() for part in ("--set", f"{key}={value}")]


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_features(stem, classes, active, random, width=12):
    """Features in the released form, from which a node's class can be told."""
    nodes = 3 * np.eye(width)[classes] + random.normal(size=(len(classes), width)) / 4
    edges = np.zeros((len(classes), len(classes), width))
    for node in np.flatnonzero(active):
        edges[0, node] = edges[node, 0] = nodes[node] + nodes[0]
    stem.parent.mkdir(parents=True, exist_ok=True)
    np.save(f"{stem}_node_features.npy", nodes)
    np.save(f"{stem}_edge_features.npy", edges)


def procedure(folder, cases=4, seconds=18):
    """The demo's procedure with feature files, so that every kind of input works on it."""
    write_procedure(folder, cases, seconds)
    names, random = list(read_scenes(folder).vocabulary.instruments), np.random.default_rng(0)
    records = read_lines(folder / "scenes.jsonl")
    for record in records:
        tools = record["instruments"]
        classes = [0, *(1 + names.index(tool["name"]) for tool in tools)]
        write_features(folder / record["id"], classes, [0, *(t["active"] for t in tools)], random)
        record["features"] = f"{record['id']}_node_features.npy"
    write_lines(folder / "scenes.jsonl", records)
    return read_scenes(folder)


def changed(data, change, split="test"):
    """The data set with `change` applied to each scene of a split."""
    ids = set(data.splits[split])
    return replace(data, scenes=tuple(change(s) if s.id in ids else s for s in data.scenes))


def with_instruments(change):
    return lambda scene: replace(scene, instruments=tuple(map(change, scene.instruments)))


def annotation(objects, caption=None, tag="caption_hard"):
    elements = "".join(
        f"<objects><name>{name}</name><interaction>{action}</interaction><bndbox>"
        f"<xmin>{left}</xmin><ymin>{top}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax>"
        "</bndbox></objects>"
        for name, action, (left, top, right, bottom) in objects
    )
    text = f"<{tag}>{caption}</{tag}>" if caption else ""
    return f"<annotation>{elements}{text}</annotation>"


def xml_set(root, sequences, prefix="seq_", features="roi_features", frames=4):
    """A miniature EndoVis-18 or, without the prefix, TORS."""
    tissue, tools = (
        ("kidney", ["bipolar_forceps", "monopolar_curved_scissors"])
        if prefix
        else ("tissue", ["maryland_dissector", "spatulated_monopolar_cautery"])
    )
    random, listed = np.random.default_rng(0), []
    for sequence in sequences:
        folder = root / f"{prefix}{sequence}"
        (folder / "xml").mkdir(parents=True)
        for frame in range(frames):
            cuts = frame % 2
            objects = [
                (tissue, "Idle", (0, 0, 639, 511)),
                (tools[0], "Idle" if cuts else "Grasping", (0, 512, 319, 767)),
                (tools[1], "Cutting" if cuts else "Idle", (640, 256, 1279, 511)),
            ]
            verb = "cutting" if cuts else "grasping"
            caption = f"A {tools[cuts].replace('_', ' ')} is {verb} {tissue}"
            (folder / "xml" / f"frame{frame:03d}.xml").write_text(annotation(objects, caption))
            stem = f"{prefix}{sequence}/{features}/frame{frame:03d}"
            listed.append({"id_path": f"{stem}_node_features.npy", "caption": caption})
            if features:
                write_features(root / stem, [0, 1, 2], [0, not cuts, cuts], random)
    if features:
        (root / "annotations" / "set").mkdir(parents=True)
        (root / "annotations" / "set" / "captions_train.json").write_text(json.dumps(listed))
    return root
