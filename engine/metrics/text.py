"""The forms in which text is compared. None of them is ever a training target."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from pagemill.engine.document import Block
from pagemill.engine.formats.markdown import BULLET
from pagemill.engine.metrics.spellings import comparable_texts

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
_ROWS = re.compile(r"\\(?:begin|end)\s*\{[a-zA-Z*]+\}(?:\s*\{[lcr| ]+\})?|\\\\|(?<!\\)[&$]")
_HYPHEN = re.compile(r"(?<=[^\W\d_])-(?=[^\W\d_])")


def plain_text(block: Block) -> str:
    return block.text or " ".join(cell.text for cell in block.cells)


def comparable(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).translate(_SPELLINGS).split())
    return _CJK_SPACE.sub("", _BROKEN_WORD.sub("", text))


def printed(blocks: Iterable[Block]) -> str:
    """What the blocks show, however it is spelt, without white space or hyphens inside words."""
    texts = [
        f"${_ROWS.sub(' ', block.text).strip()}$"
        if block.kind == "formula"
        else BULLET.sub("", plain_text(block))
        for block in blocks
    ]
    return _printed(*texts)


@lru_cache(maxsize=1024)  # a block is aligned with each of the page's other readings
def _printed(*texts: str) -> str:
    return _HYPHEN.sub("", "".join(comparable_texts(texts)).replace(" ", ""))
