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
_ENVIRONMENT = re.compile(r"(?:\\\\)?\\(?:begin|end)\{[a-zA-Z*]+\}(?:\{[lcr|]+\})?")
_COMMAND = re.compile(r"(\\\\)|\\[a-zA-Z]+")
_LONE_ARGUMENT = re.compile(r"\{([^{}]?)\}")
_STYLES = [
    re.compile(rf"\\(?:{names})(?![a-z]) ?(\{{[^{{}}]*|\\[a-zA-Z]+|.)")
    for names in ("mathbf|boldsymbol|bm|bf", "mathbb", "mathcal", "mathfrak", "mathscr")
]
NOTE_MARK = re.compile(r"^\$\^\{(\d{1,3}\.?)\}\$")
# Elsewhere these are a bullet and a quote, whose style is ignored. Here they are signs.
_DOT = re.compile(r"(?<=\w)·(?=\w)|(?<=\d )·(?= \d)")
_INCHES = re.compile(r'″|(?<=\d)["”]')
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
    text = _INCHES.sub("''", _DOT.sub("⋅", text)).replace("⋯", "…")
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


def styled(latex: str) -> list[str]:
    """The symbols in each font that changes their meaning."""
    return [re.sub(r"\W", "", "".join(style.findall(latex))) for style in _STYLES]


def _formula_similarity(a: str, b: str, least: float) -> float:
    same_styles = styled(a) == styled(b)
    if same_styles and _spelt(a) == _spelt(b):
        return 1.0
    # CDM overlooks bold, and lets a glyph stray so far that 12 matches 21 and x^2 matches x_2.
    if (most := 1.0 if same_styles and _skeleton(a) == _skeleton(b) else _NEARLY) < least:
        return 0.0
    from pagemill.engine.metrics.cdm import cdm  # starts a browser, which most pages never need

    return min(cdm(a, b), most)


def _spelt(latex: str) -> str:
    return comparable_texts([f"${latex}$"])[0].replace(" ", "")


def _skeleton(latex: str) -> list[str]:
    """The symbols in order, and where each row and each argument of several symbols ends."""
    symbols = _COMMAND.sub(r"\1", _spelt(_ENVIRONMENT.sub(" ", latex)))
    return re.findall(r"[\w^}]|\\\\", _LONE_ARGUMENT.sub(r"\1", symbols))
