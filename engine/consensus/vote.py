"""Decides a page: pairwise NED picks the route (WeVisDoc 3.2) and MCV the label (NaviDC 3.1)."""

from collections.abc import Sequence
from dataclasses import replace

from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.consensus.confirm import Ruling, decide
from pagemill.engine.consensus.measures import letters
from pagemill.engine.consensus.pairs import page_distances
from pagemill.engine.consensus.rules import Vote
from pagemill.engine.consensus.testimony import Testimony, extent, hear
from pagemill.engine.consensus.witness import Layer
from pagemill.engine.document import FURNITURE, PICTURES, Block, Page, Route, Verdict
from pagemill.engine.geometry import bounds, by_rows
from pagemill.engine.metrics.text import plain_text

_SPECKS = 3  # stray characters that one text-only reader alone may see in dust


def vote(page_id: str, ballots: Sequence[Ballot], rules: Vote) -> Verdict:
    """`ballots` holds one for every expert, in order of rank, also for those that cannot vote."""
    layer = next((Layer(each.blocks) for each in ballots if each.witness and not each.fault), None)
    voters = [ballot for ballot in ballots if not ballot.witness]
    pairs = page_distances(voters)
    agreeing = sum(pair.distance < rules.max_distance or not pair.distance for pair in pairs)
    route: Route = "withhold" if not agreeing else "accept" if agreeing == len(pairs) else "review"
    faults = ", ".join(f"{ballot.expert}: {ballot.fault}" for ballot in voters if ballot.fault)

    def remoteness(ballot: Ballot) -> float:
        """The least is NaviDC's greatest mean similarity (eq. 1-2). The first of equals wins."""
        return sum(pair.distance for pair in pairs if ballot.expert in (pair.first, pair.second))

    # A text-only reader cannot tell prose from a table, so none of its text is ever a label.
    candidates = [ballot for ballot in voters if not ballot.fault and not ballot.text_only]
    if not candidates:
        route = "review" if route == "accept" else route
        return Verdict(page_id, route, faults or "no expert reads structure", None, (), (), pairs)
    chosen = min(candidates, key=remoteness)
    frame = [chosen.blocks[n] for part in _printed_order(chosen.blocks) for n in part]
    if faults:
        refused = (False,) * len(frame)
        return Verdict(page_id, route, faults, chosen.expert, tuple(frame), refused, pairs)

    others = [hear(ballot, frame, rules.min_iou) for ballot in voters if ballot is not chosen]
    rulings = [decide(n, block, others, layer, rules) for n, block in enumerate(frame)]
    missed, others_left = _decide_missed(chosen, others, layer, rules)
    if route != "accept":
        reason = f"{agreeing} of {len(pairs)} pairs agree"
    elif reason := _gap(frame, rulings, missed, others_left) or _disorder(frame, rulings, others):
        route = "review"
    openings = {letters(ballot.blocks[:1]) for ballot in voters}
    headers = [ruling for ruling in missed if _opens(ruling.blocks[0], openings)]
    rulings = headers + rulings + [ruling for ruling in missed if ruling not in headers]
    judged = [(b, each.accepted) for each in rulings if not _is_stray(each) for b in each.blocks]
    order = [n for part in _printed_order([block for block, _ in judged]) for n in part]
    blocks = tuple(replace(judged[n][0], id=f"b{place}") for place, n in enumerate(order))
    accepted = tuple(judged[n][1] for n in order)
    return Verdict(page_id, route, reason, chosen.expert, blocks, accepted, pairs)


def labelled(page: Page, verdict: Verdict) -> Page:
    """The page with its accepted blocks. Those of a disputed page serve only as crops."""
    judged = list(zip(verdict.blocks, verdict.accepted, strict=True))
    blocks = tuple(block for block, accepted in judged if accepted)
    return replace(page, origin="consensus", blocks=blocks, complete=verdict.route == "accept")


def _decide_missed(
    chosen: Ballot, others: Sequence[Testimony], layer: Layer | None, rules: Vote
) -> tuple[list[Ruling], Sequence[Testimony]]:
    """A second vote, on what the chosen expert did not read. Also gives what is left after it."""
    parsers = [other for other in others if other.outside and not other.ballot.text_only]
    if not parsers:
        return [], others
    finder = max(parsers, key=lambda other: len(letters(other.outside)))
    rest = [replace(other.ballot, blocks=other.outside) for other in others if other is not finder]
    heard = [
        hear(each, finder.outside, rules.min_iou) for each in (*rest, replace(chosen, blocks=()))
    ]
    return [decide(n, b, heard, layer, rules) for n, b in enumerate(finder.outside)], heard


def _opens(block: Block, openings: set[str]) -> bool:
    unplaced_number = block.kind == "page_number" and not block.outline
    return block.kind == "header" or (unplaced_number and letters([block]) in openings)


def _has_place(block: Block, frame: Sequence[Block]) -> bool:
    """Whether its place in the order is known although the chosen expert left it out."""
    if block.kind != "footnote" or not block.outline:
        return block.kind in FURNITURE
    body = extent([each for each in frame if each.kind not in FURNITURE])
    return body is not None and bounds(block.outline).top >= body.bottom


def _is_stray(ruling: Ruling) -> bool:
    """A page number that the other experts' dialects leave out, and nothing confirms."""
    return ruling.readers == 1 and not ruling.accepted and ruling.blocks[0].kind == "page_number"


def _gap(
    frame: Sequence[Block],
    rulings: Sequence[Ruling],
    missed: Sequence[Ruling],
    others: Sequence[Testimony],
) -> str:
    """What a page-level score can hide. Empty if the label is whole."""
    if not all(_has_place(ruling.blocks[0], frame) for ruling in missed):
        return "text missing from the label"
    judged = [ruling for ruling in (*rulings, *missed) if not _is_stray(ruling)]
    if kinds := sorted({ruling.blocks[0].kind for ruling in judged if not ruling.accepted}):
        return f"unconfirmed {', '.join(kinds)}"
    if all(ruling.blocks[0].kind in FURNITURE | PICTURES for ruling in judged):
        return "no body text"
    if any(ruling.readers <= len(others) and not ruling.optional for ruling in judged):
        return "a block that not every expert read"
    return "text missing from the label" if lacks_text(others) else ""


def lacks_text(heard: Sequence[Testimony]) -> bool:
    """Whether these experts read text that is in none of the label's blocks."""
    left = [sum(map(str.isalnum, "".join(map(plain_text, each.outside)))) for each in heard]
    allowed = [_SPECKS if each.ballot.text_only else 0 for each in heard]
    return all(left) or any(size > most for size, most in zip(left, allowed, strict=True))


def _disorder(
    frame: Sequence[Block], rulings: Sequence[Ruling], others: Sequence[Testimony]
) -> str:
    placed = all(block.outline for block in frame)
    body = {
        n
        for n in _printed_order(frame)[1]
        if frame[n].kind not in PICTURES and (placed or not rulings[n].optional)
    }
    orders = [[index for index in other.order if index in body] for other in others]
    alike = 1 + sum(order == sorted(order) for order in orders)
    return "" if 2 * alike > len(others) + 1 else "reading order"


def _printed_order(blocks: Sequence[Block]) -> tuple[list[int], list[int], list[int]]:
    """The furniture above the body, all that is level with the body, and the furniture below."""
    boxes = [bounds(block.outline or [(0, 0)]) for block in blocks]
    placed = [n for n, block in enumerate(blocks) if block.outline]
    body = [boxes[n] for n in placed if blocks[n].kind not in FURNITURE]
    middles = {n: (boxes[n].top + boxes[n].bottom) / 2 for n in placed}
    if body:  # the items of a list may have no outlines, which must not keep a footer first
        top, bottom = min(box.top for box in body), max(box.bottom for box in body)
        above = [n for n in placed if middles[n] < top]
        below = [n for n in placed if middles[n] > bottom]
    else:
        above = [n for n in placed if blocks[n].kind == "header"]
        below = [n for n in placed if blocks[n].kind == "footer"]
    level = sorted(set(range(len(blocks))) - {*above, *below})
    return by_rows(above, boxes), level, by_rows(below, boxes)
