"""What the store remembers of what it forgot: enough digests to refuse it when it comes back."""

from collections.abc import Collection
from dataclasses import dataclass

from pydantic import BaseModel

from pagemill.engine.identity import digest
from pagemill.engine.store import Store

FORGOTTEN, DESCENT, LINEAGE = "forgotten", "descent", "lineage"
REASON, DETAIL = "forgotten", "removed with pagemill forget"


class Tombstone(BaseModel):
    sources: list[str]  # every name under which the store knew it
    contents: list[str]
    pages: list[str]  # as drawn, which another file may show too
    ids: list[str]  # of all that came of them, by which releases are searched
    finished: bool = False


@dataclass(frozen=True)
class Forgotten:
    contents: frozenset[str]
    pages: frozenset[str]


def write_tombstone(store: Store, tombstone: Tombstone) -> None:
    name = digest(tombstone.contents, tombstone.pages)
    store.replace(f"{FORGOTTEN}/{name}.json", tombstone.model_dump_json().encode())


def read_tombstones(store: Store) -> list[Tombstone]:
    names = store.names(f"{FORGOTTEN}/*.json")
    return [Tombstone.model_validate_json(store.read(name)) for name in names]


def read_forgotten(store: Store) -> Forgotten:
    tombstones = read_tombstones(store)
    return Forgotten(
        frozenset(content for each in tombstones for content in each.contents),
        frozenset(page for each in tombstones for page in each.pages),
    )


def note_descent(store: Store, parents: Collection[str], items: Collection[str]) -> None:
    """For items of work that may take from any of some pages, and whose records name none."""
    if parents and items:
        text = "\n".join(" ".join(sorted(each)) for each in (parents, items))
        store.create(f"{DESCENT}/{digest(text)}.txt", text.encode())


def read_descents(store: Store) -> list[tuple[set[str], set[str]]]:
    """Each as its parents and its items."""
    texts = (store.read(name).decode().partition("\n") for name in store.names(f"{DESCENT}/*.txt"))
    return [(set(parents.split()), set(items.split())) for parents, _, items in texts]
