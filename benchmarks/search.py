"""Time searches over 1,000 hours of synthetic timelines, beside a plain SQLite index.

The plain index has a row for each fact, under a covering index, and FTS5 over the captions. It is
given each query ready in SQL, and does not check the folders for changes. For likeness it
multiplies a memory-mapped matrix of all vectors, which is also the exact answer for recall.

    python benchmarks/search.py [FOLDER] [RECORDINGS]

The library needs about 3 GB. It is kept for the next run if a folder is given.
"""

import json
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from surgscribe.core.scene import Triplet
from surgscribe.core.table import Table
from surgscribe.core.timeline import Origin, Timeline
from surgscribe.core.vocabulary import ROLES, load_vocabulary
from surgscribe.review.library import Library, Request

SEGMENTS, SECONDS, WIDTH, LIMIT = 655, 5.5, 384, 20
VOCABULARY = load_vocabulary("cholect50")
COMMONEST = Triplet("grasper", "retract", "gallbladder")
RARE = Triplet("clipper", "clip", "cystic_duct")
PHASES = ["preparation", "calot-triangle-dissection", "clipping-and-cutting", "extraction"]

FACTS = "SELECT segment FROM facts WHERE {} GROUP BY segment ORDER BY max(grade) DESC"
TRIPLET = "(instrument, verb, target) = ('{}', '{}', '{}')"
CAPTIONS = "SELECT rowid FROM captions('{}') ORDER BY rank"
QUERIES = {
    "grasper retracting the gallbladder": FACTS.format(TRIPLET.format(*COMMONEST)),
    "clipping the cystic duct": FACTS.format("verb = 'clip' AND target = 'cystic_duct'"),
    # No segment states this, so it is the slowest kind: most segments are near hits.
    "grasper retracting fluid": FACTS.format("instrument = 'grasper' AND verb = 'retract'"),
    "grasper": FACTS.format("instrument = 'grasper'"),
    "dissection": FACTS.format("verb = 'dissect'"),
    "gently": CAPTIONS.format("gently"),
    "Calot triangle dissection": (
        f"SELECT id FROM segments WHERE phase = '{PHASES[1]}' ORDER BY confidence DESC"
    ),
    "grasper retracts galbladder while hook dissects": (
        f"SELECT a.segment FROM facts a JOIN facts b USING (segment) WHERE b.instrument = 'hook' "
        f"AND b.verb = 'dissect' AND (a.instrument, a.verb, a.target) = {tuple(COMMONEST)} "
        "GROUP BY a.segment ORDER BY max(min(a.grade, b.grade)) DESC"
    ),
}


def segment_pool(rng, size=4000):
    """Segments without times. Triplets are as unevenly common as in real operations."""
    classes = [list(getattr(VOCABULARY, role)) for role in ROLES]
    drawn = (Triplet(*(str(rng.choice(names)) for names in classes)) for _ in range(100))
    common = [COMMONEST, Triplet("hook", "dissect", "gallbladder")]
    triplets = list(dict.fromkeys([*common, *drawn, RARE]))
    weights = 1 / np.arange(1, len(triplets) + 1) ** 1.3
    pool = []
    for _ in range(size):
        stated = rng.integers(1, 4)
        count = stated + rng.integers(6)
        chosen = [
            triplets[at] for at in rng.choice(len(weights), count, False, weights / weights.sum())
        ]
        chances = np.sort(rng.random(count))[::-1].round(4).tolist()
        facts = [t._asdict() | {"confidence": c} for t, c in zip(chosen, chances, strict=True)]
        seen = {triplet.instrument for triplet in chosen[:stated]}
        sightings = [
            {"instrument": name, "box": [0, 0, 1, 1], "active": name in seen}
            | {"confidence": chances[0], "track": 0}
            for name in sorted(seen | {"grasper"})
        ]
        pool.append(
            {"caption": VOCABULARY.word(chosen[:stated]) + " gently" * (rng.random() < 0.5)}
            | {"confidence": chances[0], "phase": str(rng.choice(PHASES)), "instruments": sightings}
            | {"triplets": facts[:stated], "alternatives": facts[stated:]}
        )
    return pool


def embeddings(rng, recordings):
    """Much alike, as frames of one procedure are: a shared part, the patient's, and a drift."""
    axes = rng.normal(size=(WIDTH, WIDTH)) / np.arange(1, WIDTH + 1)[:, None] ** 0.5
    axes = (axes / np.linalg.norm(axes)).astype(np.float32)
    steps = rng.standard_normal((50_000, WIDTH), np.float32) @ axes
    for _ in range(recordings):
        drift = np.repeat(steps[rng.integers(len(steps), size=SEGMENTS // 8 + 1)], 8, axis=0)
        own = steps[rng.integers(len(steps), size=SEGMENTS)]
        rows = (
            2 * steps[0]
            + 0.6 * steps[rng.integers(len(steps))]
            + 0.6 * drift[:SEGMENTS]
            + 0.5 * own
        )
        yield rows / np.linalg.norm(rows, axis=1, keepdims=True)


def generate(folder, recordings):
    rng = np.random.default_rng(0)
    pool = segment_pool(rng)
    texts = [json.dumps(segment)[1:] for segment in pool]
    starts = (np.arange(SEGMENTS) * SECONDS).tolist()
    times = [f'{{"start": {s}, "end": {s + SECONDS}, "key_frame": {s}, ' for s in starts]
    empty = Timeline(
        name="NAME",
        source="none",
        duration=SEGMENTS * SECONDS,
        fps=2,
        origin=Origin(kind="captioner", model="none", encoder="none", space="synthetic"),
        phrases={role: getattr(VOCABULARY, role) for role in ROLES},
        segments=(),
    ).to_json()
    picks = rng.integers(len(pool), size=(recordings, SEGMENTS))
    shape = (recordings, SEGMENTS, WIDTH)
    matrix = np.lib.format.open_memmap(folder / "vectors.npy", "w+", np.float32, shape)
    for number, rows in enumerate(embeddings(rng, recordings)):
        (recording := folder / f"{number:04}").mkdir()
        segments = ",".join(when + texts[at] for when, at in zip(times, picks[number], strict=True))
        text = empty.replace('"segments": []', f'"segments": [{segments}]')
        (recording / "timeline.json").write_text(text.replace("NAME", recording.name, 1))
        save_file({"vectors": rows}, recording / "segments.safetensors")
        matrix[number] = rows
    matrix.flush()
    plain_index(folder / "plain.sqlite", pool, picks.ravel().tolist())


def plain_index(path, pool, picks):
    database = sqlite3.connect(path)
    database.executescript("""
        CREATE TEMP TABLE pool (id INTEGER PRIMARY KEY, caption, phase, confidence);
        CREATE TEMP TABLE pool_facts (id INTEGER, instrument, verb, target, grade);
        CREATE INDEX of_pool ON pool_facts (id);
        CREATE TEMP TABLE picks (segment INTEGER PRIMARY KEY, id INTEGER);
    """)
    rows = ((at, s["caption"], s["phase"], s["confidence"]) for at, s in enumerate(pool))
    database.executemany("INSERT INTO pool VALUES (?, ?, ?, ?)", rows)
    facts = (
        (at, fact["instrument"], fact["action"], fact["target"], tier + fact["confidence"])
        for at, segment in enumerate(pool)
        for tier, kind in enumerate(["alternatives", "triplets"])
        for fact in segment[kind]
    )
    database.executemany("INSERT INTO pool_facts VALUES (?, ?, ?, ?, ?)", facts)
    database.executemany("INSERT INTO picks VALUES (?, ?)", enumerate(picks))
    database.executescript("""
        CREATE TABLE segments AS
            SELECT segment AS id, caption, phase, confidence FROM picks JOIN pool USING (id);
        CREATE INDEX by_phase ON segments (phase, confidence);
        CREATE TABLE facts AS
            SELECT segment, instrument, verb, target, grade FROM picks JOIN pool_facts USING (id);
        CREATE INDEX by_triplet ON facts (instrument, verb, target, segment, grade);
        CREATE INDEX by_verb ON facts (verb, target, segment, grade);
        CREATE INDEX by_segment ON facts (segment, instrument, verb, grade);
        CREATE VIRTUAL TABLE captions USING fts5(caption, content='', tokenize=porter);
        INSERT INTO captions (rowid, caption) SELECT id, caption FROM segments;
    """)
    database.close()


def milliseconds(work, *arguments, repeats=9, **options):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work(*arguments, **options)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def measure(folder):
    def ours(query, **options):
        hits = Library(folder).find(Request(query, limit=LIMIT, **options)).hits
        assert len(hits) == LIMIT
        return hits

    def command(*arguments):
        line = [sys.executable, "-m", "surgscribe", "search", folder, *arguments, "--json"]
        return milliseconds(subprocess.run, line, check=True, capture_output=True, repeats=3)

    def plain(statement):
        assert len(database.execute(f"{statement} LIMIT {LIMIT}").fetchall()) == LIMIT

    def exact(place):
        similarity = matrix @ matrix[place]
        similarity[place] = -1
        return set(np.argpartition(-similarity, LIMIT)[:LIMIT].tolist())

    def recall(place):
        recording, number = divmod(place, SEGMENTS)
        hits = ours("", like=(f"{recording:04}", number * SECONDS))
        found = {int(hit.recording) * SEGMENTS + round(hit.start / SECONDS) for hit in hits}
        return len(found & exact(place)) / LIMIT

    database = sqlite3.connect(folder / "plain.sqlite")
    matrix = np.load(folder / "vectors.npy", mmap_mode="r").reshape(-1, WIDTH)
    (folder / "library.sqlite").unlink(missing_ok=True)
    indexing = milliseconds(ours, "grasper", repeats=1) / 1000
    rows = [
        [query, milliseconds(ours, query), milliseconds(plain, sql, repeats=3), command(query)]
        for query, sql in QUERIES.items()
    ]
    like = "0000@550"
    for query, scan in (("", milliseconds(exact, 100)), ("grasper", None)):
        times = milliseconds(ours, query, like=like), scan, command(query, "--like", like)
        rows.append([f"{query} --like {like}".strip(), *times])
    moments = np.random.default_rng(1).integers(len(matrix), size=50).tolist()
    notes = [
        f"Synthetic: {len(matrix):,} segments in {len(matrix) * SECONDS / 3600:,.0f} hours. "
        f"Medians, with the files in the page cache; {LIMIT} hits.",
        f"Recall at {LIMIT} against exact search: {np.mean([*map(recall, moments)]):.3f}, "
        f"over {len(moments)} moments.",
        f"Indexing from nothing: {indexing:.0f} s, for "
        f"{(folder / 'library.sqlite').stat().st_size / 1e6:.0f} MB "
        f"(plain, without vectors: {(folder / 'plain.sqlite').stat().st_size / 1e6:.0f} MB).",
    ]
    columns = ["Query", "Python API", "Plain", "Whole command"]
    print(Table("Milliseconds for a search", columns, rows, notes, digits=0).to_markdown())


def main(kept=None, recordings=1000):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(kept or scratch)
        if not (folder / "plain.sqlite").exists():
            folder.mkdir(exist_ok=True)
            generate(folder, int(recordings))
        measure(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
