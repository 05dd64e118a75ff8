"""The keys on which text and formulas are compared."""

import re
import string
from collections.abc import Callable

from pagemill.engine.scoring.omnidocbench.latex import drop_command, drop_tags, peel, plain
from pagemill.engine.scoring.omnidocbench.spans import INLINE, Span, enclosed, rewrite, up_to_brace

_CIRCLED = {
    **{ord("①") + n: str(n + 1) for n in range(20)},
    **{ord("Ⓐ") + n: x for n, x in enumerate(string.ascii_uppercase + string.ascii_lowercase)},
}
_LAID_OUT = re.compile(r"\\(?:begin\{|end\{|array|matrix|tabular|cases|align|\\)|&")
# Deleted wherever they occur, even as the start of a longer command: \rightarrow leaves "arrow".
_STYLING = re.compile(
    r"\\(?:math(?:bf|rm|normal|it|bb|cal|scr|frak|sf|tt)|textbf|text|boldmath|boldsymbol|bm"
    r"|operatorname|symbfit|symbf|scriptscriptstyle|displaystyle|setlength|coloneqq|substackw"
    r"|(?:thick|thin|med|negmed|nobreak|en)?space|q?quad|left|right)| |\$\$"
)
_DEEPEST = 40  # each level of braces costs a pass over the formula


def text_key(text: str) -> str:
    text = _uncircle(read_inline(text))
    for mark in ("\\t", "\\n", "\t", "\n", "/t", "/n"):
        text = text.replace(mark, "")
    return re.sub(r"[^\w\u4e00-\u9fff]+", "", text)


def read_inline(text: str) -> str:
    """With simple inline maths as plain text."""
    return rewrite_inline(_uncircle(text), _read)


def rewrite_inline(text: str, change: Callable[[Span], str]) -> str:
    if "$" not in text and "\\(" not in text:
        return text
    return "\n".join(rewrite(line, INLINE, change) for line in text.split("\n"))


def formula_key(formula: str) -> str:
    formula = drop_tags(peel(_uncircle(formula)))
    if inner := next(enclosed(formula, {"\\[": "\\]", "\\(": "\\)"}), None):
        formula = inner.inner.strip()
    formula = drop_command(formula, r"\\phantom")
    formula = re.sub(r"\\[!,;:]|(?<!\\)&", "", formula)
    formula = re.sub(r"\\mid|\\vert", "|", formula)
    formula = re.sub(r"\\[{}]|~", "", formula)
    formula = up_to_brace(r"\\(?:hspace|begin|end)\{", lambda _: "", formula)
    formula = up_to_brace(r"\\arraycolsep", lambda _: "", formula)
    formula = re.sub(r"\{[lcr| ]+\}", "", formula).strip(".")
    return "".join(_unbrace(_STYLING.sub("", formula)).lower().split())


def _uncircle(text: str) -> str:
    text = re.sub(r"\\textcircled\s*+\{([^{}]++)\}", lambda found: found[1].strip(), text)
    return text if text.isascii() else text.translate(_CIRCLED)


def _read(span: Span) -> str:
    latex = re.sub(r"\\[\\_&%^]", "", span.inner)
    if (
        not re.search(r"[\\^_]", latex)
        or len(latex.strip()) > 128
        or _LAID_OUT.search(latex)
        or latex.count("{") != latex.count("}")
    ):
        return span.opener + span.inner + INLINE[span.opener]
    return plain(latex).strip()


def _unbrace(formula: str) -> str:
    for _ in range(_DEEPEST):
        before = formula
        formula = re.sub(r"\{([A-Za-z0-9.+-]+)\}", r"\1", formula).replace("{}", "")
        formula = re.sub(r"([{}])\1+", r"\1", formula)
        formula = re.sub(r"\{(?=[^{}]*?(?:[-=+^_\[\]()]|\\\\))([^{}]{1,160})\}", r"\1", formula)
        if formula == before:
            break
    return formula
