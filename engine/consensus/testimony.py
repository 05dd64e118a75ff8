"""Sorts one expert's blocks by which of the chosen reading's blocks each is a reading of.

A text-only reader has words but no blocks, so it is aligned by position. That also proves the
outline, and exposes a line dropped from the end of a paragraph, which a best-match search forgives.
Other parsers are aligned by content, since they split and merge paragraphs at will.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

from rapidfuzz.distance import Levenshtein

from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.consensus.measures import STRUCTURED, letters
from pagemill.engine.document import FURNITURE, PICTURES, Block
from pagemill.engine.geometry import Box, bounds, share_inside
from pagemill.engine.metrics.align import Match, align
from pagemill.engine.metrics.text import plain_text

Blocks = tuple[Block, ...]


@dataclass(frozen=True)
class Testimony:
    ballot: Ballot
    within: tuple[Blocks, ...]  # one entry for each chosen block
    outside: Blocks
    order: tuple[int, ...]  # the chosen blocks, as this expert comes to them
    cut: frozenset[int] = frozenset()  # where `within` is only a part of one of its blocks
    misplaced: frozenset[int] = frozenset()  # where it saw those words elsewhere on the page

    @cached_property
    def boxes(self) -> list[tuple[int, Box]]:
        """Where it saw text, each with the chosen block that has it, or -1."""
        return [
            (index, bounds(piece.outline))
            for index, pieces in enumerate((self.outside, *self.within), -1)
            for piece in pieces
            if piece.outline and plain_text(piece)
        ]


def hear(ballot: Ballot, chosen: Sequence[Block], min_iou: float) -> Testimony:
    if not ballot.text_only:
        return _by_content(ballot, chosen, min_iou)
    if all(block.outline for block in chosen):
        return _by_position(ballot, chosen)
    page = Block("", "text", " ".join(map(plain_text, ballot.blocks)))
    return _by_content(replace(ballot, blocks=(page,) if page.text else ()), chosen, min_iou)


def extent(blocks: Sequence[Block]) -> Box | None:
    """The box round them all, if each has a position."""
    if blocks and all(block.outline for block in blocks):
        return bounds(point for block in blocks for point in block.outline)
    return None


def lies_in(block: Block, box: Box | None) -> bool:
    return bool(box and block.outline and share_inside(bounds(block.outline), box) > 0.5)


def _by_content(ballot: Ballot, chosen: Sequence[Block], min_iou: float) -> Testimony:
    written = [n for n, block in enumerate(chosen) if block.kind not in PICTURES]
    pictures = {n: extent([block]) for n, block in enumerate(chosen) if block.kind in PICTURES}
    read = [block for block in ballot.blocks if block.kind not in PICTURES]
    within: list[Blocks] = [() for _ in chosen]
    outside, places, cut, misplaced = [], [], set(), set()
    for match in _matches([chosen[n] for n in written], read):
        indices, theirs = [written[n] for n in match.first], [read[n] for n in match.second]
        if not indices:
            for piece in theirs:
                picture = next((n for n, box in pictures.items() if lies_in(piece, box)), None)
                if picture is None:
                    outside.append(piece)
                else:
                    within[picture] += (piece,)
        elif theirs:
            ours = [chosen[n] for n in indices]
            for n, pieces in zip(indices, _cut_like(ours, theirs), strict=True):
                within[n] = pieces
                places.append((match.second[0], n))
            if len(ours) > 1:
                cut.update(indices)
            if _iou(extent(ours), extent(theirs)) < min_iou:
                misplaced.update(indices)
    order = tuple(n for _, n in sorted(places))
    return Testimony(
        ballot, tuple(within), tuple(outside), order, frozenset(cut), frozenset(misplaced)
    )


def _matches(ours: Sequence[Block], theirs: Sequence[Block]) -> Iterator[Match]:
    """By content, but by position where content cannot tell, as when header and footer match."""
    texts = [[letters([b]) if b.outline else "" for b in side] for side in (ours, theirs)]
    repeated = {text for side in texts for text, n in Counter(side).items() if text and n > 1}
    twins: dict[int, int] = {}  # ours, by theirs
    for text in repeated:
        mine, others = (
            {n: extent([side[n]]) for n, each in enumerate(said) if each == text}
            for side, said in zip((ours, theirs), texts, strict=True)
        )
        for i, box in mine.items():
            if (j := next((j for j in others if _iou(box, others[j]) > 0.3), None)) is not None:
                twins[j] = i
                del others[j]
    yield from (Match((i,), (j,)) for j, i in twins.items())
    first = sorted(set(range(len(ours))) - set(twins.values()))
    second = [n for n in range(len(theirs)) if n not in twins]
    for match in align([ours[n] for n in first], [theirs[n] for n in second]):
        a, b = tuple(first[n] for n in match.first), tuple(second[n] for n in match.second)
        sides = [ours[n] for n in a], [theirs[n] for n in b]
        is_furniture = all(block.kind in FURNITURE for side in sides for block in side)
        apart = is_furniture and not _iou(extent(sides[0]), extent(sides[1]))
        yield from (Match(a, ()), Match((), b)) if apart else (Match(a, b),)


def _iou(a: Box | None, b: Box | None) -> float:
    """An expert that gives no position contradicts none."""
    if a is None or b is None:
        return 1.0
    shared = share_inside(a, b) * a.area
    return shared and shared / (a.area + b.area - shared)


def _cut_like(ours: Sequence[Block], theirs: Sequence[Block]) -> list[Blocks]:
    """Their reading of each of our blocks, where they have merged several into one."""
    if len(ours) == 1:
        return [tuple(theirs)]
    kinds = [[b.kind if b.kind in STRUCTURED else "" for b in side] for side in (ours, theirs)]
    if any(kinds[1]):
        same_shape = kinds[0] == kinds[1]
        return [(block,) for block in theirs] if same_shape else [tuple(theirs)] * len(ours)
    texts, whole = [plain_text(block) for block in ours], " ".join(map(plain_text, theirs))
    edits = Levenshtein.editops(" ".join(texts), whole)
    growth = {"insert": 1, "delete": -1, "replace": 0}
    cuts = [
        end + sum(growth[edit.tag] for edit in edits if edit.src_pos < end)
        for end in accumulate(len(text) + 1 for text in texts[:-1])
    ]
    return [
        (Block(block.id, "text", whole[a:b].strip(), outline=block.outline),)
        for block, (a, b) in zip(ours, pairwise([0, *cuts, len(whole)]), strict=True)
    ]


def _by_position(ballot: Ballot, chosen: Sequence[Block]) -> Testimony:
    boxes = [bounds(block.outline) for block in chosen]
    within: list[list[Block]] = [[] for _ in chosen]
    outside, order = [], []
    for piece in ballot.blocks:
        box = bounds(piece.outline)
        shares = [share_inside(box, each) for each in boxes]
        if (best := max(shares)) > 0.5:
            within[shares.index(best)].append(piece)
            order.append(shares.index(best))
        else:
            outside.append(piece)
    return Testimony(ballot, tuple(map(tuple, within)), tuple(outside), tuple(dict.fromkeys(order)))
