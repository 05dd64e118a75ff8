"""Splits a multi-line formula into rows, unless its layout shows that they belong together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pagemill.engine.scoring.omnidocbench.items import FORMULA, Found, Wanted, wanted
from pagemill.engine.scoring.omnidocbench.latex import drop_tags, peel
from pagemill.engine.scoring.omnidocbench.normalise import formula_key
from pagemill.engine.scoring.omnidocbench.spans import outermost

_MOST_ROWS = 500  # only a loop has more, and it stays whole
_NAMES = (
    r"array|aligned|split|gathered|cases|(?:align|alignedat|gather|multline|flalign|eqnarray)\*?"
)
# Every flat group after the name is taken for an argument, even one that is the first row.
_OPENING = re.compile(rf"\\begin\{{({_NAMES})\}}\s*+((?>\{{[^{{}}]*+\}}\s*+)*+)")
_NESTED = re.compile(rf"\\begin\{{(?:{_NAMES})\}}")
_MARKS = re.compile(r"\\(?:begin|end)(?=\{)|\\\\\s*+\*?(?:\[[^\]]{0,200}\])?|\\.|[{}&]")
_ARROWS = (
    "Rightarrow|Leftrightarrow|Longrightarrow|Longleftrightarrow|uparrow|downarrow|Updownarrow"
)
_LOGIC = re.compile(
    rf"\\(?:{_ARROWS}|long(?:left)?rightarrow|implies|therefore|because|forall|exists)\b|单调|否定"
)
_STEP = re.compile(rf"[&\s]*+(?:\(?\d|\\(?:{_ARROWS}|(?:left|right)arrow|implies|therefore))")
_WORDS = re.compile(r"\\(?:text|mathrm|operatorname)\s*\{")
_NUMBER = re.compile(
    r"(?:^|\s|\\q?quad|\\[,;!>:]|~)[(\[](?![a-z]{1,3}[)\]])[A-Za-z0-9.#\\-]+[)\]]$",
)


def truth_rows(truths: Sequence[Wanted]) -> list[Wanted]:
    split = []
    for truth in truths:
        rows = _formula_rows(truth.content) if truth.category == FORMULA else []
        order = truth.orders[0]
        split += [
            wanted(FORMULA, rf"\[{row}\]", order + n / 1000) for n, (_, row) in enumerate(rows, 1)
        ] or [truth]
    return split


def pred_rows(pred: Found) -> list[Found]:
    rows = [] if pred.kind == "text" else _formula_rows(pred.content)
    return [
        replace(pred, content=rf"\[{row}\]", key=formula_key(row), start=pred.start + offset)
        for offset, row in rows
    ] or [pred]


def split_rows(latex: str) -> list[str]:
    return [row for row in _split(latex, "\\\\") if row]


def split_cells(latex: str) -> list[str]:
    return list(_split(latex, "&"))


def _split(latex: str, separator: str) -> Iterator[str]:
    braces = environments = cursor = 0
    for mark in _MARKS.finditer(latex):
        braces = max(0, braces + (mark[0] == "{") - (mark[0] == "}"))
        environments = max(0, environments + (mark[0] == r"\begin") - (mark[0] == r"\end"))
        if not braces and not environments and mark[0].startswith(separator):
            yield latex[cursor : mark.start()].strip()
            cursor = mark.end()
    yield latex[cursor:].strip()


def _formula_rows(formula: str) -> list[tuple[int, str]]:
    """Each row with its offset; none if the formula stays whole."""
    if not 0 < formula.count("\\\\") < _MOST_ROWS:
        return []
    body, tail = _environment(peel(formula)) or (peel(formula), "")
    rows, cursor = [], formula.find(body)
    for source in split_rows(body):
        cursor = formula.find(source, cursor)
        if row := drop_tags(source).strip():
            rows.append((cursor, row))
        cursor += len(source)
    if len(rows) < 2:
        return []
    offset, last = rows.pop()
    return [*rows, (offset, f"{last} {tail}".strip())]


def _environment(latex: str) -> tuple[str, str] | None:
    """The body of the environment that opens a formula and what follows it, if it may be split."""
    core = re.sub(r"^\\left(?:\s*\\\{|\.)|\\right(?:\.|\\\})$", "", latex).strip()
    if not (opening := _OPENING.match(core)):
        return None
    name, arguments = opening.groups()
    closer = rf"\end{{{name}}}"
    places = outermost(core, rf"\begin{{{name}}}", closer)
    if not places or places[0][0] > 0:
        return None
    end = places[0][1]
    body = core[opening.end() : end - len(closer)]
    tail = drop_tags(re.sub(r"\\label\s*\{[^{}]*\}", "", core[end:])).strip()
    tail = _NUMBER.sub("", tail).strip()
    if len(split_rows(tail)) > 1 or _held_together(name, arguments, body, braced=core != latex):
        return None
    return body, tail


def _held_together(name: str, arguments: str, body: str, *, braced: bool) -> bool:
    rows = split_rows(body)
    nested = bool(_NESTED.search(body))
    stepped = any(map(_STEP.match, rows[1:]))
    if name == "cases":
        return any(len(split_cells(row)) > 1 for row in rows) or not _LOGIC.search(body)
    if name == "array":
        columns = re.sub(r"[\s|{]", "", arguments.partition("}")[0])
        return (
            not re.fullmatch(r"[lcr]|(?!cc)[lcr]{2}", columns)
            or (nested and stepped)
            or (braced and set(columns) == {"l"})
        )
    if not name.startswith("align"):
        return False
    if not braced:
        return nested and stepped
    equations = sum(len(cells) > 1 and bool(cells[0]) for cells in map(split_cells, rows))
    return nested or stepped or equations >= 2 or any(map(_WORDS.search, rows[1:]))
