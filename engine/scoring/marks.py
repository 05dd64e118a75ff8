"""Where two texts differ in what they print, word by word. Dialect leaves no mark."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, islice
from typing import Literal

from rapidfuzz.distance import Indel, Levenshtein

from pagemill.engine.document import Block
from pagemill.engine.formats.cell_text import CELL_MATHS
from pagemill.engine.formats.latex import tokenise
from pagemill.engine.formats.markdown import BULLET
from pagemill.engine.formats.tables import grid_rows
from pagemill.engine.metrics.spellings import comparable_texts
from pagemill.engine.metrics.text import printed

Mark = Literal["", "omitted", "inserted", "misread"]
Runs = tuple[tuple[str, Mark], ...]

_MARKS: dict[str, Mark] = {"delete": "omitted", "insert": "inserted", "replace": "misread"}
# Thai and East Asian scripts have no spaces, so each letter stands for a word.
_WORD = re.compile(
    rf"\s*+(?:{CELL_MATHS.pattern}|[\u0e00-\u0e7f][\u0e31\u0e34-\u0e3a\u0e47-\u0e4e]*"
    r"|(?:[^\W\u0e00-\u0e7f\u3000-\u9fff]|[\u0300-\u036f\u0900-\u0dff])+|\S)"
)


@dataclass(frozen=True)
class Marked:
    """A block with its differences. A table has `rows` of cells, each with its two spans."""

    kind: str
    runs: Runs = ()
    rows: tuple[tuple[tuple[Runs, tuple[int, int]], ...], ...] = ()

    @property
    def all_runs(self) -> Runs:
        return (*self.runs, *(run for row in self.rows for runs, _ in row for run in runs))


def mark(
    truth: Sequence[Block], pred: Sequence[Block]
) -> tuple[list[Marked], list[Marked], Counter[Mark]]:
    """Both sides, and the characters that were omitted, inserted and misread."""
    ours, theirs = ([_words(block) for block in side] for side in (truth, pred))
    a, b = (_keys(side, words) for side, words in ((truth, ours), (pred, theirs)))
    first: list[Mark] = [""] * len(a)
    second: list[Mark] = [""] * len(b)
    edits: Counter[Mark] = Counter()
    if printed(truth) != printed(pred):
        for i, j in _unlike(a, b):
            first[i], second[j] = _mark_letters(a[i], b[j], edits)
    left, right = _marked(truth, ours, iter(first)), _marked(pred, theirs, iter(second))
    tables = ([n for n, block in enumerate(side) if block.rows] for side in (left, right))
    for m, n in zip(*tables, strict=False):
        left[m], right[n] = _misplaced(left[m], right[n]), _misplaced(right[n], left[m])
    return left, right, edits


def unmarked(blocks: Sequence[Block]) -> list[Marked]:
    return mark(blocks, blocks)[0]


def _misplaced(table: Marked, other: Marked) -> Marked:
    """Words that are all there, but in the wrong cell of the right grid."""
    if list(map(len, table.rows)) != list(map(len, other.rows)):
        return table

    def cell(runs: Runs, theirs: Runs) -> Runs:
        if any(found for _, found in runs + theirs) or runs == theirs:
            return runs
        a, b = (printed([Block("", "text", "".join(t for t, _ in r))]) for r in (runs, theirs))
        return runs if a == b else tuple((text, "misread") for text, _ in runs)

    rows = tuple(
        tuple((cell(runs, theirs), spans) for (runs, spans), (theirs, _) in zip(a, b, strict=True))
        for a, b in zip(table.rows, other.rows, strict=True)
    )
    return Marked("table", rows=rows)


def _words(block: Block) -> list[list[str]]:
    """Of each cell, or of the whole text."""
    if block.kind == "formula":
        return [tokenise(block.text)]
    if block.kind == "table":
        texts = [text for row in grid_rows(block.cells) for text, _ in row]
    else:
        texts = [BULLET.sub("", block.text)]
    return [[word[0] for word in _WORD.finditer(text.rstrip())] for text in texts]


def _keys(blocks: Sequence[Block], words: Sequence[list[list[str]]]) -> list[str]:
    spelt = [
        (f"${word}$" if word.strip() not in ("", "{", "}", "&", "\\\\") else "")
        if block.kind == "formula"
        else word
        for block, texts in zip(blocks, words, strict=True)
        for text in texts
        for word in text
    ]
    keys = [key.replace(" ", "") for key in comparable_texts(spelt)]
    for n in range(1, len(keys) - 1):
        if keys[n] == "-" and keys[n - 1][-1:].isalpha() and keys[n + 1][:1].isalpha():
            keys[n] = ""
    return keys


def _unlike(a: list[str], b: list[str]) -> Iterator[tuple[slice, slice]]:
    """The stretches between the words that both have. A lone short word in common is chance."""
    steps = Indel.opcodes(a, b).as_list()

    def anchors(n: int) -> bool:
        tag, start, end, _, _ = steps[n]
        return tag == "equal" and (len("".join(a[start:end])) > 3 or n in (0, len(steps) - 1))

    for same, group in groupby(range(len(steps)), key=anchors):
        if not same:
            run = [steps[n] for n in group]
            yield slice(run[0][1], run[-1][2]), slice(run[0][3], run[-1][4])


def _mark_letters(
    a: list[str], b: list[str], edits: Counter[Mark]
) -> tuple[list[Mark], list[Mark]]:
    ours: list[Mark] = []
    theirs: list[Mark] = []
    steps = Levenshtein.opcodes("".join(a), "".join(b)).as_list()
    for tag, start, end, other_start, other_end in steps:
        found = _MARKS.get(tag, "")
        ours += [found] * (end - start)
        theirs += [found] * (other_end - other_start)
        if found:
            edits[found] += max(end - start, other_end - other_start)
    return _by_word(a, ours), _by_word(b, theirs)


def _by_word(keys: list[str], letters: list[Mark]) -> list[Mark]:
    marks: list[Mark] = []
    for key, end in zip(keys, accumulate(map(len, keys)), strict=True):
        own = letters[end - len(key) : end] or marks[-1:] or [""]  # a hyphen goes with its word
        usual = max(own, key=own.count)
        marks.append(usual or ("misread" if any(own) else ""))
    return marks


def _marked(
    blocks: Sequence[Block], words: Sequence[list[list[str]]], marks: Iterator[Mark]
) -> list[Marked]:
    def runs(text: list[str]) -> Runs:
        pairs = zip(text, islice(marks, len(text)), strict=True)
        groups = groupby(pairs, key=lambda pair: pair[1])
        return tuple(("".join(word for word, _ in group), found) for found, group in groups)

    shown = []
    for block, texts in zip(blocks, words, strict=True):
        cells = iter([runs(text) for text in texts])
        if block.kind == "table":
            grid = grid_rows(block.cells)
            rows = tuple(tuple((next(cells), spans) for _, spans in row) for row in grid)
            shown.append(Marked("table", rows=rows))
        else:
            shown.append(Marked(block.kind, next(cells)))
    return shown
