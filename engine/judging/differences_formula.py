"""Where two formulas differ in what they print, however each is spelt."""

import re
from collections.abc import Iterator, Sequence

from pagemill.engine.consensus.measures import styled
from pagemill.engine.document import Block
from pagemill.engine.formats.latex import strip_delimiters, tokenise, write_latex
from pagemill.engine.judging.differences_text import edits, explained
from pagemill.engine.judging.labels import Finding
from pagemill.engine.metrics import commands
from pagemill.engine.metrics.spellings import comparable_texts

_ENVIRONMENT = re.compile(r"\\(begin|end)\s*\{([a-zA-Z]+)\*?\}(?:\s*\{[lcr|\s]+\})?")
_FENCES = {
    "pmatrix": ("(", ")"),
    "bmatrix": ("[", "]"),
    "Bmatrix": (r"\{", r"\}"),
    "vmatrix": ("|", "|"),
    "Vmatrix": ("||", "||"),
    "cases": (r"\{", ""),
}
_TAG = re.compile(r"\\tag\s*\{([^{}]*)\}")
_UNSEEN = re.compile(
    r"\\(?:left|right)\s*\.|\\(?:label|[hv]space|color)\*?\s*\{[^{}]*\}"
    r"|(?<=\\operatorname)\*|(?<=\\\\)\[[\d.]+\w\w\]"
)
_SYNONYMS = {
    **dict.fromkeys([*commands.SIZES, *commands.IGNORED, "$", r"\mathop", r"\enspace"], ""),
    **dict.fromkeys([r"\scriptstyle", r"\mathfrak", r"\mathscr", r"\cal", r"\pmb", r"\mbox"], ""),
    **dict.fromkeys([r"\|", r"\Vert", r"\lVert", r"\rVert", r"\parallel"], "||"),
    **dict.fromkeys([r"\lvert", r"\rvert"], "|"),
    **{rf"\{name}": name for name in ("lim", "det", "sup", "inf", "arg", "cot", "tanh", "dim")},
    r"\overline": r"\bar",
    r"\widehat": r"\hat",
    r"\widetilde": r"\tilde",
    r"\overrightarrow": r"\vec",
    r"\stackrel": r"\overset",
    r"\cfrac": r"\frac",
    r"\longrightarrow": r"\to",
    r"\lbrace": r"\{",
    r"\rbrace": r"\}",
    r"\lbrack": "[",
    r"\rbrack": "]",
    r"\colon": ":",
    r"\top": "T",
}
_ALIGNMENT = re.compile(r"[\^_]\{\}|(?<![\w}])&+|&+(?![\w\\-])|(?:\\\\)+(?=[)\]|]|$)")
_PRIMES = re.compile(r"\^(')")
_TOKEN = re.compile(r"\\[a-zA-Z]+|\\\\|\d+|\S")
_STRUCTURAL = re.compile(r"[\^_{}&()\[\]|∑∏∫]|\\.+")


def syntax_error(latex: str) -> str:
    """A fault that is plain without compiling, if there is one."""
    tokens = tokenise(latex)
    for opening, closing in (("{", "}"), (r"\left", r"\right"), (r"\begin", r"\end")):
        if surplus := tokens.count(opening) - tokens.count(closing):
            return f'unmatched "{opening if surplus > 0 else closing}"'
    return ""


def formula_errors(
    truth: Sequence[Block], given: Sequence[Block], broken: bool
) -> Iterator[Finding]:
    right, other = (r"\\".join(strip_delimiters(b.text) for b in side) for side in (truth, given))
    # Where the braces do not pair, what they group cannot be told.
    ours, theirs = (
        [token for token in _printed(latex) if not (broken and token in "{}")]
        for latex in (right, other)
    )
    found = edits(ours, theirs)
    errors = zip(found, explained(found, right, other, _printed), strict=True)
    # A brace that came or went with something else is named last.
    for edit, error in sorted(
        errors, key=lambda each: set("{}") >= {*each[0].right, *each[0].wrong}
    ):
        structural = any(map(_STRUCTURAL.fullmatch, [*edit.right, *edit.wrong]))
        passage = abs(len(edit.right) - len(edit.wrong)) > 1
        yield Finding("structure" if structural or passage else "symbols", error)
    if not found and not broken and styled(right) != styled(other):
        yield Finding("symbols", "a symbol is in the wrong typeface")


def _printed(latex: str) -> list[str]:
    latex = _ENVIRONMENT.sub(lambda m: f" {_FENCES.get(m[2], ('', ''))[m[1] == 'end']} ", latex)
    latex = _TAG.sub(r"(\1)", _UNSEEN.sub(" ", latex))
    latex = write_latex(_SYNONYMS.get(token, token) or " " for token in tokenise(latex))
    # The empty groups keep the ends from being spaces, which would not be read as maths.
    spelt = comparable_texts([f"${{}}{latex}{{}}$"])[0].replace(" ", "")
    return _TOKEN.findall(_ALIGNMENT.sub("", _PRIMES.sub(r"\1", spelt)))
