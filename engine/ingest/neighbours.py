"""Finds the pages that share rare codes, without comparing every page with every other.

All the codes are sorted under several orders of their bits, so that similar codes fall side by
side (Charikar, 2002), and each close pair votes for its two pages. There are no buckets to
overflow: a code that thousands of pages share costs no more than any other, and counts for little.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint64]
Indices = NDArray[np.int64]

_ORDERS = 16
_CLOSE = 12  # bits that may differ
_WINDOW = 2  # following codes that each code is compared with
_REMEMBERED = 24  # pairs for each page, between orders
_PROPOSALS = 4  # by each page, in a round
_ROUNDS = 3
_FEWEST_VOTERS = 2
_TWIN_VOTERS = 24


class _Tally(NamedTuple):
    keys: Indices  # a pair of pages: the lower in the top 32 bits
    votes: NDArray[np.float64]
    voters: Codes  # a bit for each of the lower page's codes, modulo 64


def likely_pairs(codes: Sequence[Codes]) -> Indices:
    """Distinct rows of two indices into `codes`, the smaller first."""
    pages = np.arange(len(codes))
    asking = np.ones(len(codes), bool)
    found = [np.empty((0, 2), np.int64)]
    for _ in range(_ROUNDS):
        if len(pages) < 2 or not asking.any():
            break
        tally = _vote([codes[page] for page in pages.tolist()])
        tally = _best(tally, np.bitwise_count(tally.voters) >= _FEWEST_VOTERS, _PROPOSALS)
        pairs = _pairs(tally.keys)
        found.append(pages[pairs[asking[pairs].any(axis=1)]])
        # A crowd of twins spends its proposals on itself, so one of them asks again for them all.
        groups = _connect(len(pages), pairs[np.bitwise_count(tally.voters) >= _TWIN_VOTERS])
        leaders, sizes = np.unique(groups, return_counts=True)
        pages, asking = pages[leaders], sizes > _PROPOSALS
    return np.unique(np.concatenate(found), axis=0)


def _vote(codes: Sequence[Codes]) -> _Tally:
    rng = np.random.default_rng(0)
    flat = np.concatenate(codes)
    pages = np.repeat(np.arange(len(codes), dtype=np.int32), [len(each) for each in codes])
    tally = _Tally(np.empty(0, np.int64), np.empty(0), np.empty(0, np.uint64))
    for _ in range(_ORDERS):
        order = _sort(flat, rng.permutation(64))
        tally = _add(tally, *_adjacent(flat, pages, order))
        tally = _best(tally, np.ones(len(tally.keys), bool), _REMEMBERED)
    return tally


def _sort(codes: Codes, places: Indices) -> Indices:
    """The order of the codes once each bit is moved to its given place."""
    bits = (np.arange(256, dtype=np.uint64)[:, None] >> np.arange(8, dtype=np.uint64)) & 1
    tables = (bits << places.astype(np.uint64).reshape(8, 1, 8)).sum(axis=2)
    keys = np.zeros_like(codes)
    for table, column in zip(tables, codes.view(np.uint8).reshape(-1, 8).T, strict=True):
        keys |= table[column]
    # With the index in the low bits, the fastest sort is also a stable one.
    spare = len(codes).bit_length()
    keys >>= spare
    keys <<= spare
    keys |= np.arange(len(codes), dtype=np.uint64)
    keys.sort()
    keys &= 2**spare - 1
    return keys.view(np.int64)


def _adjacent(codes: Codes, pages: NDArray[np.int32], order: Indices) -> list[_Tally]:
    """The votes of the codes in this order. Each is worth less the longer its run of close codes.

    There are a hundred codes to a page, so few arrays of their length are held at once.
    """
    close = _close(codes[order])
    runs = np.zeros(len(order), np.uint32)
    np.cumsum(~close[0], dtype=np.uint32, out=runs[1:])
    tallies = []
    for gap, near in enumerate(close, 1):
        at = np.flatnonzero(near)
        at = at[pages[order[at]] != pages[order[at + gap]]]
        first, second = order[at], order[at + gap]
        one, other = pages[first].astype(np.int64), pages[second]
        voter = np.minimum(first, second).astype(np.uint64) % 64
        keys = np.minimum(one, other) << 32 | np.maximum(one, other)
        lengths = np.searchsorted(runs, runs[at], "right") - np.searchsorted(runs, runs[at])
        tallies.append(_Tally(keys, np.maximum(lengths, 2) ** -2.0, np.uint64(1) << voter))
    return tallies


def _close(codes: Codes) -> list[NDArray[np.bool_]]:
    """For each gap within the window, whether each code is close to the one so far after it."""
    gaps = range(1, _WINDOW + 1)
    return [np.bitwise_count(codes[gap:] ^ codes[:-gap]) <= _CLOSE for gap in gaps]


def _add(*tallies: _Tally) -> _Tally:
    keys, votes, voters = (np.concatenate(column) for column in zip(*tallies, strict=True))
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return _Tally(
        keys[order[starts]],
        np.add.reduceat(votes[order], starts),
        np.bitwise_or.reduceat(voters[order], starts),
    )


def _best(tally: _Tally, eligible: NDArray[np.bool_], most: int) -> _Tally:
    """The eligible pairs that are among the best of either of their pages."""
    merit = tally.votes * np.bitwise_count(tally.voters)
    ranked = np.flatnonzero(eligible)[np.argsort(-merit[eligible], kind="stable")]
    ends = _pairs(tally.keys[ranked]).ravel()
    ends = np.sort(ends << 32 | np.arange(len(ends)))
    leading = np.ones(len(ends), bool)
    leading[most:] = ends[most:] >> 32 != ends[:-most] >> 32
    kept = np.zeros(len(eligible), bool)
    kept[ranked[(ends[leading] & 0xFFFFFFFF) // 2]] = True
    return _Tally(tally.keys[kept], tally.votes[kept], tally.voters[kept])


def _pairs(keys: Indices) -> Indices:
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1)


def _connect(count: int, pairs: Indices) -> Indices:
    """Each page's group, named by its lowest page, once the pairs are joined."""
    groups = np.arange(count)
    while ((ends := groups[pairs])[:, 0] != ends[:, 1]).any():
        np.minimum.at(groups, ends.max(axis=1), ends.min(axis=1))
        while (groups != (parents := groups[groups])).any():
            groups = parents
    return groups
