"""Two corrections after `quick_match`: pairs of a text with a formula, and poor text pairs."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from pagemill.engine.metrics.ned import ned
from pagemill.engine.scoring.omnidocbench.items import FORMULA, Found, Sample
from pagemill.engine.scoring.omnidocbench.latex import peel
from pagemill.engine.scoring.omnidocbench.normalise import (
    formula_key,
    read_inline,
    rewrite_inline,
    text_key,
)

_MATHS = re.compile(r"\$[^$]+\$|\\\([^)]*\\\)|\\(?:frac|sum|int|sqrt|left|right)")
_REACH = 8


def compare_as_text(sample: Sample) -> Sample:
    """Where just one side is a formula, normalises both as text."""
    truth, pred = sample.truth, sample.pred
    if pred is None or (truth.category == FORMULA) == pred.delimited:
        return sample
    wanted = read_inline(peel(truth.content) if truth.category == FORMULA else truth.content)
    found = read_inline(peel(pred.content) if pred.delimited else pred.content)
    truth = replace(truth, content=wanted, key=text_key(wanted))
    pred = replace(pred, content=found, key=text_key(found))
    return Sample(truth, pred, sample.members, ned(truth.key, pred.key))


def search_nearby(samples: Sequence[Sample], preds: Sequence[Found]) -> list[Sample]:
    """Moves a poorly paired title or paragraph to a better run of unclaimed predictions.

    As in v1.6, `preds` still has its empty pieces and whole formulas, although the samples'
    indices were counted without the former and with the rows of the latter.
    """

    @cache
    def key(n: int) -> str:
        pred = preds[n]
        return pred.key if pred.kind == "text" else text_key(read_inline(peel(pred.content)))

    owned = [_owned(sample, preds) for sample in samples]
    claims = Counter(n for members in owned for n in members)
    offers = []
    for place, (sample, own) in enumerate(zip(samples, owned, strict=True)):
        if sample.cost > 0.45 and sample.truth.category in ("title", "text_block"):
            claimed = {n for n, count in claims.items() if count > (n in own)}
            if better := _best_nearby(sample, own, claimed, preds, key):
                offers.append((better.cost - sample.cost, place, better))

    repaired = list(samples)
    taken: set[int] = set()
    for _, place, better in sorted(offers):
        if taken.isdisjoint(better.members):
            repaired[place] = better
            taken.update(better.members)
    return repaired


def _owned(sample: Sample, preds: Sequence[Found]) -> list[int]:
    if sample.pred is None:
        return []
    start = sample.pred.start
    members = [n for n in sample.members if n < len(preds)]
    return members or [n for n, pred in enumerate(preds) if pred.start <= start <= pred.end]


def _best_nearby(
    sample: Sample,
    own: list[int],
    claimed: set[int],
    preds: Sequence[Found],
    key: Callable[[int], str],
) -> Sample | None:
    text = sample.truth.content
    maths = bool(_MATHS.search(text) or (re.search(r"[_^]", text) and re.search(r"[$\\]", text)))
    if not (maths or sample.truth.category == "title" or len(sample.truth.key) >= 80):
        return None
    target = text_key(rewrite_inline(text, lambda span: formula_key(span.inner)) if maths else text)
    near = range(len(preds))
    if own:
        near = near[max(0, own[0] - _REACH) : own[-1] + _REACH + 1]
    usable = {n for n in near if n not in claimed and (maths or preds[n].kind == "text")}
    ranked = (
        (ned(target, joined), len(run), abs(run[0] - own[0]) if own else 0, run, joined)
        for run, joined in _runs(usable, 8 if maths else 4, key, len(target))
    )
    if (best := min(ranked, default=None)) is None:
        return None
    cost, _, _, run, joined = best
    if cost >= sample.cost - 0.2 or cost > (0.45 if maths else 0.35):
        return None
    content = "".join(preds[n].content for n in run)
    pred = replace(preds[run[0]], kind="text", content=content, key=joined)
    return Sample(sample.truth, pred, run, cost)


def _runs(
    usable: set[int], longest: int, key: Callable[[int], str], size: int
) -> Iterator[tuple[tuple[int, ...], str]]:
    """Leaves out those over twice or under half of `size`, which cannot be close enough."""
    for start in usable:
        joined = ""
        for end in range(start, start + longest):
            if end not in usable or len(joined := joined + key(end)) > 2 * size:
                break
            if 2 * len(joined) > size:
                yield tuple(range(start, end + 1)), joined
