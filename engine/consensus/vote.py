"""Decides a page: pairwise NED picks the route (WeVisDoc 3.2) and MCV the label (NaviDC 3.1)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from pagemill.engine.consensus.ballots import Ballot, comparable, plain_text
from pagemill.engine.consensus.confirm import Testimony, fit_outline, hear, is_confirmed
from pagemill.engine.document import FURNITURE, PICTURES, Block, Page, Pair, Route, Verdict
from pagemill.engine.geometry import bounds, share_inside
from pagemill.engine.metrics.ned import ned
from pagemill.engine.recipe import Vote

# Experts place furniture where they like, ignore pictures or not, and spell formulas differently.
_SET_ASIDE = FURNITURE | PICTURES | {"formula"}
_SPECKS = 3  # stray characters that one reader alone may see in dust


def vote(page_id: str, ballots: Sequence[Ballot], rules: Vote) -> Verdict:
    """`ballots` holds one for every expert, in order of rank, also for those that cannot vote."""
    pairs = _pairs(ballots)
    agreeing = sum(pair.distance < rules.max_distance for pair in pairs)
    route: Route = "accept" if agreeing == len(pairs) else "review" if agreeing else "withhold"
    faults = ", ".join(f"{ballot.expert}: {ballot.fault}" for ballot in ballots if ballot.fault)

    def consensus(ballot: Ballot) -> float:
        """NaviDC eq. 1: mean similarity to the others."""
        own = [pair for pair in pairs if ballot.expert in (pair.first, pair.second)]
        return sum(1 - pair.distance for pair in own) / len(own)

    # A text-only reader cannot tell prose from a table, so none of its text is ever a label.
    candidates = [ballot for ballot in ballots if not ballot.fault and not ballot.text_only]
    if not candidates:
        return Verdict(page_id, route, faults, None, (), (), pairs)
    chosen = max(candidates, key=consensus)  # eq. 2; the first of equals wins
    if faults:
        refused = (False,) * len(chosen.blocks)
        return Verdict(page_id, route, faults, chosen.expert, chosen.blocks, refused, pairs)

    others = [hear(ballot, chosen.blocks) for ballot in ballots if ballot is not chosen]
    accepted = tuple(
        is_confirmed(index, block, others, rules.max_distance)
        for index, block in enumerate(chosen.blocks)
    )
    if route != "accept":
        reason = f"{agreeing} of {len(pairs)} pairs agree"
    elif consensus(chosen) < rules.min_consensus:
        route, reason = "review", "weak consensus"
    elif reason := _doubt(chosen.blocks, accepted, others):
        route = "review"
    blocks = tuple(
        fit_outline(index, block, others) if accepted[index] else block
        for index, block in enumerate(chosen.blocks)
    )
    return Verdict(page_id, route, reason, chosen.expert, blocks, accepted, pairs)


def labelled(page: Page, verdict: Verdict) -> Page:
    """The page with its accepted blocks. Those of a disputed page serve only as crops."""
    judged = list(zip(verdict.blocks, verdict.accepted, strict=True))
    blocks = tuple(block for block, accepted in judged if accepted)
    return replace(page, origin="consensus", blocks=blocks, complete=verdict.route == "accept")


def _pairs(ballots: Sequence[Ballot]) -> tuple[Pair, ...]:
    aside = [
        bounds(block.outline)
        for ballot in ballots
        for block in ballot.blocks
        if block.kind in _SET_ASIDE
    ]

    def in_body(block: Block) -> bool:
        box = bounds(block.outline)
        return all(share_inside(box, each) <= 0.5 for each in aside)

    bodies = {
        ballot.expert: comparable(" ".join(map(plain_text, filter(in_body, ballot.blocks))))
        for ballot in ballots
    }
    # The number of experts stays fixed: one that cannot vote is as far as can be from all others.
    return tuple(
        Pair(
            a.expert,
            b.expert,
            1.0 if a.fault or b.fault else ned(bodies[a.expert], bodies[b.expert]),
        )
        for a, b in combinations(ballots, 2)
    )


def _doubt(blocks: Sequence[Block], accepted: Sequence[bool], others: Sequence[Testimony]) -> str:
    """What a page-level score can hide. Empty if the label is whole and in order."""
    if kinds := sorted({b.kind for b, good in zip(blocks, accepted, strict=True) if not good}):
        return f"unconfirmed {', '.join(kinds)}"
    body = [index for index, block in enumerate(blocks) if block.kind not in FURNITURE | PICTURES]
    if not body:
        return "no body text"
    missed = [
        sum(character.isalnum() for piece in other.outside for character in plain_text(piece))
        for other in others
    ]
    if all(missed) or max(missed) > _SPECKS:
        return "text missing from the label"
    same_order = sum([index for index in other.order if index in body] == body for other in others)
    return "" if 2 * (same_order + 1) > len(others) + 1 else "reading order"
