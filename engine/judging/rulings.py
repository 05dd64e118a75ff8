"""What the self-judge is asked about a voted page, and what its judgements do to the verdict."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.consensus.vote import lacks_text
from pagemill.engine.document import FURNITURE, PICTURES, Block, Pairing, Ref, Verdict
from pagemill.engine.judging.answers import Judgement, corrected
from pagemill.engine.judging.differences import findings, is_wrong
from pagemill.engine.judging.labels import Label
from pagemill.engine.judging.pairs import Claim, is_judged, readings, testimonies
from pagemill.engine.review.regions import place_of

CORRECTION = "the self-judge"  # as the reader of its own corrections
_DOUBTS = "wrong", "unsure"


class Heard(NamedTuple):
    pairing: Pairing
    judgement: Judgement
    ref: Ref | None = None  # of the pairing


def claims_of(verdict: Verdict, ballots: Sequence[Ballot]) -> list[Claim]:
    """Every block, the rival readings of the disputed ones, and the layout if it could stand."""
    blocks, whole = verdict.blocks, verdict.route == "accept"
    heard = [] if whole or not blocks else testimonies(ballots, blocks)
    claims = []
    for place, (block, accepted) in enumerate(zip(blocks, verdict.accepted, strict=True)):
        if is_judged(block):
            claims.append(Claim(place, (block,)))
            rivals = [] if accepted else readings(heard, place, block)
            claims += [each for each in rivals if each.blocks != (block,)]
    # Text that an expert read and the label lacks is for people, whatever the boxes look like.
    lacks = not whole and lacks_text(heard)
    if blocks and all(block.outline for block in blocks) and not lacks:
        claims.append(Claim(None, blocks))
    return claims


def undecidable(claims: Sequence[Claim], shown: Sequence[Claim]) -> set[int | None]:
    """The places with a reading that no picture shows: it cannot be drawn, or looks like another.

    It may be the right one, so its rivals must not win for want of it.
    """
    return {
        claim.place
        for claim in claims
        if claim not in shown
        and all(
            is_wrong(findings(Label(each.blocks), Label(claim.blocks)))
            for each in shown
            if each.place == claim.place
        )
    }


def corrections(heard: Sequence[Heard]) -> Iterator[Claim]:
    """One for each block of which every reading is wrong, to be drawn and judged in its turn."""
    for place, own in _by_place(heard).items():
        if place is not None and all(each.judgement.decision == "wrong" for each in own):
            mended = (corrected(each.pairing.blocks[0], each.judgement) for each in own)
            if block := next(filter(None, mended), None):
                yield Claim(place, (block,), CORRECTION)


def revise(verdict: Verdict, heard: Sequence[Heard], promotes: Collection[str]) -> Verdict:
    """Any judge may doubt a label. Only for the subjects in `promotes` may it accept one."""
    blocks, accepted, places = list(verdict.blocks), list(verdict.accepted), _by_place(heard)
    doubted = set()
    for place, own in places.items():
        if place is None or (accepted[place] and not _is_doubted(own)):
            continue
        if pick := _pick(own, promotes):
            blocks[place], accepted[place] = pick, True
        elif accepted[place]:
            accepted[place] = False
            doubted.add(blocks[place].kind)
    layout, route, reason = places.get(None, []), verdict.route, verdict.reason
    same_kinds = [b.kind for b in blocks] == [b.kind for b in verdict.blocks]
    if route == "accept":
        if doubts := sorted(doubted) + ["layout"] * (_is_doubted(layout) or not same_kinds):
            route, reason = "review", f"the self-judge doubts {', '.join(doubts)}"
    elif same_kinds and _pick(layout, promotes) and _is_whole(blocks, accepted):
        route, reason = "accept", ""
    return replace(
        verdict, route=route, reason=reason, blocks=tuple(blocks), accepted=tuple(accepted)
    )


def notes(verdict: Verdict, heard: Sequence[Heard]) -> Iterator[str]:
    """For people: all that it said of the blocks which the revised verdict leaves in doubt."""
    for place, own in _by_place(heard).items():
        if _is_doubted(own) if place is None else not verdict.accepted[place]:
            for pairing, judgement, _ in own:
                what = "layout" if place is None else f"[{place_of(place)}]"
                whose = f" as read by {pairing.reader}" * bool(pairing.reader)
                yield f"{what}{whose}: {judgement}"


def _by_place(heard: Sequence[Heard]) -> dict[int | None, list[Heard]]:
    places = defaultdict(list)
    for each in heard:
        places[each.pairing.place].append(each)
    return places


def _is_doubted(own: Sequence[Heard]) -> bool:
    return any(not pairing.reader and said.decision in _DOUBTS for pairing, said, _ in own)


def _pick(own: Sequence[Heard], promotes: Collection[str]) -> Block | None:
    """The one reading that passes. If another might, the judge cannot tell them apart."""
    match [each for each in own if each.judgement.decision != "wrong"]:
        case [(pairing, said, _)] if said.decision == "correct" and pairing.subject in promotes:
            return pairing.blocks[0]
    return None


def _is_whole(blocks: Sequence[Block], accepted: Sequence[bool]) -> bool:
    """A picture that is not accepted is one in which an expert read a paragraph or a table."""
    return all(accepted) and any(block.kind not in FURNITURE | PICTURES for block in blocks)
