"""The text of label files, so that a run need not read an unchanged one again."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

import pyarrow as pa
import pyarrow.parquet as pq

from pagemill.engine.ingest.listing import Listed, stamp
from pagemill.engine.ledger import Fate
from pagemill.engine.s3_path import Location
from pagemill.engine.schemas import to_parquet
from pagemill.engine.store import Store
from pagemill.engine.textfiles import read_text
from pagemill.engine.upkeep.forgotten import FORGOTTEN, REASON

LABELS = "labels/texts.parquet"
_SCHEMA = pa.schema({"stamp": pa.string(), "text": pa.large_string()})


def read_label(path: Location) -> str:
    return _read(path, stamp(path))


@lru_cache(maxsize=2)  # the pages of one document come together
def _read(path: Location, stamp: str) -> str:
    return read_text(path)


class LabelTexts:
    """Those that the last run used, by stamp. With no store, every file is read."""

    def __init__(self, store: Store | None = None) -> None:
        self.store = store
        self.known: dict[str, str] = {}
        self.used: dict[str, tuple[str, str]] = {}  # a source and its text
        self.listed: dict[Location, Listed] = {}
        self.labelled_by: dict[str, str] = {}
        self.listed_at = 0.0
        if store:
            with suppress(FileNotFoundError):
                table = pq.ParquetFile(pa.BufferReader(store.read(LABELS))).read()
                self.known = dict(zip(*table.to_pydict().values(), strict=True))

    def note_files(self, files: Iterable[Listed]) -> None:
        if self.store:
            self.listed |= {each.path: each for each in files}
            self.listed_at = time.monotonic()

    def note_owners(self, labelled_by: Mapping[str, str]) -> None:
        """The source of each document's label, by the document's own."""
        if self.store:
            self.labelled_by |= labelled_by

    def read(self, path: Location) -> str:
        if not (listed := self.listed.get(path)):
            return read_label(path)
        if listed.stamp in self.used:
            return self.used[listed.stamp][1]
        if (text := self.known.get(listed.stamp)) is None:
            # As `let_settle`: a later write must not be able to hide behind this stamp.
            time.sleep(max(0, self.listed_at + listed.tick - time.monotonic()))
            text = read_text(path)
            if stamp(path) != listed.stamp:
                return text
        self.used[listed.stamp] = listed.source, text
        return text

    def keep(self, fates: Sequence[Fate]) -> None:
        """Not a file that labels a forgotten page, or may, since it names one that is not there."""
        assert self.store
        barred = {self.labelled_by.get(fate.source) for fate in fates if fate.reason == REASON}
        if self.store.exists(FORGOTTEN):
            barred |= {fate.source for fate in fates if fate.reason == "bad_label"}
        texts = {key: text for key, (source, text) in self.used.items() if source not in barred}
        if texts.keys() != self.known.keys():
            table = pa.table([list(texts), list(texts.values())], schema=_SCHEMA)
            self.store.replace(LABELS, to_parquet(table))
