"""A stronger model's say on a page where no two experts agree (WeVisDoc 3.2).

It reads the image and nothing else. A model that is shown the rival readings picks one even when
all are wrong, and NaviDC 3.3 finds that an untuned one misses most errors.
"""

from collections.abc import Sequence

from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.consensus.rules import Vote
from pagemill.engine.consensus.vote import vote
from pagemill.engine.document import Verdict


def settle(page_id: str, judge: Ballot, experts: Sequence[Ballot], rules: Vote) -> Verdict | None:
    """The first verdict in which the judge and one expert agree on the whole page."""
    placed = any(block.outline for block in judge.blocks)
    for expert in experts:
        if not (judge.fault or expert.fault or expert.witness):
            # Two ballots always tie and the first wins, so the one that can be cropped goes first.
            verdict = vote(page_id, [judge, expert] if placed else [expert, judge], rules)
            if verdict.route == "accept":
                return verdict
    return None
