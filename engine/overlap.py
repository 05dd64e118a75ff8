"""Finds text that two pages share, however each of them spells or sets it."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from pagemill.engine.document import FURNITURE, Page
from pagemill.engine.metrics.text import plain_text

PIECE = 32  # bytes: about seven English words, or ten Chinese characters
_NO_LETTER = re.compile(r"[\W_]+")


def letters(text: str) -> bytes:
    return _NO_LETTER.sub("", unicodedata.normalize("NFKC", text).casefold()).encode()


def texts_of(page: Page) -> list[str]:
    """Its label's body and its text layer: a label may hold only the blocks that were accepted."""
    body = " ".join(plain_text(block) for block in page.blocks if block.kind not in FURNITURE)
    return [body, page.text]


def pieces(text: str) -> list[bytes]:
    """They cover the text. One that is too short to have any could be anybody's."""
    plain = letters(text)
    starts = range(0, len(plain), PIECE) if len(plain) >= PIECE else ()
    return [plain[start : start + PIECE] for start in (min(n, len(plain) - PIECE) for n in starts)]


def found_in(wanted: Collection[bytes], texts: Iterable[str]) -> set[bytes]:
    """Only `wanted` is held in memory, so the texts may be a whole split's."""
    found: set[bytes] = set()
    index = frozenset(wanted)
    for plain in map(letters, texts if index else ()):
        found |= index.intersection(plain[n : n + PIECE] for n in range(len(plain) - PIECE + 1))
    return found
