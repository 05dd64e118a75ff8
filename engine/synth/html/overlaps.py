"""Which HTML pages have the text of a page that must stay apart from them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pagemill.engine.document import FURNITURE, Page
from pagemill.engine.identity import digest
from pagemill.engine.metrics.text import plain_text
from pagemill.engine.overlap import found_in, letters, pieces, texts_of

_TELLING = 200  # bytes of text, below which two documents may be alike by chance
_BOILERPLATE = 4  # files that have a piece, from which it is nobody's own
_OWN_PIECES = 3  # about a long sentence
_MOSTLY = 0.5


def text_signs(pages: Sequence[Page]) -> set[str]:
    """Of one file. Two files that share a sign have a page's text in common, or all of theirs."""
    texts = [letters(texts_of(page)[0]) for page in pages]
    whole = b"".join(texts)
    return {digest("text", text) for text in [*texts, whole] if len(text) >= _TELLING}


def overlapping(pages: Sequence[Page], texts: Iterable[str]) -> set[str]:
    """The ids of the pages that share a passage with `texts`. A site's standing notice is none."""
    own = {
        page.id: {
            piece
            for block in page.blocks
            if block.kind not in FURNITURE
            for piece in pieces(plain_text(block))
        }
        for page in pages
    }
    files = Counter(p for _, p in {(page.source, p) for page in pages for p in own[page.id]})
    found = found_in(files.keys(), texts)

    def overlaps(all: set[bytes]) -> bool:
        shared = all & found
        rare = sum(files[piece] < _BOILERPLATE for piece in shared)
        return rare >= _OWN_PIECES or len(shared) > _MOSTLY * len(all)

    return {id for id, all in own.items() if overlaps(all)}
