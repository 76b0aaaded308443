"""Have a captioner word what a perception saw."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.graphs.graph import Graph, edges_of
from surgscribe.captioning.parts import Parts
from surgscribe.core.scene import UNSPECIFIED, Box, Claim, Instrument, Scene, Triplet
from surgscribe.core.streams import in_blocks
from surgscribe.core.vocabulary import NOTHING_ACTIVE
from surgscribe.perception.guesses import LEAST_CHANCE
from surgscribe.perception.observation import Observation
from surgscribe.perception.tracking import LONGEST_GAP

LEAST_SCORE = 0.28
"""From here on, a candidate goes into the captioner's graph."""
_SURE_SCORE = 0.6
"""The detector's scores stop short of 1, as a box's centre is seldom that of a patch."""


class _Query(NamedTuple):
    time: float
    observation: Observation
    graph: Graph | None


def with_captions(observations: Iterable[Observation], model: Parts) -> Iterator[Observation]:
    """One recording's. Only a few minutes are held at once."""
    captioner = model.captioner
    assert captioner
    reach = captioner.reach(captioner.settings)
    for around, wanted in in_blocks(_queries(observations, model), reach):
        block = [around[number] for number in wanted]
        asked = [
            graph
            for _, seen, graph in block
            if graph and (graph.source or any(tool.active for tool in seen.scene.instruments))
        ]
        frames = [query.graph for query in around if query.graph]
        said = dict(zip(asked, captioner.caption(asked, frames) if asked else (), strict=True))
        for _, seen, graph in block:
            if graph:
                caption = said.get(graph) or Caption(graph.id, NOTHING_ACTIVE)
                seen = seen._replace(scene=_captioned(seen.scene, caption))
            yield seen


def _queries(observations: Iterable[Observation], model: Parts) -> Iterator[_Query]:
    recipe, classes = model.card.recipe, list(model.vocabulary.instruments)
    latest = start = -np.inf
    for seen in observations:
        if seen.scene.status != "described":
            yield _Query(seen.time, seen, None)
            continue
        # Frames on either side of a gap are no neighbours.
        if seen.time - latest > LONGEST_GAP:
            start = seen.time
        latest = seen.time
        found, is_given = seen.candidates, seen.scene.labelled.instruments
        # Of our own, no more of a class than a training scene had: a shaft can pass for a tip.
        room, rows = Counter(model.most_of_class), []
        for row in np.argsort(-found.scores, kind="stable"):
            name = classes[found.classes[row].argmax()]
            if found.scores[row] >= LEAST_SCORE and (room[name] > 0 or is_given):
                room[name] -= 1
                rows.append(row)
        kept = found.take(np.array(sorted(rows), np.intp))
        tools = tuple(
            Instrument(
                classes[chances.argmax()],
                Box(*box.tolist()).placed(seen.region).clipped(),
                bool(active >= 0.5),
                confidence=min(1, float(score) / (1 if is_given else _SURE_SCORE)),
            )
            for box, score, chances, active in zip(*kept[:4], strict=True)
        )
        scene = replace(seen.scene, instruments=tools)
        apart = replace(scene, sequence=f"from {start}")
        if recipe.inputs == "visual":
            assert model.captioner
            node, edge = model.captioner.corpus.widths
            tissue = seen.tissue if len(seen.tissue) else np.zeros(node, np.float32)
            nodes = np.vstack([tissue, kept.inside.reshape(len(tools), node)])
            around = kept.around.reshape(len(tools), edge)
            graph = recipe.graph(apart, nodes, edges_of(scene, around[[t.active for t in tools]]))
            graph = replace(graph, classes=kept.classes[list(graph.order)])
        else:
            (graph,) = recipe.build([apart], model.vocabulary)
        yield _Query(seen.time, seen._replace(scene=scene), graph)


def _captioned(scene: Scene, caption: Caption) -> Scene:
    """A captioner takes its instruments as given, but a detector may be wrong about them."""
    active = [tool for tool in scene.instruments if tool.active]

    def discounted(fact: Triplet, chance: float) -> Claim:
        named = [tool for tool in active if tool.name == fact.instrument]
        sureness = max((tool.confidence for tool in named or active), default=1.0)
        return Claim(*fact, round(chance * sureness, 4))

    claims = [discounted(claim.triplet, claim.confidence) for claim in caption.triplets]
    whole = {fact: discounted(fact, p).confidence for fact, p in caption.chances.items()}
    whole |= {claim.triplet: claim.confidence for claim in claims}
    chances: dict[Triplet, float] = defaultdict(float)
    for fact, chance in whole.items():
        for part in fact.levels():
            chances[part] = round(min(1, chances[part] + chance), 4)
    tools, unclaimed = [], list(claims)
    for tool in scene.instruments:
        assert tool.box
        tool = replace(tool, box=tool.box.rounded(), confidence=round(tool.confidence, 3))
        chances[tool.triplet] = max(chances[tool.triplet], tool.confidence)
        # Each claim goes to one active instrument of its class.
        if own := [claim for claim in unclaimed if tool.active and claim.instrument == tool.name]:
            unclaimed.remove(own[0])
            target = None if own[0].target == UNSPECIFIED else own[0].target
            tool = replace(tool, action=own[0].action, target=target)
        tools.append(tool)
    said = {claim.triplet for claim in claims}
    others = (Claim(*f, p) for f, p in chances.items() if f not in said and p >= LEAST_CHANCE)
    return replace(
        scene,
        instruments=tuple(tools),
        candidates=tuple(tools),
        caption=caption.text,
        triplets=tuple(claims),
        alternatives=tuple(sorted(others, key=lambda claim: -claim.confidence)),
        evidence=caption.evidence,
        unread=caption.unread,
    )
