"""The samples on offer to Stage II: those of Stage I, and those of resolved three-way disputes.

The second list is kept beside the Stage I release and not in it, so that resolving a dispute does
not rename that release and train it again.
"""

from collections.abc import Mapping

from pagemill.engine.release import read_manifest
from pagemill.engine.samples.pool import write_pool
from pagemill.engine.shards import Done
from pagemill.engine.store import Store


def offer_to_stage_two(store: Store, first: str, pages: Mapping[str, Done]) -> None:
    store.replace(_pointer(first), write_pool(store, pages).encode())


def stage_two_pool(store: Store, first: str) -> str:
    if store.exists(_pointer(first)):
        return store.read(_pointer(first)).decode()
    return read_manifest(store, first).lineage.pool


def _pointer(first: str) -> str:
    return f"pools/latest-after-{first}"
