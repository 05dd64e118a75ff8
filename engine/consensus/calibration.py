"""Precision against yield for each threshold of the vote, on pages whose targets are known."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.consensus.convention import conform
from pagemill.engine.consensus.measures import letters, similarity
from pagemill.engine.consensus.rules import Vote
from pagemill.engine.consensus.testimony import hear
from pagemill.engine.consensus.vote import vote
from pagemill.engine.document import FURNITURE, PICTURES, Block, Verdict
from pagemill.engine.metrics.intervals import wilson_interval

# For each threshold: what it decides on, and the values to try, the strictest first.
SWEEPS = {
    "max_distance": ("page", (0.0, 0.01, 0.02, 0.05, 0.1, 0.2)),
    "min_consensus": ("text", (1.0, 0.995, 0.99, 0.98, 0.95, 0.9)),
    "min_ocr_consensus": ("text", (1.0, 0.99, 0.98, 0.95, 0.9, 0.8)),
    "min_teds": ("table", (1.0, 0.99, 0.98, 0.95, 0.9, 0.8)),
    "min_cdm": ("formula", (1.0, 0.99, 0.98, 0.95, 0.9, 0.8)),
}
_UNJUDGED = FURNITURE | PICTURES  # most truth leaves them out
_Z = 1.645  # one-sided, 95%


@dataclass
class Point:
    value: float
    accepted: int = 0  # pages or blocks
    right: int = 0
    kept: int = 0  # characters in them
    true: int = 0  # characters of that kind in the truth

    @property
    def precision(self) -> float | None:
        return self.right / self.accepted if self.accepted else None

    @property
    def least_precision(self) -> float:
        """Wilson's lower bound, so that a few lucky blocks prove nothing."""
        return wilson_interval(self.right, self.accepted, _Z)[0]

    @property
    def share(self) -> float:
        return min(1.0, self.kept / max(self.true, 1))


def sweep(
    pages: Iterable[tuple[Sequence[Block], Sequence[Ballot]]], rules: Vote, tolerance: float
) -> dict[str, list[Point]]:
    """Each page is its truth and its ballots. One threshold moves at a time."""
    curves = {
        name: [
            Point(value) for value in sorted({*values, getattr(rules, name)}, reverse=values[0] > 0)
        ]
        for name, (_, values) in SWEEPS.items()
    }
    for blocks, ballots in pages:
        truth = tuple(block for block in conform(blocks) if block.kind not in _UNJUDGED)
        subjects = {"page", *(_subject(block) for each in ballots for block in each.blocks)}
        accepted = cache(partial(_accepted, truth=truth))  # most values give the same verdict
        for name, points in curves.items():
            if name == "min_ocr_consensus" and not any(
                b.text_only and not b.witness for b in ballots
            ):
                continue
            subject = SWEEPS[name][0]
            true = sum(len(letters([b])) for b in truth if subject in ("page", _subject(b)))
            for point in points:
                point.true += true
                if subject not in subjects:
                    continue
                verdict = vote("", ballots, rules.model_copy(update={name: point.value}))
                for size, score in accepted(verdict, subject):
                    point.accepted += 1
                    point.right += score >= 1 - tolerance
                    point.kept += size
    return {name: points for name, points in curves.items() if points[0].true}


def propose(points: Sequence[Point], precision: float) -> Point | None:
    """The greatest yield that is proved precise enough. Of equals, the strictest."""
    proved = [point for point in points if point.least_precision >= precision]
    return max(proved, key=lambda point: point.kept, default=None)


def _subject(block: Block) -> str:
    return block.kind if block.kind in ("table", "formula") else "text"


def _accepted(verdict: Verdict, subject: str, truth: tuple[Block, ...]) -> list[tuple[int, float]]:
    """The size of each accepted page or block, and its similarity to the truth."""
    judged = zip(verdict.blocks, verdict.accepted, strict=True)
    kept = [(block, good) for block, good in judged if block.kind not in _UNJUDGED]
    heard = hear(Ballot("truth", False, truth), [block for block, _ in kept], min_iou=0)
    scores = [
        (len(letters([block])), similarity([block], true))
        for (block, good), true in zip(kept, heard.within, strict=True)
        if good and subject in ("page", _subject(block))
    ]
    if subject != "page":
        return scores
    if verdict.route != "accept":
        return []
    size = sum(size for size, _ in scores)
    whole = size + len(letters(heard.outside))
    return [(size, sum(size * score for size, score in scores) / max(whole, 1))]
