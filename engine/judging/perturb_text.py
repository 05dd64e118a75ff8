"""The ways in which parsers misread text."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from random import Random
from typing import TypeVar

from pagemill.engine.document import Block, Kind
from pagemill.engine.formats.cell_text import CELL_MATHS
from pagemill.engine.metrics.text import CJK

Item = TypeVar("Item")

# Each group is easily confused in print. None holds twins, such as Latin and Cyrillic "a".
_GROUPS = (
    "0/O/6/8 1/l/7/4 2/Z/7/3 3/8/5 4/9/A 5/S/6 6/b/8 9/g/0 8/B a/o/e c/e/o h/b/n i/l/j m/rn/n "
    "n/u/r t/f/l u/v v/y w/vv d/cl p/q g/q s/z k/h C/G/O D/O E/F M/N P/R U/V I/T ./, :/; %/9 "
    "é/e/è ü/u ö/o ä/a á/a ñ/n и/н/п ш/щ ь/ъ/в е/с/о л/д 己/已/巳 未/末 日/曰/目 人/入/八 土/士 "
    "大/太/犬 干/千/于 天/夫 的/约 是/足 在/存 有/冇 不/下 了/子 中/申 为/办 和/知 问/间 一/二 "
    "工/王 力/刀 本/木 因/困 。/， シ/ツ ソ/ン は/ほ る/ろ ب/ت/ن ح/ج/خ ر/ز د/ذ س/ش"
)
_UNIT = re.compile(rf"(?:{CELL_MATHS.pattern}|[{CJK}\u0e00-\u0e7f]|[^\s{CJK}])")
_WORD_GOES_ON = re.compile(rf"[^\s{CJK}\u0e00-\u0e7f]")
_COMMAND = re.compile(r"\\(?:begin|end)\s*\{[^{}]*\}(?:\{[lcr| ]*\})?|\\[a-zA-Z]+|\\.")
_SHORT = 80  # characters of a text that a parser might take for a formula


def lookalikes(groups: Iterable[list[str]]) -> dict[str, list[str]]:
    """For each member of a group, the other members of all its groups."""
    others: dict[str, list[str]] = {}
    for group in groups:
        for each in group:
            others.setdefault(each, []).extend(other for other in group if other != each)
    return others


_LOOKALIKES = lookalikes(group.split("/") for group in _GROUPS.split())


def how_many(total: int, severity: float, most: float) -> int:
    """One at low severity, and up to the share `most` of them. Small errors are the commoner."""
    return min(total, max(1, round(total * most * severity**2)))


def some(items: list[Item], rng: Random, severity: float, most: float) -> list[Item]:
    return rng.sample(items, how_many(len(items), severity, most))


def misread(text: str, rng: Random, severity: float, *, digits: bool = False) -> str:
    """Characters become their look-alikes, or are lost. LaTeX commands are left whole."""
    kept = {n for command in _COMMAND.finditer(text) for n in range(*command.span())}
    places = [
        n
        for n, each in enumerate(text)
        if n not in kept and (each.isdecimal() if digits else each.isalnum() or each in _LOOKALIKES)
    ]
    characters = list(text)
    for place in some(places, rng, severity, 0.5 if digits else 0.2):
        old = text[place]
        options = _LOOKALIKES.get(old) or [text[rng.choice(places)], ""]
        if digits:
            options = [*filter(str.isdecimal, options), rng.choice("0123456789".replace(old, ""))]
        characters[place] = rng.choice(options) if digits or rng.random() < 0.85 else ""
    return "".join(characters)


def pieces(text: str) -> list[str]:
    """Words with the space after them. Maths is never cut, and a Chinese character is a word."""
    starts = [
        unit.start()
        for unit in _UNIT.finditer(text)
        if not unit.start()
        or not all(map(_WORD_GOES_ON.match, text[unit.start() - 1 : unit.start() + 1]))
    ]
    return [text[a:b] for a, b in zip([0, *starts[1:]], [*starts[1:], len(text)], strict=True)]


def _parts(block: Block) -> list[str]:
    return block.text.splitlines(keepends=True) if "\n" in block.text else pieces(block.text)


def _saying(block: Block, parts: list[str]) -> Block:
    return replace(block, text="".join(parts).rstrip())


def _corrupted(block: Block, rng: Random, severity: float) -> Block:
    return replace(block, text=misread(block.text, rng, severity))


def _wrong_digit(block: Block, rng: Random, severity: float) -> Block:
    return replace(block, text=misread(block.text, rng, severity, digits=True))


def _omitted(block: Block, rng: Random, severity: float) -> Block | None:
    if len(parts := _parts(block)) < 2:
        return None
    count = how_many(len(parts), severity, 0.5)
    start = rng.randrange(len(parts) - count + 1)
    return _saying(block, parts[:start] + parts[start + count :])


def _truncated(block: Block, rng: Random, severity: float) -> Block | None:
    if len(parts := _parts(block)) < 2:
        return None
    return _saying(block, parts[: -how_many(len(parts), severity, 0.7)])


def _repeated(block: Block, rng: Random, severity: float) -> Block:
    """As a decoder that loops does."""
    parts = _parts(block)
    parts[-1] += "\n" if "\n" in block.text else " "
    count = how_many(len(parts), severity, 0.4)
    end = rng.randint(count, len(parts))
    again = parts[end - count : end] * rng.randint(1, 1 + round(2 * severity))
    return _saying(block, parts[:end] + again + parts[end:])


def _scrambled(block: Block, rng: Random, severity: float) -> Block | None:
    """Two neighbouring stretches change places, as when lines are read out of order."""
    if len(parts := _parts(block)) < 3:
        return None
    count = how_many(len(parts) - 1, severity, 0.3)
    a = rng.randrange(len(parts) - 2 * count)
    b, c = a + count, a + 2 * count
    return _saying(block, parts[:a] + parts[b:c] + parts[a:b] + parts[c:])


def _misclassified(block: Block, rng: Random, severity: float) -> Block | None:
    if not block.text.strip():
        return None
    kinds: list[Kind] = ["title", "title", "code"]
    if block.kind in ("title", "code"):
        kinds = ["text"]
    elif len(block.text) < _SHORT and not set(block.text) & set("$\\{}&#^_"):
        kinds.append("formula")
    return replace(block, kind=rng.choice(kinds))


RULES: dict[str, Callable[[Block, Random, float], Block | None]] = {
    "corrupted": _corrupted,
    "wrong_digit": _wrong_digit,
    "omitted": _omitted,
    "truncated": _truncated,
    "repeated": _repeated,
    "scrambled": _scrambled,
    "misclassified": _misclassified,
}
