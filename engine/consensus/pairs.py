"""The distance between every two experts' readings of a page's body (WeVisDoc eq. 6)."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.consensus.confirm import OPTIONAL
from pagemill.engine.consensus.measures import letters
from pagemill.engine.consensus.testimony import extent, lies_in
from pagemill.engine.document import PICTURES, Kind, Pair
from pagemill.engine.metrics.ned import ned

# Experts put furniture anywhere in the order, and some read the text in pictures.
_ASIDE = OPTIONAL | PICTURES
_ASIDE_FOR_TEXT_ONLY: frozenset[Kind] = _ASIDE | {"table", "formula"}


def page_distances(ballots: Sequence[Ballot]) -> tuple[Pair, ...]:
    @cache
    def body(index: int, kinds: frozenset[Kind]) -> str:
        """One ballot's text, less all that any expert saw as one of these kinds."""
        aside = [block for ballot in ballots for block in ballot.blocks if block.kind in kinds]
        boxes = [box for block in aside if (box := extent([block]))]
        texts = {letters([block]) for block in aside}
        unplaced = {letters([block]) for block in aside if not block.outline}
        return "".join(
            text
            for block in ballots[index].blocks
            if (text := letters([block])) not in (unplaced if block.outline else texts)
            and not any(lies_in(block, box) for box in boxes)
        )

    pairs = []
    for (i, a), (j, b) in combinations(enumerate(ballots), 2):
        by_position = (a.text_only or b.text_only) and extent(a.blocks + b.blocks)
        kinds = _ASIDE_FOR_TEXT_ONLY if by_position else _ASIDE
        # The number of experts stays fixed: one that cannot vote is far from all others.
        distance = 1.0 if a.fault or b.fault else ned(body(i, kinds), body(j, kinds))
        pairs.append(Pair(a.expert, b.expert, distance))
    return tuple(pairs)
