"""How often people find an accepted page to be wrong."""

from collections.abc import Iterable
from dataclasses import dataclass

from pagemill.engine.document import Decision
from pagemill.engine.metrics.intervals import wilson_interval

_Z = 1.96


@dataclass(frozen=True)
class Audit:
    pages: int
    wrong: int
    unsettled: int  # not among `pages`
    error_rate: float | None
    interval: tuple[float, float] | None  # Wilson's, at 95%


def audit(decisions: Iterable[Decision]) -> Audit:
    drawn = [each for each in decisions if each.audit]
    settled = [each for each in drawn if each.ruling != "unsettled"]
    count, wrong = len(settled), sum(e.corrected or e.ruling == "unusable" for e in settled)
    if not count:
        return Audit(0, 0, len(drawn), None, None)
    interval = wilson_interval(wrong, count, _Z)
    return Audit(count, wrong, len(drawn) - count, wrong / count, interval)
