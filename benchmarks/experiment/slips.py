"""The experiment's document family: a slip of words, each of which is one block and one crop."""

import re
from collections.abc import Iterator

from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.parts import at
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import CREAM

ROWS, COLUMNS = 8, 4
SHORTEST, LONGEST = 4, 6  # characters
_CELL, _MARGIN = (96, 40), 32
_NUMBERS = 0.25  # of the words
_WORD = re.compile(rf"\b[a-z]{{{SHORTEST},{LONGEST}}}\b")


@family(kinds=("text",))
def slip(page: Draft) -> Program:
    (width, height), words = _CELL, _words(page)
    paper = COLUMNS * width + 2 * _MARGIN, ROWS * height + 2 * _MARGIN
    page.set_style(papers=(paper,), size=(12, 17), faces=("serif", "sans", "mono"), tints=CREAM)
    return page.finish(
        *(
            at(_MARGIN + x * width, _MARGIN + y * height, width, height, page.text(next(words)))
            for y in range(ROWS)
            for x in range(COLUMNS)
        )
    )


def _words(page: Draft) -> Iterator[str]:
    """Random numbers, and words of the page's prose. None of those comes twice."""
    used = set()
    while True:
        for word in _WORD.findall(page.writer.sentence()):
            if page.rng.random() < _NUMBERS:
                yield "".join(page.rng.choices("0123456789", k=len(word)))
            elif word not in used:
                used.add(word)
                yield word
