"""v1.6's `quick_match`: pairs truths with predictions, joining either side where needed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from pagemill.engine.metrics.ned import ned
from pagemill.engine.scoring.omnidocbench.distances import assign, ned_matrix, occurs_in
from pagemill.engine.scoring.omnidocbench.items import FORMULA, IGNORED, Found, Sample, Wanted
from pagemill.engine.scoring.omnidocbench.latex import stack
from pagemill.engine.scoring.omnidocbench.runs import SETTLED, join_runs

Groups = dict[range, list[int]]
"""The truths given to each run of predictions."""


def quick_match(truths: Sequence[Wanted], preds: Sequence[Found]) -> list[Sample]:
    """No key may be empty. Every scored truth is in one sample; spare predictions are in none."""
    if not truths or not preds:
        return [Sample(truth) for truth in truths]
    if len(truths) == len(preds) == 1:
        return [Sample(truths[0], preds[0], (0,), ned(truths[0].key, preds[0].key))]

    ignored = [truth for truth in truths if truth.category in IGNORED]
    close = ned_matrix([truth.key for truth in ignored], [pred.key for pred in preds]) < SETTLED
    kept = np.flatnonzero(~close.any(axis=0)).tolist()
    scored = [truth for truth in truths if truth.category not in IGNORED]
    samples = [
        replace(sample, members=tuple(kept[n] for n in sample.members))
        for sample in _match(scored, [preds[n] for n in kept])
    ]
    for truth, row in zip(ignored, close, strict=True):
        samples += [Sample(truth, preds[n], (n,)) for n in np.flatnonzero(row)[-1:].tolist()]
    return samples


def _match(truths: Sequence[Wanted], preds: Sequence[Found]) -> list[Sample]:
    truth_keys, pred_keys = [truth.key for truth in truths], [pred.key for pred in preds]
    runs = join_runs(truth_keys, pred_keys)
    costs = ned_matrix(truth_keys, [" ".join(pred_keys[run.start : run.stop]) for run in runs])
    groups = {runs[j]: [i] for i, j in assign(costs).items() if costs[i, j] <= 0.7}
    _attach_contained(groups, truths, pred_keys)
    samples = [
        _sample([truths[i] for i in sorted(members)], preds, run)
        for run, members in groups.items()
        if members
    ]

    # Left in the order of a set, as in v1.6: unrelated strings often tie, and order breaks ties.
    missed = list(set(range(len(truths))) - {i for members in groups.values() for i in members})
    spare = list(set(range(len(preds))) - {j for run in groups for j in run})
    forced = assign(ned_matrix([truth_keys[i] for i in missed], [pred_keys[j] for j in spare]))
    samples += [Sample(truths[missed[i]], preds[spare[j]], (spare[j],)) for i, j in forced.items()]
    return samples + [Sample(truths[i]) for n, i in enumerate(missed) if n not in forced]


def _attach_contained(groups: Groups, truths: Sequence[Wanted], preds: Sequence[str]) -> None:
    """Gives each unpaired text to the first prediction that holds it.

    A later prediction that holds it too gets an empty group, which keeps it from other truths.
    """
    paired = {i for members in groups.values() for i in members}
    loose = [(i, t.key) for i, t in enumerate(truths) if i not in paired and t.category != FORMULA]

    @cache
    def held_by(pred: str) -> list[int]:
        return [
            i
            for i, key in loose
            if len(key) <= len(pred) and occurs_in(key, pred, (2 * len(key) - 1) // 5)  # under 0.4
        ]

    for j, pred in enumerate(preds):
        if held := held_by(pred):
            groups.setdefault(range(j, j + 1), []).extend(i for i in held if i not in paired)
            paired.update(held)


def _sample(truths: Sequence[Wanted], preds: Sequence[Found], run: range) -> Sample:
    parts = preds[run.start : run.stop]
    category = Counter(truth.category for truth in truths).most_common(1)[0][0]
    truth = Wanted(
        category,
        _join([truth.content for truth in truths], as_rows=category == FORMULA),
        "".join(truth.key for truth in truths),
        tuple(order for truth in truths for order in truth.orders),
    )
    pred = replace(
        parts[0],
        content=_join([part.content for part in parts], as_rows=parts[0].delimited),
        key="".join(part.key for part in parts),
    )
    return Sample(truth, pred, tuple(run), ned(truth.key, " ".join(part.key for part in parts)))


def _join(contents: Sequence[str], *, as_rows: bool) -> str:
    return stack(contents) if as_rows and len(contents) > 1 else "".join(contents)
