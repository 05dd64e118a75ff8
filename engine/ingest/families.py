"""Gives each document a family and a split, once and for good.

Documents that share a page, exactly or nearly, are one family. One that would tie two splits
together is quarantined, since either choice would show held-out content to training.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pagemill.engine.document import Member, Split
from pagemill.engine.identity import split_of
from pagemill.engine.recipe import Splits
from pagemill.engine.schemas import to_parquet, to_table
from pagemill.engine.shards import read_records
from pagemill.engine.store import Store

Place = tuple[str, Split]
"""A family and its split."""

_PRECEDENCE = {"eval": 0, "probe": 1, "train": 2, None: 3}


@dataclass(frozen=True)
class Placement:
    places: dict[str, Place]  # by the document's content
    quarantined: dict[str, str]  # each with why


def read_members(store: Store) -> tuple[list[Member], int]:
    """Every member so far, and the number of batches in which they came."""
    names = store.names("families/*.parquet")
    return [member for name in names for member in read_records(store, Member, name)], len(names)


def add_members(store: Store, members: Sequence[Member], batch: int) -> bool:
    """False if another run added its batch first, so that these were decided on old facts."""
    name, data = f"families/{batch:08}.parquet", to_parquet(to_table(Member, members))
    store.create(name, data)
    return store.read(name) == data


def place_documents(
    wanted: Mapping[str, Split | None],
    known: Mapping[str, Place],
    ties: Iterable[tuple[str, str]],
    splits: Splits,
) -> Placement:
    """`wanted` has this run's documents, each with the split that its source demands, if any.

    A tie runs from a document to another that has one of its new pages.
    """
    neighbours: dict[str, set[str]] = defaultdict(set)
    reaching: dict[str, set[str]] = defaultdict(set)
    for a, b in ties:
        neighbours[a].add(b)
        neighbours[b].add(a)
        reaching[a].add(b)
    places, quarantined = dict(known), {}

    def settle(content: str) -> None:
        near = reaching[content] if content in known else neighbours[content]
        anchors = sorted(places[each] for each in near | {content} if each in places)
        found = {split for _, split in anchors}
        if demanded := wanted[content]:
            found.add(demanded)
        if len(found) > 1:
            quarantined[content] = f"it would join the splits {' and '.join(sorted(found))}"
        elif content not in known:
            split = found.pop() if found else split_of(content, **splits.model_dump())
            places[content] = anchors[0] if anchors else (content, split)

    # Documents with a place or a demand go first, and the rest spread out from them. A document is
    # then quarantined only if it really lies between two splits.
    order = sorted(wanted, key=lambda each: (each not in known, _PRECEDENCE[wanted[each]], each))
    anchored = [each for each in order if each in known or wanted[each]]
    for content in anchored:
        settle(content)
    settled = set(anchored)

    def spread(seeds: Iterable[str]) -> None:
        queue = deque(seeds)
        while queue:
            for content in sorted(neighbours[queue.popleft()] - settled):
                if content in wanted:
                    settled.add(content)
                    settle(content)
                    if content in places:
                        queue.append(content)

    spread(sorted(places))
    for content in order:
        if content not in settled:
            settled.add(content)
            settle(content)
            spread([content] if content in places else [])
    kept = {each: places[each] for each in wanted if each not in quarantined}
    return Placement(kept, quarantined)
