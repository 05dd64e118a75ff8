"""Where every page of the latest run is, and why, whether or not that run finished."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import polars as pl
import pyarrow as pa

from pagemill.engine.ingest.pages import Document
from pagemill.engine.ledger import Fate
from pagemill.engine.shards import read_table
from pagemill.engine.store import Store, in_threads
from pagemill.engine.upkeep.forgotten import DETAIL, REASON, read_tombstones
from pagemill.engine.upkeep.journal import JOURNAL, note_table

_TEXT, _INT = pl.String(), pl.Int64()
_LEDGER = pl.Schema(
    {
        "source": _TEXT,
        "page": _INT,
        "outcome": _TEXT,
        "reason": _TEXT,
        "detail": _TEXT,
        "pages": _INT,
    }
)
_PAGES = pl.Schema({**_LEDGER, "id": _TEXT})
_READINGS = "work/annotate-*/*/*"


@dataclass(frozen=True)
class Account:
    """A ledger's rows, each with the id of its page where that is known."""

    rows: pl.DataFrame
    origin: str  # the folder of the run, or of its journal


def note_files(store: Store, documents: Sequence[Document]) -> None:
    fields = {"source": "listed.source", "content": "file.content", "pages": "file.pages"}

    def table() -> pa.Table:
        columns = {name: list(map(attrgetter(field), documents)) for name, field in fields.items()}
        return pl.DataFrame(columns, {"source": _TEXT, "content": _TEXT, "pages": _INT}).to_arrow()

    note_table(store, "files", table)


def note_pages(store: Store, fates: Sequence[Fate], taken: Sequence[tuple[str, int, str]]) -> None:
    """`taken` has the source, the number and the id of each page that the run goes on with."""

    def table() -> pa.Table:
        settled = pl.DataFrame({n: list(map(attrgetter(n), fates)) for n in _LEDGER}, _LEDGER)
        going = pl.DataFrame(taken, {"source": _TEXT, "page": _INT, "id": _TEXT}, orient="row")
        return pl.concat([settled, _pending(going, "not voted", 1)], how="diagonal").to_arrow()

    note_table(store, "pages", table)


def latest_account(store: Store) -> Account | None:
    """From the newest ledger, or from the journal of a later run that has not come so far."""
    ledgers = _by_age(store, "runs", "inputs.jsonl")
    noted = _by_age(store, JOURNAL, "pages.parquet")
    journal = read_frame(store, f"{noted[-1][1]}/pages.parquet") if noted else _PAGES.to_frame()
    if ledgers and (not noted or ledgers[-1][0] >= noted[-1][0]):
        origin = ledgers[-1][1]
        ids = journal.drop_nulls("id").select("source", "page", "id").unique(["source", "page"])
        rows = read_ledger(store, f"{origin}/inputs.jsonl")
        rows = rows.join(ids, on=["source", "page"], how="left")
    elif noted:
        rows = _provisional(store, origin := noted[-1][1], journal)
    else:
        return None
    return Account(rows.sort("source", "page", "reason", nulls_last=True), origin)


def read_ledger(store: Store, name: str) -> pl.DataFrame:
    return parse_ledger(store.read(name))


def parse_ledger(data: bytes) -> pl.DataFrame:
    return pl.read_ndjson(data, schema=_LEDGER) if data else _LEDGER.to_frame()


def read_frame(store: Store, name: str, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.DataFrame(read_table(store, name, columns))


def as_forgotten(rows: pl.DataFrame, which: pl.Expr) -> pl.DataFrame:
    said = {"outcome": "rejected", "reason": REASON, "detail": DETAIL}
    return rows.with_columns(
        pl.when(which).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in said.items()
    )


def by_reason(rows: pl.DataFrame) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    totals = rows.group_by("outcome", "reason").agg(pl.col("pages").sum())
    for outcome, reason, pages in totals.sort("outcome", -pl.col("pages"), "reason").rows():
        counts.setdefault(outcome, {})[reason] = pages
    return counts


def look_up(rows: pl.DataFrame, names: Sequence[str], page: int | None) -> pl.DataFrame:
    """By a page's id, a file's path, a folder or an archive, or else by the end of a path."""
    source = pl.col("source")
    within = pl.any_horizontal(source.str.starts_with(f"{name.rstrip('/')}/") for name in names)
    found = rows.filter(source.is_in(names) | pl.col("id").is_in(names) | within)
    if found.is_empty():
        found = rows.filter((source + "/").str.contains(f"/{names[0].strip('/')}/", literal=True))
    if page is None:
        return found
    own = pl.col("page").eq_missing(page)
    # A page that has no row of its own is among those that its file's row counts.
    among = pl.col("page").is_null() & (pl.col("pages").sum().over("source") >= page)
    return found.filter(own | (among & ~own.any().over("source")))


def readings_of(store: Store, ids: Sequence[str]) -> dict[str, list[dict[str, str]]]:
    """Which models have read each page, and how each stopped."""

    def read(name: str) -> pl.DataFrame:
        rows = read_frame(store, name, ["subject", "model", "stop"])
        return rows.filter(pl.col("subject").is_in(ids))

    found: dict[str, list[dict[str, str]]] = {}
    for rows in in_threads(read, store.names(f"{_READINGS}/records.parquet") if ids else []):
        for page, model, stop in rows.iter_rows():
            found.setdefault(page, []).append({"model": model, "stop": stop})
    return found


def _by_age(store: Store, top: str, file: str) -> list[tuple[float, str]]:
    written = ((at, name.rpartition("/")) for name, _, at in store.listing(top))
    return sorted((at, folder) for at, (folder, _, name) in written if name == file)


def _provisional(store: Store, folder: str, noted: pl.DataFrame) -> pl.DataFrame:
    counted = noted.group_by("source").agg(counted=pl.col("pages").sum())
    files = read_frame(store, f"{folder}/files.parquet").group_by("source").agg(pl.sum("pages"))
    left = pl.col("pages") - pl.col("counted").fill_null(0)
    undrawn = _pending(files.join(counted, on="source", how="left"), "not chosen yet", left)
    rows = pl.concat([noted, undrawn.drop("counted").filter(pl.col("pages") > 0)], how="diagonal")
    indexes = store.names(f"{_READINGS}/index.parquet")
    read = [pl.Series("item", [], _TEXT)]
    read += in_threads(lambda name: read_frame(store, name, ["item"])["item"], indexes)
    unread = pl.col("id").is_not_null() & ~pl.col("id").is_in(pl.concat(read).implode())
    reason = pl.when(unread & (pl.col("reason") == "not voted")).then(pl.lit("not read"))
    gone = [source for each in read_tombstones(store) for source in each.sources]
    rows = rows.with_columns(reason=reason.otherwise("reason"))
    return as_forgotten(rows, pl.col("source").is_in(gone) & (pl.col("reason") == "not chosen yet"))


def _pending(rows: pl.DataFrame, reason: str, pages: pl.Expr | int) -> pl.DataFrame:
    return rows.with_columns(
        outcome=pl.lit("pending"), reason=pl.lit(reason), detail=pl.lit(""), pages=pages
    ).cast({"pages": _INT})
