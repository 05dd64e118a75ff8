"""Page programs: what a page says and how it looks, drawn from a seed and nothing else."""

from dataclasses import dataclass, replace
from random import Random
from typing import Literal

from pagemill.engine.document import Block
from pagemill.engine.synth.fit import block_height, column_height, column_width
from pagemill.engine.synth.grammar import expand, phrase
from pagemill.engine.synth.styles import Style, draw_style
from pagemill.engine.synth.tables import draw_cells

_Passage = Literal["paragraph", "section", "list", "table", "formula"]
_WEIGHTS: dict[_Passage, int] = {"paragraph": 4, "section": 2, "list": 2, "table": 3, "formula": 3}
_MARKERS = (("", "", "", ""), ("1. ", "2. ", "3. ", "4. "), ("(a) ", "(b) ", "(c) ", "(d) "))
_MISSES = 12  # passages that fail to fit before a column counts as full
_FILL = 0.97  # of a column, since heights are estimates


@dataclass(frozen=True, slots=True)
class Program:
    """Blocks in reading order, without outlines. A title that opens the body is the headline."""

    blocks: tuple[Block, ...]
    style: Style


def page_program(seed: int) -> Program:
    rng = Random(seed)
    style = draw_style(rng)
    blocks = _body(rng, style)
    if rng.random() < 0.5:
        blocks.insert(0, Block("", "header", phrase(rng, "<header>")))
    if rng.random() < 0.7:
        blocks.append(Block("", "page_number", expand(rng, "<page_number>")))
    return Program(tuple(replace(block, id=f"b{i}") for i, block in enumerate(blocks)), style)


def _body(rng: Random, style: Style) -> list[Block]:
    headline = Block("", "title", phrase(rng, "<headline>")) if rng.random() < 0.75 else None
    blocks = [headline] if headline else []
    mathematical = rng.random() < 0.6
    numbered = rng.random() < 0.6
    numbers = {passage: rng.randint(1, 9) for passage in _WEIGHTS}
    previous: _Passage = "section"
    for _ in range(style.columns):
        room = _FILL * column_height(style, headline)
        misses = 0
        while misses < _MISSES:
            [passage] = rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
            if passage == previous != "paragraph" or (passage == "formula" and not mathematical):
                continue
            number = numbers[passage] if numbered else None
            drawn = _passage(rng, style, passage, number, mathematical)
            height = sum(block_height(block, style) for block in drawn)
            if height > room:
                misses += 1
                continue
            blocks += drawn
            room -= height
            numbers[passage] += 1
            previous = passage
    return blocks


def _passage(
    rng: Random, style: Style, passage: _Passage, number: int | None, mathematical: bool
) -> list[Block]:
    """Blocks that belong together, such as a table and its caption."""
    match passage:
        case "paragraph":
            return [_paragraph(rng, style, mathematical)]
        case "section":
            title = (f"{number} " if number else "") + phrase(rng, "<heading>")
            return [Block("", "title", title), _paragraph(rng, style, mathematical)]
        case "list":
            markers = rng.choice(_MARKERS)[: rng.randint(2, 4)]
            items = [Block("", "list", marker + phrase(rng, "<item>")) for marker in markers]
            return [Block("", "text", phrase(rng, "<list_lead_in>")), *items]
        case "table":
            caption = (f"Table {number}. " if number else "") + phrase(rng, "<caption>")
            rows = rng.randint(2, 8 if style.height > 1000 else 4)
            columns = rng.randint(2, max(2, int(column_width(style) / 7)))
            cells = draw_cells(rng, rows, columns)
            return [Block("", "caption", caption), Block("", "table", cells=cells)]
        case "formula":
            latex = expand(rng, "<display>") + (rf" \tag{{{number}}}" if number else "")
            return [Block("", "text", phrase(rng, "<lead_in>")), Block("", "formula", latex)]


def _paragraph(rng: Random, style: Style, mathematical: bool) -> Block:
    sentences = (
        phrase(rng, "<maths_sentence>" if mathematical and rng.random() < 0.25 else "<sentence>")
        for _ in range(rng.randint(1, 6 if style.height > 1000 else 3))
    )
    return Block("", "text", " ".join(sentences))
