"""What a PDF's text layer says of a block. It has no layout and no order, so it is searched."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from rapidfuzz import fuzz

from pagemill.engine.consensus.measures import words
from pagemill.engine.document import Block

# A shorter text may be found by chance, or nearly found in some other line.
_LEAST_EXACT, _LEAST_NEAR, _NEAR = 4, 30, 90


class Layer:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self._words = words(blocks)
        self._text = "".join(self._words)
        self._ends = list(accumulate(map(len, self._words)))

    def reading(self, label: Sequence[str]) -> Sequence[str]:
        """The layer's words for the same passage. Empty if it has no such passage."""
        text = "".join(label)
        if len(text) >= _LEAST_EXACT and (start := self._text.find(text)) >= 0:
            return self._between(start, start + len(text))
        if not _LEAST_NEAR <= len(text) <= len(self._text):
            return ()
        window = fuzz.partial_ratio_alignment(text, self._text, score_cutoff=_NEAR)
        return self._between(window.dest_start, window.dest_end) if window else ()

    def _between(self, start: int, end: int) -> Sequence[str]:
        return self._words[bisect_right(self._ends, start) : bisect_right(self._ends, end - 1) + 1]


def contradicts(label: Sequence[str], layer: Sequence[str]) -> bool:
    """Whether the file lacks one of the label's numbers. Experts can share a misread digit."""
    ours, theirs = (re.findall(r"\d+", " ".join(side)) for side in (label, layer))
    # A raised or spaced digit parts differently in a layer, and a window may have one at its edge.
    return bool(layer) and not set(ours) <= set(theirs) and "".join(ours) != "".join(theirs)
