"""How alike two readings of one block are, each kind in its own measure (NaviDC 3.1)."""

import re
from collections.abc import Sequence
from functools import lru_cache

from pagemill.engine.document import Block, Kind
from pagemill.engine.formats.markdown import BULLET
from pagemill.engine.metrics.ned import ned
from pagemill.engine.metrics.spellings import comparable_texts
from pagemill.engine.metrics.teds import grid_teds
from pagemill.engine.metrics.text import CJK, comparable, plain_text

STRUCTURED: frozenset[Kind] = frozenset({"table", "formula", "code"})
_WORD = re.compile(rf"[^\W\d_{CJK}]+|\d+|\S")
_ARRANGEMENT = re.compile(r"\\(?:begin|end)\{[a-zA-Z*]+\}(?:\{[lcr|]+\})?|\\[a-zA-Z]+")
_STYLES = [
    re.compile(rf"\\(?:{n})(?![a-z])") for n in ("mathbf|boldsymbol|bm|bf", "mathbb", "mathcal")
]
NOTE_MARK = re.compile(r"^\$\^\{(\d{1,3}\.?)\}\$ ")
_NEARLY = 0.99


def words(blocks: Sequence[Block]) -> tuple[str, ...]:
    """What the blocks say, in one spelling: words, numbers and signs."""
    return _words(" ".join(map(_as_text, blocks)))


def _as_text(block: Block) -> str:
    if block.kind == "formula":
        return f"${block.text}$"
    return NOTE_MARK.sub(r"\1 ", BULLET.sub("", plain_text(block)))


@lru_cache(maxsize=2048)
def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(comparable_texts([comparable(text)])[0]))


def letters(blocks: Sequence[Block]) -> str:
    return "".join(words(blocks))


def similarity(ours: Sequence[Block], theirs: Sequence[Block], least: float = 0) -> float:
    """From 0 to 1. A table, formula or listing is like nothing but one other of its kind.

    A formula that cannot reach `least` scores 0, which saves rendering it.
    """
    if not any(block.kind in STRUCTURED for block in (*ours, *theirs)):
        return 1 - ned(letters(ours), letters(theirs))
    if len(ours) != 1 or len(theirs) != 1 or ours[0].kind != theirs[0].kind:
        return 0.0
    a, b = ours[0], theirs[0]
    if a.kind == "code":
        return 1 - ned(a.text, b.text)
    if a.kind == "formula":
        return _formula_similarity(a.text, b.text, least)
    try:
        return 1.0 if a.cells == b.cells else grid_teds(a.cells, b.cells)
    except ValueError:  # too large to compare, so not confirmed
        return 0.0


def _formula_similarity(a: str, b: str, least: float) -> float:
    spelt = [text.replace(" ", "") for text in comparable_texts([f"${a}$", f"${b}$"])]
    same_styles = all(bool(style.search(a)) == bool(style.search(b)) for style in _STYLES)
    if same_styles and spelt[0] == spelt[1]:
        return 1.0
    # CDM overlooks bold, and lets a glyph stray so far that 12 matches 21 and x^2 matches x_2.
    first, second = (re.findall(r"[\w^]", _ARRANGEMENT.sub("", text)) for text in spelt)
    if (most := 1.0 if same_styles and first == second else _NEARLY) < least:
        return 0.0
    from pagemill.engine.metrics.cdm import cdm  # starts a browser, which most pages never need

    return min(cdm(a, b), most)
