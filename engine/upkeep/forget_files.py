"""From what the user names to documents, and from documents to the store's copies of them."""

import hashlib
import os
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import PurePosixPath
from typing import BinaryIO, cast

import polars as pl

from pagemill.engine.errors import UserError
from pagemill.engine.formats.page_folder import METADATA
from pagemill.engine.identity import digest
from pagemill.engine.ingest.listing import as_text
from pagemill.engine.s3_path import Location, location
from pagemill.engine.store import Store, in_threads
from pagemill.engine.synth.html.files import html_family
from pagemill.engine.upkeep.forgotten import LINEAGE, read_tombstones
from pagemill.engine.upkeep.journal import JOURNAL
from pagemill.engine.upkeep.mentions import columns_of, is_draft
from pagemill.engine.upkeep.whereabouts import read_frame

_ARCHIVE = re.compile(r"\.(zip|cbz|tar|tgz|tbz2?|txz|tar\.\w+)$", re.IGNORECASE)
_TEXT, _INT = pl.String(), pl.Int64()
FILES = {"source": _TEXT, "content": _TEXT, "pages": _INT}


@dataclass(frozen=True)
class Named:
    sources: set[str]
    contents: set[str]
    pages: set[str]
    leaves: set[str]  # the items under which its pages were, or would be, drawn
    relatives: list[str]  # the other documents of its family


def spellings(given: str) -> list[str]:
    """The names that a ledger may have for what the user typed, that one first."""
    if "://" in given:
        return [str(_place(given))]
    path = _place(given)
    forms = given, path, os.path.normpath(path), os.path.realpath(path)
    return list(dict.fromkeys(map(as_text, forms)))


def identify(store: Store, given: Sequence[str]) -> Named:
    """All that has ever been under these names, and every other name that it has had."""
    files = distinct_rows(store, listings(store), **FILES)
    members = _rows(
        store, "families/*.parquet", sheet=_TEXT, shard=_TEXT, content=_TEXT, family=_TEXT
    )
    members = members.filter(pl.col("shard") != "")
    html = _recorded(store, "html")
    recorded = pl.concat([_recorded(store, "pages"), html])
    # Stores from before the journal tie a name to its content only through its pages. A page that
    # several files show does not say which of them was meant.
    owned = members.filter(pl.len().over("sheet") == 1)
    tied = recorded.join(owned, left_on="id", right_on="sheet").select("source", "content")
    known = pl.concat([files.select("source", "content"), tied]).unique()
    tombstones = read_tombstones(store)

    sources: set[str] = set()
    contents: set[str] = set()
    pages: set[str] = set()
    for each in given:
        names = spellings(each)
        meant = _meant(names)
        own = {*known.filter(meant)["content"], *_contents_now(store, each)}
        shown = set(recorded.filter(meant)["id"])
        again = [t for t in tombstones if {*names} & {*t.sources} or own & {*t.contents}]
        if not own and not shown and not again:
            raise UserError(
                f"{names[0]} is neither a file nor a source that the store has read; "
                "name it as pagemill status --list does"
            )
        sources.add(as_text(_place(each)))
        sources.update(
            known.filter(meant)["source"],
            recorded.filter(meant)["source"],
            *(old.sources for old in again),
        )
        contents.update(own, *(old.contents for old in again))
        pages.update(shown, *(old.pages for old in again))
        contents.update(html.filter(meant)["family"])
    # An HTML file's pages bear the name that it had when it was first compiled.
    compiled = html.filter(pl.col("family").is_in({*contents, *map(html_family, contents)}))
    sources.update(compiled["source"])
    pages.update(compiled["id"])
    held = pl.col("content").is_in(contents)
    # A name that it once had may have been another document's too.
    sources.update(known.filter(held.all().over("source"))["source"])
    pages.update(members.filter(held)["sheet"])
    counts = [files.select("content", "pages")] + [
        _rows(store, pattern, content=_TEXT, pages=_INT)
        for pattern in ("work/survey/*/*/records.parquet", "surveyed/*/*.parquet")
    ]
    leaves = {
        digest(content, number, may_turn)
        for content, count in pl.concat(counts).filter(held).drop_nulls().unique().rows()
        for number in range(1, count + 1)
        for may_turn in (False, True)
    }
    kin = members.filter(held.any().over("family") & ~held)
    relatives = sorted(set(known.join(kin, on="content", how="semi")["source"]) - sources)
    return Named(sources, contents, pages, leaves, relatives)


def listings(store: Store) -> list[str]:
    """The tables of `FILES` that runs have left."""
    patterns = f"{JOURNAL}/*/files.parquet", f"{LINEAGE}/files/*.parquet"
    return [name for pattern in patterns for name in store.names(pattern)]


def unpacked_copies(store: Store, contents: Set[str]) -> list[str]:
    """The members with these contents and their labels, in an order that is safe to delete in.

    An archive that has one inside a further archive, or in a file of many labels, goes whole.
    """
    listed = [name for name, _, _ in store.listing("unpacked") if not is_draft(name)]
    members = [name for name in listed if name.split("/")[2] == "members"]
    content_of = dict(zip(members, in_threads(lambda n: _stored(store, n), members), strict=True))
    gone = {name for name, content in content_of.items() if content in contents}
    holders = {name.split("/")[1] for name in gone} | {
        name.split("/")[1] for name in listed
    } & contents
    labelled = (name for name in members if name.endswith((f"/{METADATA}", ".json")))
    whole = holders & ({name.split("/")[1] for name in labelled} | contents)
    while outer := {n.split("/")[1] for n, c in content_of.items() if c in holders} - whole:
        whole |= outer
        holders |= outer
    beside = {f"{base}.md" for n in gone for base in (n, PurePosixPath(n).with_suffix(""))}
    doomed = [n for n in listed if n in gone or n in beside or n.split("/")[1] in whole]
    # The copies by which the rest were found go last, so that an interrupted deletion is resumed.
    return sorted(
        doomed, key=lambda n: (n not in content_of, n in gone, content_of.get(n) in holders)
    )


def _place(given: str) -> Location:
    try:
        return location(given).absolute()
    except ValueError as error:
        raise UserError(str(error)) from None


def _meant(names: Sequence[str]) -> pl.Expr:
    source = pl.col("source")
    inside = [source.str.starts_with(f"{name}/") for name in names if _ARCHIVE.search(name)]
    return pl.any_horizontal(source.is_in(names), *inside)


def _contents_now(store: Store, given: str) -> set[str]:
    """Of the file as it is, with its members if it is an archive that the store has unpacked."""
    path = _place(given)
    if not path.is_file():
        if path.is_dir():
            raise UserError(f"{as_text(given)} is a folder; name the files in it")
        return set()
    with path.open("rb") as file:
        found = [_content(file)]
    for content in found:
        names = [name for name, _, _ in store.listing(f"unpacked/{content}/members")]
        found += {_stored(store, name) for name in names} - set(found)
    return set(found)


def _stored(store: Store, name: str) -> str:
    with store.open(name) as file:
        return _content(file)


def _content(file: BinaryIO) -> str:
    return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()[:24]


def _recorded(store: Store, stage: str) -> pl.DataFrame:
    patterns = f"work/{stage}/*/*/records.parquet", f"{LINEAGE}/{stage}/*.parquet"
    return pl.concat(_rows(store, each, source=_TEXT, id=_TEXT, family=_TEXT) for each in patterns)


def _rows(store: Store, pattern: str, **columns: pl.DataType) -> pl.DataFrame:
    return distinct_rows(store, store.names(pattern), **columns)


def distinct_rows(store: Store, names: Sequence[str], **columns: pl.DataType) -> pl.DataFrame:
    def read(name: str) -> pl.DataFrame:
        fits = columns.keys() <= set(columns_of(store, name).names)
        return read_frame(store, name, list(columns)) if fits else rows.clear()

    rows, fresh = pl.Schema(columns).to_frame(), 0
    for part in in_threads(read, names):
        rows = pl.concat([rows, part.select(*columns).cast(rows.schema)])
        if (fresh := fresh + len(part)) > len(rows) // 2:  # each night lists much the same files
            rows, fresh = rows.unique(), 0
    return rows.unique()
