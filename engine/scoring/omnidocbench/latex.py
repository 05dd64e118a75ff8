"""What v1.6 does to LaTeX before comparing it: delimiters, tags and the plain-text reading."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from pagemill.engine.scoring.omnidocbench.spans import MATHS, splice

_COMMAND = re.compile(r"\\[A-Za-z]+")
_WORD = re.compile(r"[A-Za-z]{3,}")


def peel(formula: str) -> str:
    """Without the maths delimiters that enclose all of it."""
    formula = formula.strip()
    while True:
        for opener, closer in MATHS.items():
            if formula.startswith(opener) and formula[len(opener) :].endswith(closer):
                formula = formula[len(opener) : -len(closer)].strip()
                break
        else:
            return formula


def drop_command(formula: str, head: str) -> str:
    """Deletes each match of the pattern `head`, with the brace group that follows it."""
    heads = list(re.finditer(head + r"(?=\{)", formula))
    if not heads:
        return formula
    ends, opened = {}, []
    for brace in re.finditer(r"[{}]", formula):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            ends[opened.pop()] = brace.end()
    cuts = [(0, 0, "")]
    for found in heads:
        if found.start() >= cuts[-1][1]:
            cuts.append((found.start(), ends.get(found.end(), found.end()), ""))
    return splice(formula, cuts)


def drop_tags(formula: str) -> str:
    formula = drop_command(formula, r"\\tag\s*+\*?\s*+")
    return formula.replace(r"\notag", "").replace(r"\nonumber", "")


def stack(formulas: Sequence[str]) -> str:
    """Several formulas as the rows of one."""
    rows = r" \\ ".join("{" + peel(formula) + "}" for formula in formulas)
    return rf"\begin{{array}}{{l}} {rows} \end{{array}}"


@lru_cache(maxsize=16384)
def plain(latex: str) -> str:
    """pylatexenc's reading of a short formula; the formula itself if it is prose or malformed."""
    bare = latex.strip()
    if not re.search(r"[\\{}$]", bare) or _prose(bare) or not _balanced(bare):
        return latex
    if not re.search(r"[\\$%]", bare):  # most inline maths, and pylatexenc is slow
        return bare.replace("{", "").replace("}", "")
    try:
        return _converter()(bare)
    except Exception:  # noqa: BLE001 (a command short of arguments raises one of several built-ins)
        return latex


def _prose(latex: str) -> bool:
    commands, words = len(_COMMAND.findall(latex)), len(_WORD.findall(latex))
    signs = len(re.findall(r"[{}$^_=&%#]", latex))
    if commands:
        return commands == 1 and words >= 4 and signs <= 2
    return (
        signs == 0
        or latex.endswith("\\")
        or (words >= 2 and signs <= 1)
        or (words >= 4 and signs <= 2)
    )


def _balanced(latex: str) -> bool:
    depth = 0
    for mark in re.findall(r"\\[{}]|[{}]", latex):
        depth += (mark == "{") - (mark == "}")
        if depth < 0:
            return False
    pairs = ((r"\\left\b", r"\\right\b"), (r"\\\(", r"\\\)"), (r"\\\[", r"\\\]"))
    return (
        depth == 0
        and all(len(re.findall(a, latex)) == len(re.findall(b, latex)) for a, b in pairs)
        and len(re.findall(r"(?<!\\)\$", latex)) % 2 == 0
    )


@cache
def _converter() -> Callable[[str], str]:
    from pylatexenc.latex2text import LatexNodes2Text
    from pylatexenc.latexwalker import get_default_latex_context_db

    # It warns about each malformed formula, and those are expected in predictions.
    logging.getLogger("pylatexenc").setLevel(logging.ERROR)
    reader, context = LatexNodes2Text(), get_default_latex_context_db()
    return lambda latex: str(reader.latex_to_text(latex, latex_context=context))
