"""Matches two readings of a page block to block, whatever their order, splits and merges.

Scoring, voting and mining all align with this.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from pagemill.engine.document import Block, Kind
from pagemill.engine.metrics.text import printed

_SHARED_ENOUGH = 40  # shingles, about a line: more than two different blocks share by chance
_LEAST_RUN = 4
_MOST_CHARACTER_PAIRS = 10**10
_WORTH_MERGING = 16  # edits, about two words at a boundary that the readings put differently
_MOST_PAIRS = 4_000_000  # of leftover blocks, which only two loops exceed


class Match(NamedTuple):
    """Indices of the blocks that hold the same content. One side is empty if it has none."""

    first: tuple[int, ...]
    second: tuple[int, ...]


Numbers = NDArray[np.int64]
Groups = dict[int, list[int]]
"""Each matched block's group, one list shared by its members. The second side is numbered after
the first."""


def align(first: Sequence[Block], second: Sequence[Block]) -> list[Match]:
    """Every block is in exactly one match. Matches come in the order of the first reading."""
    blocks = [*first, *second]
    texts = tuple(printed([block]).casefold() for block in blocks)
    return list(_align(texts, tuple(block.kind for block in blocks), len(first)))


@lru_cache(maxsize=16)  # calibration votes on a page once for each value of each threshold
def _align(texts: tuple[str, ...], kinds: tuple[Kind, ...], split: int) -> list[Match]:
    groups: Groups = {}
    _join_by_shingles(groups, texts, split)
    # What is left is short, repeated or badly read. Near twins go first, so that no neighbour
    # absorbs one of them.
    everything = range(len(texts))
    _pair_off(groups, texts, split, everything, 0.3)
    _absorb(groups, texts, split)
    _join_in_order(groups, texts, split)
    _pair_off(groups, texts, split, everything, 0.7)
    _absorb(groups, texts, split)
    for kind in ("table", "formula"):
        _pair_off(groups, texts, split, [n for n in everything if kinds[n] == kind], 1.0)

    distinct = {min(group := groups.get(n, [n])): sorted(group) for n in everything}
    return [
        Match(tuple(n for n in group if n < split), tuple(n - split for n in group if n >= split))
        for _, group in sorted(distinct.items())
    ]


def _join(groups: Groups, a: int, b: int) -> None:
    small, large = sorted((groups.setdefault(a, [a]), groups.setdefault(b, [b])), key=len)
    if small is not large:
        large += small
        groups.update(dict.fromkeys(small, large))


def _join_by_shingles(groups: Groups, texts: Sequence[str], split: int) -> None:
    """A run of characters that each reading has exactly once ties the two blocks that hold it."""
    shingles, owners = _shingles(texts)
    sides = [_sole(shingles[own], owners[own]) for own in (owners < split, owners >= split)]
    (ours, our_owners), (theirs, their_owners) = sides
    sizes = Counter(our_owners.tolist()) + Counter(their_owners.tolist())
    _, here, there = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
    shared = Counter(zip(our_owners[here].tolist(), their_owners[there].tolist(), strict=True))
    for (a, b), count in shared.items():
        shorter = min(len(texts[a]), len(texts[b]))
        enough = max(3, 0.4 * min(sizes[a], sizes[b]), 0.15 * shorter)
        if count >= min(enough, _SHARED_ENOUGH):
            _join(groups, a, b)


def _shingles(texts: Sequence[str]) -> tuple[Numbers, Numbers]:
    """Each run of six characters in a text, as a number that no other run has, and that text."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4").astype(int)
    owners = np.arange(len(texts)).repeat([len(text) for text in texts])
    # Three characters fit in 63 bits, and the ranks of two such triples do too.
    triples = np.unique(codes[:-2] << 42 | codes[1:-1] << 21 | codes[2:], return_inverse=True)[1]
    within = owners[:-5] == owners[5:]
    return (triples[:-3] * len(triples) + triples[3:])[within], owners[:-5][within]


def _sole(shingles: Numbers, owners: Numbers) -> tuple[Numbers, Numbers]:
    order = shingles.argsort()
    starts = np.diff(shingles[order], prepend=-1, append=-1) != 0
    once = order[starts[:-1] & starts[1:]]
    return shingles[once], owners[once]


def _pair_off(
    groups: Groups, texts: Sequence[str], split: int, among: Sequence[int], limit: float
) -> None:
    """Pairs unmatched blocks within `limit` NED, the closest first, and of equals the earliest."""
    ours = [n for n in among if n < split and n not in groups]
    theirs = [n for n in among if n >= split and n not in groups]
    if not ours or not theirs:
        return
    theirs = theirs[: max(1, _MOST_PAIRS // len(ours))]
    distances = process.cdist(
        [texts[n] for n in ours], [texts[n] for n in theirs], scorer=Levenshtein.normalized_distance
    )
    rows, columns = np.nonzero(distances <= limit)
    for pair in np.argsort(distances[rows, columns], kind="stable").tolist():
        a, b = ours[rows[pair]], theirs[columns[pair]]
        if a not in groups and b not in groups:
            _join(groups, a, b)


def _join_in_order(groups: Groups, texts: Sequence[str], split: int) -> None:
    """Reads what is left of each side as one text, which finds short blocks inside merged ones."""
    ours, theirs = (
        [n for n in side if n not in groups for _ in texts[n]]
        for side in (range(split), range(split, len(texts)))
    )
    if len(ours) * len(theirs) > _MOST_CHARACTER_PAIRS:
        return
    a, b = ("".join(texts[n] for n in dict.fromkeys(side)) for side in (ours, theirs))
    shared: Counter[tuple[int, int]] = Counter()
    for run in Levenshtein.editops(a, b).as_matching_blocks():
        if run.size >= _LEAST_RUN:
            shared.update(
                zip(ours[run.a : run.a + run.size], theirs[run.b : run.b + run.size], strict=True)
            )
    for (i, j), count in shared.items():
        if count >= 0.6 * min(len(texts[i]), len(texts[j])):
            _join(groups, i, j)


def _absorb(groups: Groups, texts: Sequence[str], split: int) -> None:
    """Joins a block to its neighbour's match if much of what one has too many, the other lacks."""

    @cache
    def distance(members: tuple[int, ...]) -> int:
        ordered = sorted(members)
        ours = "".join(texts[n] for n in ordered if n < split)
        return Levenshtein.distance(ours, "".join(texts[n] for n in ordered if n >= split))

    for step in (1, -1):
        for n in range(len(texts))[::step]:
            before = n - step
            if before not in groups or (n < split) != (before < split):
                continue
            a, b = tuple(groups[before]), tuple(groups.get(n, [n]))
            if a == b or not distance(a) or not distance(b):
                continue
            # Text that finds its place is saved twice: as an insertion and as a deletion.
            saved = distance(a) + distance(b) - distance(a + b)
            if saved >= (1.6 * distance(b) if n not in groups else _WORTH_MERGING):
                _join(groups, before, n)
