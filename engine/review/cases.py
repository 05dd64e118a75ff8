"""The voted pages of the last run, from which pages are chosen for people."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import cast

from pagemill.engine.consensus.ballots import Ballot, cast_ballot
from pagemill.engine.document import Case, Page, Reading, Verdict
from pagemill.engine.errors import UserError
from pagemill.engine.experts import Adapter
from pagemill.engine.identity import digest
from pagemill.engine.schemas import to_parquet, to_table
from pagemill.engine.shards import load, load_images, read_records
from pagemill.engine.store import Store

_LATEST = "review/latest-cases"


def write_cases(store: Store, cases: Sequence[Case]) -> None:
    name = digest(cases)
    store.create(f"review/cases/{name}.parquet", to_parquet(to_table(Case, cases)))
    store.replace(_LATEST, name.encode())


def read_cases(store: Store) -> list[Case]:
    if not store.exists(_LATEST):
        raise UserError(f"no page in {store.url()} has been voted on; run a recipe --until vote")
    return read_records(store, Case, f"review/cases/{store.read(_LATEST).decode()}.parquet")


def load_cases(
    store: Store, cases: Sequence[Case]
) -> Iterator[tuple[Page, bytes, Verdict, list[Ballot]]]:
    """For each case, its page, the page's image, its verdict and its ballots."""
    refs = [case.page for case in cases]
    return zip(
        load(store, Page, refs),
        load_images(store, refs),
        load(store, Verdict, [case.verdict for case in cases]),
        load_ballots(store, cases),
        strict=True,
    )


def load_ballots(store: Store, cases: Sequence[Case]) -> list[list[Ballot]]:
    """For each case, a ballot for each of its voters."""
    refs = [voter.reading for case in cases for voter in case.voters]
    readings, pages = iter(load(store, Reading, refs)), load(store, Page, [c.page for c in cases])
    return [
        [
            cast_ballot(
                v.name, cast(Adapter, v.adapter), r.reply, r.stop, (page.width, page.height)
            )
            for v, r in zip(case.voters, islice(readings, len(case.voters)), strict=True)
        ]
        for case, page in zip(cases, pages, strict=True)
    ]
