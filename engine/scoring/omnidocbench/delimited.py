"""Lifts delimited formulas out of a prediction."""

import re
from collections.abc import Iterator
from itertools import islice

from pagemill.engine.scoring.omnidocbench.items import Found, Kind, found
from pagemill.engine.scoring.omnidocbench.latex import plain
from pagemill.engine.scoring.omnidocbench.lookalikes import has_numbers
from pagemill.engine.scoring.omnidocbench.spans import INLINE, MATHS, blank, enclosed, rewrite

_MOST_DELIMITERS = 5000  # only a loop has more, and the rest of it is read as text
_DOLLARS = {"$$": "$$", **INLINE}
_GAP = r"\\(?:q?quad|enspace|[,;:])\s*"
_NUMBER = re.compile(
    rf"(\\left\(\s*[0-9IVXivx]+\s*\\right\)|\(\s*[0-9IVXivx]+\s*\))\s*(?:{_GAP})*",
)
_REMARK = re.compile(rf"(?>{_GAP})++((?:\\text\s*\{{[^{{}}]*\}}|\([^)]*\))\.?)\s*$")
_LONGEST_REMARK = 400
_LABEL = re.compile(
    r"[A-Za-z0-9._,]{1,24}|[ΓγλμνxyzuvwMNOabcABC0-9._,]{1,24}|\\(?:x|long)rightarrow.*"
)
_RELATION = re.compile(r"[=≈≠≤≥]|\\(?:approx|neq|leq|geq)")
_ALGEBRA = re.compile(
    r"\\(?:begin\{|end\{|mathbf|left|right|cdot|lambda|(?:var)?Gamma|text|[pb]?matrix)"
)


def lift_formulas(page: str) -> tuple[str, list[Found]]:
    """The page without its display formulas, and all its formulas. Inline ones stay in place."""
    if excess := next(islice(re.finditer(r"\$|\\\(", page), _MOST_DELIMITERS, None), None):
        page = page[: excess.start()] + page[excess.start() :].replace("$", " ").replace(
            r"\(", "  "
        )
    preds: list[Found] = []
    displayed = []
    for span in enclosed(page, MATHS):
        formula = page[span.start : span.end].replace("\n", " ")
        # A \[..\] that holds inline maths counts as inline itself.
        first = next(enclosed(formula, _DOLLARS), None)
        kind: Kind = "display" if not first or (first.opener == "$$" and first.inner) else "inline"
        if kind == "display":
            displayed.append((span.start, span.end))
        formula = rewrite(formula, _DOLLARS, lambda inner: rf"\[{inner.inner}\]")
        preds += _pieces(kind, " ".join(formula[2:-2].split()), span.start, span.end)
    return blank(page, displayed), preds


def _pieces(kind: Kind, latex: str, start: int, end: int) -> Iterator[Found]:
    core, margins = _cut_margins(latex, start, end)
    sums = [part.strip() for part in re.split(r"\\q?quad", core) if part.strip()]
    if len(sums) < 2 or not all(map(_arithmetic, sums)):
        sums = [core]
    step = max((end - start) // len(sums), 1)
    for n, part in enumerate(sums):
        if kind == "display" or not _LABEL.fullmatch(part.replace(" ", "")):
            stop = end if n == len(sums) - 1 else start + (n + 1) * step
            yield found(kind, rf"\[{part}\]", start + n * step, stop)
    yield from margins


def _cut_margins(latex: str, start: int, end: int) -> tuple[str, list[Found]]:
    """Makes text of an equation number before the formula and of remarks in words after it."""
    margins, left, right = [], 0, len(latex)
    if number := _NUMBER.match(latex):
        margins.append(found("text", plain(number[1]), start, start + len(number[1])))
        left = number.end()
    while remark := _REMARK.search(latex, max(left, right - _LONGEST_REMARK), right):
        if not _in_words(remark[1]):
            break
        margins.append(found("text", plain(remark[1]), max(start, end - len(remark[1])), end))
        right = remark.start()
    core = latex[left:right].strip()
    return (core, margins) if core else (latex, [])


def _in_words(remark: str) -> bool:
    text = plain(remark)
    letters = len(re.findall(r"[A-Za-z]", text))
    signs = len(re.findall(r"\\[A-Za-z]+|[=<>≤≥÷×±∑∫√_^{}]", remark))
    if letters >= 10 and signs <= 6 and len(re.findall(r"[A-Za-z]{2,}", text)) >= 2:
        return True
    return letters >= 14 and signs <= 3 and not re.search(r"\d", text)


def _arithmetic(latex: str) -> bool:
    return bool(
        len(latex) <= 160
        and _RELATION.search(latex)
        and has_numbers(latex)
        and not _ALGEBRA.search(latex)
    )
