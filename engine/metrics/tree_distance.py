"""Exact edit distance between ordered forests (Zhang and Shasha, 1989), in NumPy.

It is computed as the best saving over deleting one forest and inserting the other: pairing two
nodes saves 2, less the cost of renaming. An unpaired node then adds nothing, so a whole row of the
dynamic programme is one running maximum. Tables are shallow and their rows have few shapes, so
there are about as many such steps as cells, and nothing has to be compiled before the first call.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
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


class _Columns(NamedTuple):
    """Forests side by side, each after one column that stands for none of its nodes."""

    nodes: NDArray[np.intp]
    before: NDArray[np.intp]  # the column left of the node's subtree
    floor: NDArray[np.float64]  # rises between forests, so a running maximum starts afresh in each


def forest_distance(a: Forest, b: Forest) -> float:
    """Inserting or deleting a node costs 1. Raises ValueError past the limits."""
    if a == b:
        return 0.0
    if len(a.sizes) > len(b.sizes):
        a, b = b, a
    if not a.sizes:
        return float(len(b.sizes))
    _check_limits(a, b)
    savings = _rename_savings(a, b)
    _add_descendants(savings, a.sizes, b.sizes)
    whole = _lay_out(b.sizes, [range(len(b.sizes))])
    best = _sweep(savings, range(len(a.sizes)), a.sizes, whole)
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
    """With a last column of zeros, for the columns that stand for no node."""
    codes = {label: code for code, label in enumerate({*a.labels, *b.labels})}
    savings: NDArray[np.float64] = cdist(
        a.contents, [*b.contents, ""], scorer=Levenshtein.normalized_similarity, dtype=np.float64
    )
    labels = np.array([*map(codes.get, a.labels + b.labels), -1])
    savings *= labels[: len(a.labels), None] == labels[len(a.labels) :]
    savings += 1
    savings[:, -1] = 0
    return savings


def _add_descendants(savings: NDArray[np.float64], a: list[int], b: list[int]) -> None:
    """Adds to each pair of inner nodes the best saving between the forests under them."""
    parents = [node for node, size in enumerate(b) if size > 1]
    if not parents:
        return
    columns = _lay_out(b, [range(node + 1 - b[node], node) for node in parents])
    ends = np.add.accumulate([b[node] for node in parents]) - 1
    floors, targets = columns.floor[ends], np.array(parents)

    by_shape = defaultdict(list)
    for node, size in enumerate(a):
        if size > 1:
            by_shape[tuple(a[node + 1 - size : node])].append(node)
    for shape in sorted(by_shape, key=len):  # a subtree comes before any that holds it
        for start in range(0, len(by_shape[shape]), _BATCH):
            batch = np.array(by_shape[shape][start : start + _BATCH])
            best = _sweep(savings, np.arange(-len(shape), 0)[:, None] + batch, shape, columns)
            savings[batch[:, None], targets] += best.take(ends, -1) - floors


def _lay_out(sizes: list[int], forests: list[range]) -> _Columns:
    nodes: list[int] = []
    floor: list[int] = []
    for forest in forests:
        floor += [2 * len(nodes)] * (len(forest) + 1)
        nodes += (-1, *forest)
    indices = np.array(nodes)
    before = np.arange(len(nodes)) - np.array([*sizes, 0])[indices]
    return _Columns(indices, before, np.array(floor, dtype=np.float64))


def _sweep(
    savings: NDArray[np.float64],
    steps: range | NDArray[np.intp],
    sizes: Sequence[int],
    columns: _Columns,
) -> NDArray[np.float64]:
    """The best saving, above the floor, between a forest and the nodes up to each column.

    A step is the forest's next node, or the next nodes of a batch of forests of one shape.
    """
    nodes, before, best = columns
    subtree_starts = {step + 1 - size for step, size in enumerate(sizes) if size > 1}
    kept = {}
    for step, (node, size) in enumerate(zip(steps, sizes, strict=True)):
        if step in subtree_starts:
            kept[step] = best
        paired = savings[node].take(nodes, -1)
        paired += (kept[step + 1 - size] if size > 1 else best).take(before, -1)
        best = np.maximum.accumulate(np.maximum(paired, best, out=paired), -1)
    return best
