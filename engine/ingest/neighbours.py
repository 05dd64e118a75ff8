"""Finds the pages that share rare codes, without comparing every page with every other.

All the codes are sorted under several orders of their bits, so that similar codes fall side by
side (Charikar, 2002), and each close pair votes for its two pages. There are no buckets to
overflow: a code that thousands of pages share costs no more than any other, and counts for little.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Votes = NDArray[np.float64]

_ORDERS = 16
_CLOSE = 12  # bits that may differ
_WINDOW = 2  # following codes that each code is compared with
_FEWEST_VOTES = 1.5
_PROPOSALS = 4  # by each page, and later by each group of pages
_ROUNDS = 3


def likely_pairs(codes: Sequence[NDArray[np.uint64]]) -> Indices:
    """Rows of two indices into `codes`, the smaller first."""
    pairs, votes = _vote(codes)
    pairs = pairs[np.argsort(-votes, kind="stable")]
    chosen = np.zeros(len(pairs), bool)
    groups = np.arange(len(codes))
    # Copies made in one way prefer each other, so their groups must propose in turn.
    for _ in range(_ROUNDS):
        apart = np.flatnonzero(groups[pairs[:, 0]] != groups[pairs[:, 1]])
        proposers = groups[pairs[apart]].ravel()
        order = np.argsort(proposers, kind="stable")
        rank = np.arange(len(order)) - np.searchsorted(proposers[order], proposers[order])
        chosen[apart[order[rank < _PROPOSALS] // 2]] = True
        groups = _connect(groups, pairs[chosen])
    return pairs[chosen]


def _vote(codes: Sequence[NDArray[np.uint64]]) -> tuple[Indices, Votes]:
    rng = np.random.default_rng(0)
    pages = np.repeat(np.arange(len(codes), dtype=np.int32), [len(each) for each in codes])
    # Shuffled, or equal codes would always vote for the pages that are listed next to each other.
    shuffle = rng.permutation(len(pages))
    pages, flat = pages[shuffle], np.concatenate([np.empty(0, np.uint64), *codes])[shuffle]
    keys, votes = np.empty(0, np.int64), np.empty(0)
    for _ in range(_ORDERS):
        order = _sort(flat, rng.permutation(64))
        new_keys, new_votes = _adjacent(flat[order], pages[order], len(codes))
        keys, inverse = np.unique(np.concatenate([keys, new_keys]), return_inverse=True)
        votes = np.bincount(inverse, np.concatenate([votes, new_votes])).astype(float)
    enough = votes >= _FEWEST_VOTES
    return np.stack(np.divmod(keys[enough], max(len(codes), 1)), axis=1), votes[enough]


def _sort(codes: NDArray[np.uint64], places: Indices) -> Indices:
    """The order of the codes once each bit is moved to its given place."""
    bits = (np.arange(256, dtype=np.uint64)[:, None] >> np.arange(8, dtype=np.uint64)) & 1
    tables = (bits << places.astype(np.uint64).reshape(8, 1, 8)).sum(axis=2)
    keys = np.zeros_like(codes)
    for table, column in zip(tables, codes.view(np.uint8).reshape(-1, 8).T, strict=True):
        keys |= table[column]
    # With the index in the low bits, the fastest sort is also a stable one.
    spare = len(codes).bit_length()
    keys = keys >> spare << spare | np.arange(len(codes), dtype=np.uint64)
    keys.sort()
    return (keys & (2**spare - 1)).astype(np.int64)


def _adjacent(
    codes: NDArray[np.uint64], pages: NDArray[np.int32], count: int
) -> tuple[Indices, Votes]:
    """Pairs of pages, each as one number, and their votes. A run of close codes shares one vote."""
    breaks = np.bitwise_count(codes[1:] ^ codes[:-1]) > _CLOSE
    runs = np.concatenate([[0], np.cumsum(breaks)])
    lengths = np.bincount(runs)
    keys, votes = [], []
    for gap in range(1, _WINDOW + 1):
        distances = np.bitwise_count(codes[gap:] ^ codes[:-gap])
        at = np.flatnonzero((distances <= _CLOSE) & (pages[gap:] != pages[:-gap]))
        one, other = pages[at].astype(np.int64), pages[at + gap]
        keys.append(np.minimum(one, other) * count + np.maximum(one, other))
        votes.append(1 / np.maximum(lengths[runs[at]] - 1, 1) ** 0.5)
    return np.concatenate(keys), np.concatenate(votes)


def _connect(groups: Indices, pairs: Indices) -> Indices:
    """Each page's group, named by its lowest page, once the pairs are joined."""
    groups = groups.copy()
    while ((ends := groups[pairs])[:, 0] != ends[:, 1]).any():
        np.minimum.at(groups, ends.max(axis=1), ends.min(axis=1))
        while (groups != (parents := groups[groups])).any():
            groups = parents
    return groups
