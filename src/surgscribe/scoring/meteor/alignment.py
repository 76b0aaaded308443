"""Choose among matches as METEOR's beam search does, for many pairs at once.

The search walks along the reference. It prefers more matched words, then fewer chunks, then less
distance, and keeps ties in the order found. Its quirks decide scores, so they are kept.
"""

import numpy as np
from numpy.typing import NDArray

from surgscribe.scoring.arrays import Flags, Ints, offsets_by_row, offsets_of, spread, stable_order
from surgscribe.scoring.meteor.matching import EXACT, Matches

BEAM = 40
_NO_CHUNK = -1


def align(matches: Matches, pairs: int) -> tuple[Matches, Ints]:
    """The matches of each pair's best alignment, and each pair's number of chunks."""
    if not len(matches.pair):
        return matches, np.zeros(pairs, np.int64)
    positions = int((matches.start + matches.length).max()) + 1
    slots = matches.pair * positions + matches.start
    firsts = offsets_by_row(slots, pairs * positions)
    choices = np.diff(firsts)
    # After its matches a path may also skip the word, unless the only match there has no rival.
    skips = np.ones(pairs * positions, np.int64)
    skips[slots[_unrivalled(matches, pairs)]] = 0

    # Two moves follow the matches: skipping a word, and waiting inside a phrase.
    skip, wait = len(slots), len(slots) + 1
    whole, half = matches.length * 2, matches.length // 2 + matches.predicted_length // 2
    gains = np.append(np.where(matches.stage == EXACT, whole, half), [0, 0])
    offsets = np.append(abs(matches.start - matches.predicted_start), [0, 0])
    begins = np.append(matches.predicted_start, [_NO_CHUNK, _NO_CHUNK])
    ends = np.append(matches.predicted_start + matches.predicted_length, [_NO_CHUNK, _NO_CHUNK])
    resumes = np.append(matches.start + matches.length, [0, 0])
    masks = _masks(begins, ends)

    pair = np.arange(pairs)
    gain, chunks, distance, resume = np.zeros((4, pairs), np.int64)
    end = np.full(pairs, _NO_CHUNK)
    used = np.zeros((pairs, masks.shape[1]), np.uint64)
    trail = []
    for position in range(positions):
        slot, waiting = pair * positions + position, resume > position
        path, move = spread(firsts[slot], np.where(waiting, 1, choices[slot] + skips[slot]))
        move = np.where(move == firsts[slot + 1][path], skip, move)
        move[waiting[path]] = wait
        free = np.flatnonzero(~(used.take(path, 0) & masks.take(move, 0)).any(axis=1))
        path, move = path[free], move[free]

        # METEOR charges a match's distance to the moves tried after it, and not to the match.
        charged = offsets_of(offsets[move])
        distance = (distance - charged[offsets_by_row(path, len(pair))[:-1]])[path] + charged[:-1]
        previous, moving = end[path], move != wait
        chunks = chunks[path] + (moving & (previous != _NO_CHUNK) & (previous != begins[move]))
        gain = gain[path] + gains[move]
        pair = pair[path]

        best = _best(pair, gain.max() - gain, chunks, distance)
        path, move, moving = path[best], move[best], moving[best]
        pair, gain, chunks, distance = pair[best], gain[best], chunks[best], distance[best]
        end = np.where(moving, ends[move], end[path])
        resume = np.where(moving, resumes[move], resume[path])
        used = used.take(path, 0) | masks.take(move, 0)
        trail.append((path, move))

    winners = offsets_by_row(pair, pairs)[:-1]
    chunks, taken = chunks[winners], []
    for path, move in reversed(trail):
        taken.append(move[winners])
        winners = path[winners]
    moves = np.concatenate(taken)
    return matches.take(moves[moves < skip]), chunks


def _unrivalled(matches: Matches, pairs: int) -> Flags:
    """Which matches share no word, on either side, with another."""
    alone = np.ones(len(matches.pair), bool)
    for starts, lengths in (matches[1:3], matches[3:5]):
        width = int((starts + lengths).max())
        owner, word = spread(matches.pair * width + starts, lengths)
        alone[owner[np.bincount(word, minlength=pairs * width)[word] > 1]] = False
    return alone


def _masks(begins: Ints, ends: Ints) -> NDArray[np.uint64]:
    """For each span, a row of bits that marks its words."""
    owner, word = spread(begins, ends - begins)
    masks = np.zeros((len(begins), word.max() // 64 + 1), np.uint64)
    np.add.at(masks, (owner, word // 64), np.uint64(1) << (word % 64).astype(np.uint64))
    return masks


def _best(pair: Ints, *costs: Ints) -> Ints:
    """The paths that stay in each pair's beam, best first. `pair` is ascending."""
    beyond = np.zeros(len(pair), bool)
    beyond[BEAM:] = pair[BEAM:] == pair[:-BEAM]
    return stable_order(pair, *costs)[~beyond]
