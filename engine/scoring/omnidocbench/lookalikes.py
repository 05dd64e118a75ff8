"""Formulas written without delimiters: in short paragraphs, alt texts and table cells."""

import html
import re
from collections.abc import Iterator

from pagemill.engine.scoring.omnidocbench.items import Found, found
from pagemill.engine.scoring.omnidocbench.spans import MATHS, rewrite

TAG = re.compile(r"<[A-Za-z/!][^<>]*>")

_OPERATOR = re.compile(
    r"\\(?:frac|sqrt|sum|int|prod|times|div|square|cdots|left|right|approx|(?:x|long)rightarrow)"
    r"|[-=<>≤≥≈÷×±∑∫√→^_□△…%/+]"
)
_NOT_PROSE = re.compile(r"\\[A-Za-z]+|[-=<>≤≥÷×±∑∫√^_□△…%/()+\d\s]")
_REACTION = re.compile(r"\\(?:x|long)rightarrow")
_COMMANDS = ("cdots", "times", "div", "leq", "geq", "neq", "approx", "square", "triangle")
_AS_LATEX = {
    **{ord(sign): f" \\{name} " for sign, name in zip("…×÷≤≥≠≈□△", _COMMANDS, strict=True)},
    **{ord(wide): narrow for wide, narrow in zip("（）［］｛｝", "()[]{}", strict=True)},
}


def text_formulas(text: str, start: int, end: int) -> Iterator[Found]:
    text = " ".join(text.split())
    if _formula_like(text):
        yield found("lookalike" if _REACTION.search(text) else "guess", _as_latex(text), start, end)


def cell_formulas(table: str, start: int) -> Iterator[Found]:
    for cell in re.split(r"(?i)<t[dh]\b[^<>]*>", table)[1:]:
        inside = re.split(r"(?i)</t[dh]>", cell, maxsplit=1)[0]
        text = " ".join(html.unescape(TAG.sub(" ", inside)).split())
        if (
            len(text) <= 120
            and re.search(r"[-=+×÷/≈]|\\(?:times|div|approx)", text)
            and has_numbers(text)
            and _formula_like(text)
        ):
            yield found("lookalike", _as_latex(text), start, start + len(text))
            start += len(text) + 1


def has_numbers(text: str) -> bool:
    return r"\frac" in text or len(re.findall(r"\d", text)) >= 2


def _formula_like(text: str) -> bool:
    if len(text) > 220 or not _OPERATOR.search(text):
        return False
    bare = _undelimit(text)
    operators = len(_OPERATOR.findall(bare))
    size = len(bare.replace(" ", ""))
    words = len(re.findall(r"[A-Za-z]{4,}", bare))
    han = len(re.findall(r"[\u4e00-\u9fff]", bare))
    return bool(
        (bare != text and len(_NOT_PROSE.sub("", bare)) <= 18)
        or (re.search(r"□|\\square", bare) and words <= 1 and size <= 80)
        or (("→" in bare or _REACTION.search(bare)) and han <= 24 and size <= 120)
        or (operators >= 2 and re.search(r"\d", bare) and words <= 2 and han <= 12 and size <= 100)
        or (operators >= 3 and words == 0 and han <= 18 and size <= 80)
    )


def _undelimit(text: str) -> str:
    return rewrite(text, MATHS, lambda span: f" {span.inner} ")


def _as_latex(text: str) -> str:
    latex = _undelimit(text).translate(_AS_LATEX)
    latex = re.sub(
        r"\\xrightarrow\s*\{([^{}\\]+)\}", r" \\xrightarrow{\\text{\1}} ", latex, count=1
    )
    latex = " ".join(re.sub(r"(?<!\\)[%&]", r"\\\g<0>", latex).split())
    return latex if latex.startswith((r"\begin{", "$$", r"\[")) else rf"\[ {latex} \]"
