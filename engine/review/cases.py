"""The voted pages of the last run, from which pages are chosen for people."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import islice
from typing import cast

import pyarrow.parquet as pq

from pagemill.engine.consensus.ballots import Ballot, cast_ballot
from pagemill.engine.document import Case, Page, Reading, Verdict, Voter
from pagemill.engine.errors import UserError
from pagemill.engine.experts import Adapter
from pagemill.engine.identity import image_digest
from pagemill.engine.schemas import SCHEMAS, to_table
from pagemill.engine.shards import load, load_images, read_records
from pagemill.engine.store import Store

_LATEST = "review/latest-cases"
_AT_ONCE = 1024  # a case takes kilobytes on its way to a table


def write_cases(store: Store, cases: Sequence[Case]) -> None:
    with pq.ParquetWriter(file := BytesIO(), SCHEMAS[Case]) as writer:
        for start in range(0, len(cases), _AT_ONCE):
            writer.write_table(to_table(Case, cases[start : start + _AT_ONCE]))
    name = image_digest(file.getvalue())
    store.create(f"review/cases/{name}.parquet", file.getvalue())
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
    pages, verdicts = load(store, Page, refs), load(store, Verdict, [c.verdict for c in cases])
    ballots = load_ballots(store, pages, [case.voters for case in cases])
    return zip(pages, load_images(store, refs), verdicts, ballots, strict=True)


def load_ballots(
    store: Store, pages: Sequence[Page], voters: Sequence[Sequence[Voter]]
) -> Iterator[list[Ballot]]:
    """For each page, a ballot for each of its voters."""
    readings = iter(load(store, Reading, [voter.reading for own in voters for voter in own]))
    for page, own in zip(pages, voters, strict=True):
        size = page.width, page.height
        yield [
            cast_ballot(voter.name, cast(Adapter, voter.adapter), reading.reply, reading.stop, size)
            for voter, reading in zip(own, islice(readings, len(own)), strict=True)
        ]
