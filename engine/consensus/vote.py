"""Decides a page: pairwise NED picks the route (WeVisDoc 3.2) and MCV the label (NaviDC 3.1)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations

from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.consensus.confirm import Testimony, fit_outline, hear, is_confirmed
from pagemill.engine.consensus.rules import Vote
from pagemill.engine.document import FURNITURE, PICTURES, Block, Kind, Page, Pair, Route, Verdict
from pagemill.engine.geometry import bounds, by_rows, share_inside
from pagemill.engine.metrics.ned import ned
from pagemill.engine.metrics.text import comparable, plain_text

# Experts put furniture anywhere in the order, and some read the text in pictures.
_ASIDE = FURNITURE | PICTURES
_ASIDE_FOR_TEXT_ONLY: frozenset[Kind] = _ASIDE | {"table", "formula"}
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
    ordered, placed = _place_furniture(chosen.blocks)
    if faults:
        refused = (False,) * len(ordered)
        return Verdict(page_id, route, faults, chosen.expert, ordered, refused, pairs)

    others = [hear(ballot, ordered) for ballot in ballots if ballot is not chosen]
    accepted = tuple(
        is_confirmed(index, block, others, rules.max_distance)
        for index, block in enumerate(ordered)
    )
    if route != "accept":
        reason = f"{agreeing} of {len(pairs)} pairs agree"
    elif consensus(chosen) < rules.min_consensus:
        route, reason = "review", "weak consensus"
    elif reason := _doubt(ordered, accepted, others, placed):
        route = "review"
    blocks = tuple(
        fit_outline(index, block, others) if accepted[index] else block
        for index, block in enumerate(ordered)
    )
    return Verdict(page_id, route, reason, chosen.expert, blocks, accepted, pairs)


def labelled(page: Page, verdict: Verdict) -> Page:
    """The page with its accepted blocks. Those of a disputed page serve only as crops."""
    judged = list(zip(verdict.blocks, verdict.accepted, strict=True))
    blocks = tuple(block for block, accepted in judged if accepted)
    return replace(page, origin="consensus", blocks=blocks, complete=verdict.route == "accept")


def _pairs(ballots: Sequence[Ballot]) -> tuple[Pair, ...]:
    @cache
    def body(index: int, kinds_aside: frozenset[Kind]) -> str:
        """One ballot's text, less all that lies where any expert saw one of these kinds."""
        blocks = (block for ballot in ballots for block in ballot.blocks)
        aside = [bounds(block.outline) for block in blocks if block.kind in kinds_aside]
        kept = [
            plain_text(block)
            for block in ballots[index].blocks
            if all(share_inside(bounds(block.outline), box) <= 0.5 for box in aside)
        ]
        return comparable(" ".join(kept))

    pairs = []
    for (i, a), (j, b) in combinations(enumerate(ballots), 2):
        aside = _ASIDE_FOR_TEXT_ONLY if a.text_only or b.text_only else _ASIDE
        # The number of experts stays fixed: one that cannot vote is far from all others.
        distance = 1.0 if a.fault or b.fault else ned(body(i, aside), body(j, aside))
        pairs.append(Pair(a.expert, b.expert, distance))
    return tuple(pairs)


def _place_furniture(blocks: Sequence[Block]) -> tuple[tuple[Block, ...], set[Block]]:
    """Puts furniture above the body first and below it last, and says which blocks those are."""
    boxes = [bounds(block.outline) for block in blocks]
    body = [box for block, box in zip(blocks, boxes, strict=True) if block.kind not in FURNITURE]
    top, bottom = min((b.top for b in body), default=0), max((b.bottom for b in body), default=0)
    middles = {n: (box.top + box.bottom) / 2 for n, box in enumerate(boxes)}
    above = by_rows([n for n, y in middles.items() if y < top], boxes)
    below = by_rows([n for n, y in middles.items() if y > bottom], boxes)
    between = [n for n, y in middles.items() if top <= y <= bottom]
    return tuple(blocks[n] for n in above + between + below), {blocks[n] for n in above + below}


def _doubt(
    blocks: Sequence[Block],
    accepted: Sequence[bool],
    others: Sequence[Testimony],
    placed: set[Block],
) -> str:
    """What a page-level score can hide. Empty if the label is whole and in order."""
    if kinds := sorted({b.kind for b, good in zip(blocks, accepted, strict=True) if not good}):
        return f"unconfirmed {', '.join(kinds)}"
    if all(block.kind in _ASIDE for block in blocks):
        return "no body text"
    missed = [
        sum(character.isalnum() for piece in other.outside for character in plain_text(piece))
        for other in others
    ]
    if all(missed) or max(missed) > _SPECKS:
        return "text missing from the label"
    body = [
        n for n, block in enumerate(blocks) if block.kind not in PICTURES and block not in placed
    ]
    same_order = sum([index for index in other.order if index in body] == body for other in others)
    return "" if 2 * (same_order + 1) > len(others) + 1 else "reading order"
