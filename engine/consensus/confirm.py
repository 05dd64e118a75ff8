"""Decides one block: MCV picks among the experts' readings of it, and the others must confirm."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

from rapidfuzz.distance import Levenshtein

from pagemill.engine.consensus.measures import (
    NOTE_MARK,
    STRUCTURED,
    letters,
    similarity,
    styled,
    words,
)
from pagemill.engine.consensus.rules import Vote
from pagemill.engine.consensus.testimony import Blocks, Testimony, extent
from pagemill.engine.consensus.witness import Layer, contradicts
from pagemill.engine.document import FURNITURE, PICTURES, Block, Kind
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.geometry import Box, bounds, share_inside
from pagemill.engine.metrics.ned import ned
from pagemill.engine.metrics.text import plain_text

# Some experts leave these out by design, so their silence is no dissent.
OPTIONAL: frozenset[Kind] = FURNITURE | {"footnote"}
# A "picture" with more text than axis labels and a legend may be a misread paragraph or table.
_PICTURE_CHARACTERS, _PICTURE_LINE, _PICTURE_FILL = 200, 40, 0.2
_NUMBER = re.compile(r"[-−–+(<>]? ?\d[\d.,]*%?")
_SIGN = re.compile(r"(?<![^\s(=])[-−–±<>≤≥](?=\d)")
_PHRASE = 16  # characters. Two experts drop a phrase more often than one invents it.


@dataclass(frozen=True)
class Ruling:
    blocks: Blocks  # several, where most experts split the chosen block alike
    accepted: bool
    readers: int  # how many experts read it
    optional: bool


def decide(
    index: int, block: Block, others: Sequence[Testimony], layer: Layer | None, rules: Vote
) -> Ruling:
    heard = [other for other in others if other.within[index]]
    if block.kind in PICTURES:
        is_picture = not any(_is_writing(other.within[index], block) for other in heard)
        return Ruling((block,), is_picture, len(others) + 1, optional=False)
    parsers = [other for other in heard if not other.ballot.text_only]
    parsed = [(block,), *(other.within[index] for other in parsers)]
    whole = [(block,), *(other.within[index] for other in parsers if index not in other.cut)]
    lines = [other.within[index] for other in heard if other.ballot.text_only]
    optional = any(piece.kind in OPTIONAL for pieces in parsed for piece in pieces)
    label = _most_central(whole, parsed)
    rivals = [*parsed]
    rivals.remove(label)

    all_parsers = 1 + sum(not other.ballot.text_only for other in others)
    if any(piece.kind in STRUCTURED for pieces in parsed for piece in pieces):
        accepted = len(parsed) == all_parsers and _confirms_structure(label, rivals, rules)
    elif not _is_close(label, rivals, rules.min_consensus) or any(
        _reads_more(label, each) for each in rivals
    ):
        accepted = False
    elif any(INLINE_MATHS.search(piece.text) for piece in label):
        rivals = [each for each in rivals if _fonts(each) == _fonts(label)]
        accepted = _has_majority(label, rivals, len(parsed) if optional else all_parsers, None)
    else:
        accepted = (
            _is_close(label, lines, rules.min_ocr_consensus)
            and not any(map(_is_tabular, lines))
            and _has_majority(label, rivals + lines, 1 + len(heard if optional else others), layer)
        )

    if accepted and len(label) == 1:
        label = (_fit_outline(label[0], whole, lines),)
    if accepted and (
        any(index in other.misplaced for other in heard) or _shows_more(index, label, others)
    ):
        accepted = False
    return Ruling(label, accepted, 1 + len(heard), optional)


def _most_central(candidates: Sequence[Blocks], readings: Sequence[Blocks]) -> Blocks:
    """NaviDC eq. 2. Of readings that say the same, the one written as most experts write it."""
    if all(pieces == candidates[0] for pieces in candidates):
        return candidates[0]
    shapes = Counter(tuple(letters([piece]) for piece in pieces) for pieces in readings)
    kinds = Counter(pieces[0].kind for pieces in readings if pieces[0].outline)
    written = [write_markdown(pieces) for pieces in readings]

    def centrality(pieces: Blocks) -> tuple[float, bool, float, bool, int]:
        own = write_markdown(pieces)
        return (
            round(sum(similarity(pieces, other, least=1) for other in readings), 9),
            bool(NOTE_MARK.match(pieces[0].text)),  # those that leave it level cannot see it raised
            round(-sum(ned(own, other) for other in written), 9),
            bool(pieces[0].outline),  # an expert that gives positions also names kinds
            kinds[pieces[0].kind],
        )

    eligible = [
        pieces
        for pieces in candidates
        if len(pieces) == 1 or shapes[tuple(letters([piece]) for piece in pieces)] > 1
    ]
    return max(eligible, key=centrality)


def _confirms_structure(label: Blocks, rivals: Sequence[Blocks], rules: Vote) -> bool:
    if not rivals or not plain_text(label[0]).strip():
        return False
    least = {"table": rules.min_teds, "formula": rules.min_cdm}.get(label[0].kind, 1.0)
    scores = [similarity(label, rival, least) for rival in rivals]
    if not all(scores) or fmean(scores) < least:  # eq. 1
        return False
    # Most give exactly this, and nobody reads another number: one digit barely moves a TEDS.
    numbers = {tuple(_NUMBER.findall(plain_text(each[0]))) for each in (label, *rivals)}
    return min(scores) == 1 or (
        2 * (scores.count(1) + 1) > len(scores) + 1
        and len(numbers) == 1
        and not any(_reads_more(label, rival) for rival in rivals)
    )


def _fonts(pieces: Blocks) -> list[str]:
    return styled(" ".join(piece.text for piece in pieces))


def _reads_more(label: Blocks, rival: Blocks) -> bool:
    """Whether it has all of the label's letters and more. Parsers drop μ or a minus alike."""
    ours, theirs = ("".join(filter(str.isalnum, letters(each))) for each in (label, rival))
    if ours == theirs:
        signs = [len(_SIGN.findall(" ".join(map(plain_text, each)))) for each in (label, rival)]
        return signs[1] > signs[0] and len(letters(rival)) > len(letters(label))
    return 0 < len(theirs) - len(ours) == Levenshtein.distance(ours, theirs)


def _is_close(label: Blocks, rivals: Sequence[Blocks], least: float) -> bool:
    """NaviDC eq. 1. One slip is always tolerated, or no heading would survive a weak reader."""
    text, texts = letters(label), [letters(rival) for rival in rivals]
    if not text or any(len(each) - len(text) > _PHRASE for each in texts):
        return False
    slips = max((Levenshtein.distance(text, each) for each in texts), default=0)
    return slips <= 1 or 1 - fmean(ned(text, each) for each in texts) >= least


def _has_majority(
    label: Blocks, rivals: Sequence[Blocks], voters: int, layer: Layer | None
) -> bool:
    """Whether most of all the voters side with the label on every word.

    Closeness alone would pass a wrong digit in a long paragraph that both other experts got right.
    """
    own = words(label)
    readings: list[Sequence[str]] = [words(rival) for rival in rivals]
    if layer and (printed := layer.reading(own)):
        if contradicts(own, printed):
            return False
        readings, voters = [*readings, printed], voters + 1
    dissent = Counter(place for each in readings for place in _disputed(own, each))
    support = 1 + len(readings) - max(dissent.values(), default=0)
    return support > max(1, voters / 2)


def _disputed(own: Sequence[str], theirs: Sequence[str]) -> set[int | str]:
    """By words: among equal digits, two readers' edits of characters can fall in other places."""
    if own == theirs:
        return set()
    places: set[int | str] = {
        place
        for edit in Levenshtein.editops(own, theirs)
        # An insertion lies between two words, and disputes both.
        for place in range(edit.src_pos - (edit.tag == "insert"), edit.src_pos + 1)
    }
    # The same holds among equal words, so their counts are compared too.
    counts, their_counts = Counter(own), Counter(theirs)
    return places.union(counts - their_counts, their_counts - counts)


def _fit_outline(block: Block, parsed: Sequence[Blocks], lines: Sequence[Blocks]) -> Block:
    """The box that most parsers give, grown over the words that confirm it so that none is cut."""
    if not block.outline:  # then another expert's, unless that one saw it in several places
        lent = (each[0].outline for each in (*parsed, *lines) if len(each) == 1)
        block = replace(block, outline=next(filter(None, lent), ()))
    if len(block.outline) != 4:  # a polygon follows its text more closely than any box
        return block
    own = bounds(block.outline)
    boxes = [box for each in parsed if (box := extent(each))] or [own]
    # The median of each edge, or the outer of the middle two. One loose box would add a line.
    left, top, right, bottom = (sorted(edge) for edge in zip(*boxes, strict=True))
    # A formula takes the outermost, since some parsers' boxes leave out its number.
    n = 0 if block.kind == "formula" else (len(boxes) - 1) // 2
    agreed = Box(left[n], top[n], right[~n], bottom[~n]).outline
    box = bounds([*agreed, *(point for each in lines for word in each for point in word.outline)])
    return block if box == own else replace(block, outline=box.outline)


def _shows_more(index: int, label: Blocks, others: Sequence[Testimony]) -> bool:
    """Whether a crop of the label would show words that its target lacks."""
    crops = [box for block in label if (box := extent([block]))]
    return any(
        box.top < crop.bottom and crop.top < box.bottom and share_inside(box, crop) > 0.5
        for crop in crops
        for other in others
        for owner, box in other.boxes
        if owner != index
    )


def _is_writing(pieces: Blocks, picture: Block) -> bool:
    lengths = [len(plain_text(piece)) for piece in pieces]
    filled = sum(bounds(piece.outline).area for piece in pieces) / bounds(picture.outline).area
    return (
        sum(lengths) > _PICTURE_CHARACTERS or max(lengths) > _PICTURE_LINE or filled > _PICTURE_FILL
    )


def _is_tabular(pieces: Blocks) -> bool:
    """Whether the same words may really be cells: a line of them has a gap that no prose has."""
    for a, b in pairwise(bounds(piece.outline) for piece in pieces if piece.outline):
        same_line = min(a.bottom, b.bottom) > max(a.top, b.top)
        if same_line and b.left - a.right > 4 * max(a.height, b.height):
            return True
    return False
