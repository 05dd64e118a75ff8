"""The forms in which text is compared. None of them is ever a training target."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from pagemill.engine.document import Block
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.formats.latex import tokenise

# Only typography that readers spell at will. NFKC would also turn 10² into 102.
_SPELLINGS = str.maketrans(
    {
        **dict.fromkeys('‘’‚‛′`´“”„‟″"', "'"),
        **dict.fromkeys("‐‑‒–—−", "-"),
        **dict.fromkeys("•·▪●◦■○‣", " "),
        **dict.fromkeys("\u00ad\u200b\ufeff", ""),
        **{ligature: unicodedata.normalize("NFKC", ligature) for ligature in "ﬀﬁﬂﬃﬄ…"},
    }
)
_BROKEN_WORD = re.compile(r"(?<=[^\W\d_])- (?=[^\W\d_])")
CJK = "\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_CJK_SPACE = re.compile(f"(?<=[{CJK}]) | (?=[{CJK}])")
_RAISED_OR_LOWERED = re.compile("([⁰¹²³⁴-⁾ⁿ]+)|[₀-₎]+")
_ENVIRONMENT = re.compile(r"\\(?:begin|end)\s*\{[a-zA-Z*]+\}(?:\s*\{[lcr| ]+\})?")
_UNSEEN = re.compile(
    r"[{}&~]|\\(?:[\\,;:! ]|left|right|[bB]igg?[lr]?|q?quad|displaystyle|limits|operatorname"
    r"|boldsymbol|math[a-z]+|text(?:rm|bf|it|style)?|rm|bf|it)"
)


def plain_text(block: Block) -> str:
    return block.text or " ".join(cell.text for cell in block.cells)


def comparable(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).translate(_SPELLINGS).split())
    return _CJK_SPACE.sub("", _BROKEN_WORD.sub("", text))


def printed(blocks: Iterable[Block]) -> str:
    """The characters that the blocks show, however their maths is spelt, without white space."""
    text = " ".join(
        _symbols(block.text)
        if block.kind == "formula"
        else INLINE_MATHS.sub(lambda maths: _symbols(maths[1]), plain_text(block))
        for block in blocks
    )
    return comparable(_RAISED_OR_LOWERED.sub(_as_script, text)).replace(" ", "")


def _as_script(match: re.Match[str]) -> str:
    return ("^" if match[1] else "_") + unicodedata.normalize("NFKC", match[0])


def _symbols(latex: str) -> str:
    return "".join(map(_symbol, tokenise(_ENVIRONMENT.sub("", latex)))).replace("^∘", "°")


@lru_cache(maxsize=4096)
def _symbol(token: str) -> str:
    if _UNSEEN.fullmatch(token):
        return ""
    if not token.startswith("\\"):
        return token
    known = _macros().get_macro_spec(token[1:])
    spelling = known and known.simplify_repl
    return spelling if isinstance(spelling, str) and len(spelling) == 1 else token[1:]


@lru_cache(maxsize=1)
def _macros() -> Any:
    from pylatexenc.latex2text import get_default_latex_context_db  # most pages have no maths

    return get_default_latex_context_db()
