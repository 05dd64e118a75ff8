"""Gives each document a family and a split, once and for good.

Documents that share a page, exactly or nearly, are one family. One that would tie two splits
together is quarantined, since either choice would show held-out content to training.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from pagemill.engine.document import Member, Split
from pagemill.engine.identity import split_of
from pagemill.engine.recipe import Splits
from pagemill.engine.schemas import to_parquet, to_table
from pagemill.engine.shards import read_records, read_table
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


def admitted_contents(store: Store) -> set[str]:
    tables = (read_table(store, name, ["content"]) for name in store.names("families/*.parquet"))
    return {content for table in tables for content in table["content"].to_pylist()}


def add_members(store: Store, members: Sequence[Member], batch: int) -> bool:
    """False if another run added its batch first, so that these were decided on old facts."""
    name, data = f"families/{batch:08}.parquet", to_parquet(to_table(Member, members))
    store.create(name, data)
    return store.read(name) == data


def group_twins(twins: Iterable[tuple[str, str]]) -> Callable[[str], str]:
    """Names each sheet by the first of all those that show its page, through any chain of twins."""
    parents: dict[str, str] = {}

    def root(sheet: str) -> str:
        while (parent := parents.get(sheet, sheet)) != sheet:
            parents[sheet] = parents.get(parent, parent)
            sheet = parent
        return sheet

    for pair in twins:
        first, second = sorted(map(root, pair))
        parents[second] = first
    return root


def place_documents(
    wanted: Mapping[str, Split | None],
    pages: Mapping[str, Collection[str]],
    past: Iterable[tuple[str, str, Place]],
    splits: Splits,
) -> Placement:
    """`wanted` has this run's documents, each with the split that its source demands, if any.

    `pages` names the new pages of each, and `past` has each page placed before, with its document.
    Pages carry the splits, so that a quarantined document hides no tie between two others.
    """
    known: dict[str, Place] = {}
    claims: dict[str, set[Place]] = defaultdict(set)
    for page, content, place in past:
        known[content] = place
        claims[page].add(place)
    holders: dict[str, list[str]] = defaultdict(list)
    for content in sorted(wanted):
        for page in pages.get(content, ()):
            holders[page].append(content)
    result, claimed = Placement({}, {}), deque(sorted(claims.keys() & holders.keys()))

    def settle(content: str) -> None:
        if content in result.places or content in result.quarantined:
            return
        own = sorted(pages.get(content, ()))
        anchors = [known[content]] if content in known else []
        anchors += sorted(place for page in own for place in claims[page])
        found = {split for _, split in anchors} | set(filter(None, [wanted[content]]))
        if len(found) > 1:
            result.quarantined[content] = f"it would join the splits {' and '.join(sorted(found))}"
            return
        split = found.pop() if found else split_of(content, **splits.model_dump())
        result.places[content] = anchors[0] if anchors else (content, split)
        for page in own:
            if not claims[page]:
                claims[page].add(result.places[content])
                claimed.append(page)

    # Documents with a place or a demand go first, and the rest spread out from them. A document is
    # then quarantined only if it really lies between two splits.
    for content in sorted(wanted, key=lambda c: (c not in known, _PRECEDENCE[wanted[c]], c)):
        while claimed and content not in known and not wanted[content]:
            for holder in holders[claimed.popleft()]:
                settle(holder)
        settle(content)
    return result
