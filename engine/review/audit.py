"""How often people find an accepted page to be wrong."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from pagemill.engine.document import Decision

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
    middle = (wrong + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(wrong * (count - wrong) / count + _Z**2 / 4) / (count + _Z**2)
    interval = max(0.0, middle - reach), min(1.0, middle + reach)
    return Audit(count, wrong, len(drawn) - count, wrong / count, interval)
