"""How well a judge answers pairs whose right answer is known."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, computed_field

from pagemill.engine.document import Opinion
from pagemill.engine.judging.answers import read_answer
from pagemill.engine.judging.differences import is_wrong
from pagemill.engine.judging.pairs import Pair
from pagemill.engine.metrics.intervals import wilson_interval

_Z = 1.645  # one-sided, 95%
_AIM = 0.9


class Marks(BaseModel):
    """`precision` and `recall` are of its doubts, as a finder of errors."""

    pairs: int
    wrong: int
    doubted: int  # called wrong, or unsure
    caught: int  # of those, the wrong
    passed: int  # called correct
    rightly_passed: int
    # The rest heed only the odds of its first token, and so hold for one that abstains.
    said_no: int
    rightly_said_no: int
    auc: float | None
    recall_at_90: float | None  # at the best threshold for these very pairs, which flatters it

    @computed_field  # type: ignore[prop-decorator]
    @property
    def precision(self) -> float | None:
        return self.caught / self.doubted if self.doubted else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def recall(self) -> float | None:
        return self.caught / self.wrong if self.wrong else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def least_pass_precision(self) -> float:
        """Wilson's lower bound, so that a few lucky blocks prove nothing."""
        return wilson_interval(self.rightly_passed, self.passed, _Z)[0]

    def __str__(self) -> str:
        return (
            f"{self.wrong} of {self.pairs} wrong; doubts {self.doubted}, {self.caught} rightly; "
            f"passes {self.passed}, {self.rightly_passed} rightly; "
            f"AUC {'–' if self.auc is None else f'{self.auc:.2f}'}"
        )


class Answered(NamedTuple):
    pair: Pair
    opinion: Opinion


def mark(answered: Sequence[Answered], min_confidence: float) -> Marks:
    wrong = np.array([is_wrong(pair.truth) for pair, _ in answered], bool)
    said = np.array([read_answer(o, p.subject, min_confidence).decision for p, o in answered])
    doubted, passed = np.isin(said, ["wrong", "unsure"]), said == "correct"
    odds = [(each.no + 1e-9) / (each.yes + 1e-9) for _, each in answered]
    auc, recall = rank(wrong.tolist(), odds)
    return Marks(
        pairs=len(answered),
        wrong=int(wrong.sum()),
        doubted=int(doubted.sum()),
        caught=int((doubted & wrong).sum()),
        passed=int(passed.sum()),
        rightly_passed=int((passed & ~wrong).sum()),
        said_no=int(np.greater(odds, 1).sum()),
        rightly_said_no=int((np.greater(odds, 1) & wrong).sum()),
        auc=auc,
        recall_at_90=recall,
    )


def rank(wrong: Sequence[bool], scores: Sequence[float]) -> tuple[float | None, float | None]:
    """The AUC of scores that should be high for errors, and their best recall at 90% precision."""
    bad, good = (np.sort(np.compress(np.equal(wrong, side), scores)) for side in (True, False))
    if not len(bad) or not len(good):
        return None, None
    below, up_to = np.searchsorted(good, bad, "left"), np.searchsorted(good, bad, "right")
    caught = len(bad) - np.searchsorted(bad, bad)
    precise = caught >= _AIM * (caught + len(good) - below)
    auc = (below + up_to).mean() / 2 / len(good)
    return float(auc), float(caught[precise].max(initial=0) / len(bad))


def mark_subjects(answered: Iterable[Answered], min_confidence: float) -> dict[str, Marks]:
    groups = defaultdict(list)
    for each in answered:
        groups[each.pair.subject].append(each)
    return {subject: mark(groups[subject], min_confidence) for subject in sorted(groups)}
