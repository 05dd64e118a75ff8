"""LaTeX as tokens, cut where TeX cuts: control words, control symbols and single characters."""

import re
from collections.abc import Iterable
from itertools import pairwise

_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\s+|.", re.DOTALL)
_CONTROL_WORD = re.compile(r"\\[A-Za-z]+")
_FENCE = re.compile(r"```(?:(?:latex|tex|math|katex|markdown)\b)?(.*)```", re.DOTALL | re.I)
_DELIMITERS = ((["$", "$"], ["$", "$"]), (["\\["], ["\\]"]), (["\\("], ["\\)"]), (["$"], ["$"]))


def tokenise(latex: str) -> list[str]:
    """Any string has tokens, and they lose nothing: a run of white space is one of them."""
    return _TOKEN.findall(latex)


def write_latex(tokens: Iterable[str]) -> str:
    """The inverse of `tokenise`. A space is added only where a command would swallow a letter."""
    return "".join(
        f" {token}" if _is_letter(token[:1]) and _CONTROL_WORD.fullmatch(before) else token
        for before, token in pairwise(["", *tokens])
    )


def strip_delimiters(latex: str) -> str:
    """Without the code fence and maths delimiters that enclose all of it. `$a$, $b$` has none."""
    if fenced := _FENCE.fullmatch(latex.strip()):
        latex = fenced[1]
    tokens = _trim(tokenise(latex))
    while (inner := _peel(tokens)) is not None:
        tokens = _trim(inner)
    return "".join(tokens)


def _is_letter(character: str) -> bool:
    return character.isascii() and character.isalpha()


def _trim(tokens: list[str]) -> list[str]:
    start = 1 if tokens and tokens[0].isspace() else 0
    return tokens[start : -1 if tokens and tokens[-1].isspace() else None]


def _peel(tokens: list[str]) -> list[str] | None:
    for opening, closing in _DELIMITERS:
        size = len(opening)
        if len(tokens) >= 2 * size and tokens[:size] == opening and tokens[-size:] == closing:
            inner = tokens[size:-size]
            if not _closes(inner, closing):
                return inner
    return None


def _closes(tokens: list[str], closing: list[str]) -> bool:
    """Dollars inside braces, as in `\\text{if $x$}`, close nothing outside them."""
    depth = 0
    for index, token in enumerate(tokens):
        depth += (token == "{") - (token == "}")
        if token == closing[0] and (depth <= 0 or token != "$"):  # noqa: SIM102
            if tokens[index : index + len(closing)] == closing:
                return True
    return False
