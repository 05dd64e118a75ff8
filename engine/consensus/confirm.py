"""Checks one block of the chosen reading against what the other experts read in the same place.

A text-only reader has words but no blocks, so it is aligned by position. That also proves the
outline, and exposes a line dropped from the end of a paragraph, which a best-match search forgives.
Other parsers are aligned by content, since they split and merge paragraphs at will.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, combinations, pairwise

from rapidfuzz.distance import Levenshtein

from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.document import PICTURES, Block
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.geometry import bounds, share_inside
from pagemill.engine.metrics.align import align
from pagemill.engine.metrics.text import CJK, comparable, plain_text

# A "picture" with more text than axis labels and a legend may be a misread paragraph or table.
_PICTURE_CHARACTERS, _PICTURE_LINE, _PICTURE_FILL = 200, 40, 0.2
_WORD = re.compile(rf"[{CJK}]|[^\s{CJK}]+")
_STRUCTURED = ("table", "formula", "code")


@dataclass(frozen=True)
class Testimony:
    """Another expert's blocks, sorted by which of the chosen blocks each lies in."""

    ballot: Ballot
    within: tuple[tuple[Block, ...], ...]  # one entry for each chosen block
    outside: tuple[Block, ...]
    order: tuple[int, ...]  # the chosen blocks, as this expert comes to them


def hear(ballot: Ballot, chosen: Sequence[Block]) -> Testimony:
    return _by_position(ballot, chosen) if ballot.text_only else _by_content(ballot, chosen)


def _by_content(ballot: Ballot, chosen: Sequence[Block]) -> Testimony:
    within: list[tuple[Block, ...]] = [() for _ in chosen]
    outside: list[Block] = []
    places = []
    for match in align(chosen, ballot.blocks):
        ours, theirs = [chosen[n] for n in match.first], [ballot.blocks[n] for n in match.second]
        if not ours or not theirs or not _same_place(ours, theirs):
            outside += theirs
            continue
        for n, pieces in zip(match.first, _cut_like(ours, theirs), strict=True):
            within[n] = pieces
            places.append((match.second[0], n))
    return Testimony(ballot, tuple(within), tuple(outside), tuple(n for _, n in sorted(places)))


def _same_place(ours: Sequence[Block], theirs: Sequence[Block]) -> bool:
    a, b = (bounds(point for block in side for point in block.outline) for side in (ours, theirs))
    return min(share_inside(a, b), share_inside(b, a)) > 0.5


def _cut_like(ours: Sequence[Block], theirs: Sequence[Block]) -> list[tuple[Block, ...]]:
    """Their reading of each of our blocks, where they have merged several into one."""
    if len(ours) == 1 or any(block.kind in _STRUCTURED for block in theirs):
        return [tuple(theirs)] * len(ours)
    texts, whole = [plain_text(block) for block in ours], " ".join(map(plain_text, theirs))
    edits = Levenshtein.editops(" ".join(texts), whole)
    growth = {"insert": 1, "delete": -1, "replace": 0}
    cuts = [
        end + sum(growth[edit.tag] for edit in edits if edit.src_pos < end)
        for end in accumulate(len(text) + 1 for text in texts[:-1])
    ]
    spans = pairwise([0, *cuts, len(whole)])
    return [(replace(block, text=whole[a:b]),) for block, (a, b) in zip(ours, spans, strict=True)]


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


def is_confirmed(
    index: int, block: Block, others: Sequence[Testimony], max_distance: float
) -> bool:
    if block.kind in PICTURES:
        return not any(_is_writing(other.within[index], block) for other in others)
    if not plain_text(block).strip() or _shows_other_text(index, block, others):
        return False
    if block.kind in _STRUCTURED or INLINE_MATHS.search(block.text):
        able = [other.within[index] for other in others if not other.ballot.text_only]
        return bool(able) and all([*map(_structure, each)] == [_structure(block)] for each in able)
    pieces = [other.within[index] for other in others]
    if any(_is_tabular(each) for each in pieces):
        return False
    texts = [comparable(" ".join(map(plain_text, each))) for each in pieces]
    return _is_majority_text(comparable(block.text), texts, max_distance)


def fit_outline(index: int, block: Block, others: Sequence[Testimony]) -> Block:
    """Grows a block's coarse box over the words that confirm it, so that a crop cuts none."""
    pieces = [block, *(piece for other in others for piece in other.within[index])]
    return replace(block, outline=bounds(p for piece in pieces for p in piece.outline).outline)


def _is_writing(pieces: Sequence[Block], picture: Block) -> bool:
    lengths = [len(plain_text(piece)) for piece in pieces]
    filled = sum(bounds(piece.outline).area for piece in pieces) / bounds(picture.outline).area
    longest = max(lengths, default=0)
    return sum(lengths) > _PICTURE_CHARACTERS or longest > _PICTURE_LINE or filled > _PICTURE_FILL


def _shows_other_text(index: int, block: Block, others: Sequence[Testimony]) -> bool:
    """Whether the block's crop would show words that its target lacks."""
    box = bounds(fit_outline(index, block, others).outline)
    return any(
        share_inside(bounds(piece.outline), box) > 0.5
        for other in others
        for pieces in (other.outside, *other.within[:index], *other.within[index + 1 :])
        for piece in pieces
        if plain_text(piece)
    )


def _structure(block: Block) -> object:
    if block.kind == "formula":
        return "formula", "".join(block.text.split())
    if block.kind == "code":
        return "code", block.text
    return comparable(block.text), [replace(c, text=comparable(c.text)) for c in block.cells]


def _is_tabular(pieces: Sequence[Block]) -> bool:
    """Whether the same words may really be cells: a line of them has a gap that no prose has."""
    if any(piece.kind in ("table", "formula") for piece in pieces):
        return True
    boxes = [bounds(piece.outline) for piece in pieces]
    for a, b in pairwise(boxes):
        same_line = min(a.bottom, b.bottom) > max(a.top, b.top)
        if same_line and b.left - a.right > 4 * max(a.height, b.height):
            return True
    return False


def _is_majority_text(label: str, texts: Sequence[str], max_distance: float) -> bool:
    """All experts are close, and most of them side with the label on every word.

    Closeness alone would pass a wrong digit in a long paragraph that both other experts got right.
    """
    if not label or not all(texts):
        return False
    for a, b in combinations([label, *texts], 2):
        # One slip is always tolerated, or no heading would survive a weak reader.
        if Levenshtein.distance(a, b) > max(1, max_distance * max(len(a), len(b))):
            return False
    # By words: among equal digits, two readers' edits of characters can fall in different places.
    words = _WORD.findall(label)
    dissent: Counter[int | str] = Counter()
    for text in texts:
        theirs = _WORD.findall(text)
        disputed: set[int | str] = {
            place
            for edit in Levenshtein.editops(words, theirs)
            # An insertion lies between two words, and disputes both.
            for place in range(edit.src_pos - (edit.tag == "insert"), edit.src_pos + 1)
        }
        # The same holds among equal words, so their counts are compared too.
        counts, their_counts = Counter(words), Counter(theirs)
        disputed.update(counts - their_counts, their_counts - counts)
        dissent.update(disputed)
    return 2 * max(dissent.values(), default=0) < len(texts) + 1
