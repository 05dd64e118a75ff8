"""Exact edit distance between ordered forests (Zhang and Shasha, 1989), in NumPy.

It is computed as the best saving over deleting one forest and inserting the other: pairing two
nodes saves 2, less the cost of renaming. An unpaired node then adds nothing, so a whole row of the
dynamic programme is one running maximum. Tables are shallow and their rows have few shapes, so
there are about as many such steps as cells, and nothing has to be compiled before the first call.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

# Each bounds a product of the two sides, so a looping reply against a real table is still scored.
MAX_NODE_PAIRS = 7_000**2
MAX_DESCENDANT_PAIRS = 20_000**2
MAX_CHARACTER_PAIRS = 300_000**2
_BATCH = 64


class Forest(NamedTuple):
    """Nodes in postorder. Renaming costs 1 between labels, else the NED of the contents."""

    labels: list[Hashable]
    contents: list[Sequence[str]]
    sizes: list[int]  # of the subtree, so 1 for a leaf


def forest_distance(a: Forest, b: Forest) -> float:
    """Inserting or deleting a node costs 1. Raises ValueError past the limits."""
    if a == b:
        return 0.0
    if len(a.sizes) > len(b.sizes):
        a, b = b, a
    if not a.sizes:
        return float(len(b.sizes))
    _check_limits(a, b)
    if a.labels == b.labels and a.sizes == b.sizes:
        renames = sum(map(Levenshtein.normalized_distance, a.contents, b.contents))
        if renames <= 2:  # any other pairing deletes a node and inserts one
            return renames

    savings = _rename_savings(a, b)
    widths = np.array([0, *b.sizes])
    _add_descendants(savings, a.sizes, widths)
    best = _sweep(savings, a.sizes, np.arange(len(widths)) - widths, np.zeros(len(widths)))
    return len(a.sizes) + len(b.sizes) - float(best[-1])


def _check_limits(a: Forest, b: Forest) -> None:
    for what, first, second, limit in (
        ("rows and cells", len(a.sizes), len(b.sizes), MAX_NODE_PAIRS),
        ("nested elements", sum(a.sizes), sum(b.sizes), MAX_DESCENDANT_PAIRS),
        ("characters", sum(map(len, a.contents)), sum(map(len, b.contents)), MAX_CHARACTER_PAIRS),
    ):
        if first * second > limit:
            raise ValueError(
                f"the tables are too large to compare: {first:,} by {second:,} {what}, "
                f"and the product may be at most {limit:,}"
            )


def _rename_savings(a: Forest, b: Forest) -> NDArray[np.float64]:
    """A row for each node of `a`, and a column for each of `b` after one that stands for none."""
    savings: NDArray[np.float64] = cdist(
        a.contents, ["", *b.contents], scorer=Levenshtein.normalized_similarity, dtype=np.float64
    )
    labels = [*a.labels, None, *b.labels]
    codes = np.fromiter(map(dict(zip(labels, count())).get, labels), np.intp, len(labels))
    savings *= codes[: len(a.labels), None] == codes[len(a.labels) :]
    savings += 1
    savings[:, 0] = 0
    return savings


def _add_descendants(
    savings: NDArray[np.float64], sizes: list[int], widths: NDArray[np.intp]
) -> None:
    """Adds to each pair of inner nodes the best saving between the forests under them.

    The forests under all inner columns are laid side by side, each after a column for no node.
    Each starts from a floor above all that came before, so the running maximum starts afresh.
    """
    (parents,) = (widths > 1).nonzero()
    if not len(parents):
        return
    lengths = widths[parents]
    ends = lengths.cumsum()
    starts, places = ends - lengths, np.arange(ends[-1])
    columns = places + (parents - ends).repeat(lengths)
    columns[starts] = 0
    before, floors = places - widths[columns], 2.0 * starts
    floor = floors.repeat(lengths)

    by_shape = defaultdict(list)
    for node, size in enumerate(sizes):
        if size > 1:
            by_shape[tuple(sizes[node + 1 - size : node])].append(node)
    for shape in sorted(by_shape, key=len):  # a subtree comes before any that holds it
        for first in range(0, len(by_shape[shape]), _BATCH):
            batch = np.array(by_shape[shape][first : first + _BATCH])
            steps = np.arange(-len(shape), 0)[:, None] + batch
            rows = (savings.take(nodes, 0).take(columns, 1) for nodes in steps)
            best = _sweep(rows, shape, before, floor[None].repeat(len(batch), 0))
            savings[batch[:, None], parents] += best.take(ends - 1, 1) - floors


def _sweep(
    rows: Iterable[NDArray[np.float64]],
    sizes: Sequence[int],
    before: NDArray[np.intp],
    best: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Raises `best` by the best saving between a forest and the nodes up to each column.

    A row holds the savings of the forest's next node, or of a batch of forests of one shape.
    `before` is the column to the left of each column's subtree.
    """
    subtree_starts = {step + 1 - size for step, size in enumerate(sizes) if size > 1}
    kept = {}
    larger, running = np.fmax, np.fmax.accumulate
    for step, (row, size) in enumerate(zip(rows, sizes, strict=True)):
        if step in subtree_starts:
            kept[step] = best
        paired = (kept[step + 1 - size] if size > 1 else best).take(before, -1) + row
        best = running(larger(paired, best), -1)
    return best
