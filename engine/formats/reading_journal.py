"""Writes a folder of readings page by page, so that an interrupted command loses none."""

import fcntl
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pagemill.engine.consensus.ballots import cast_ballot
from pagemill.engine.document import Block, Reject
from pagemill.engine.errors import UserError
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.formats.page_folder import REJECTS, json_line
from pagemill.engine.formats.reading_folder import READINGS, ReadingRow, read_readings


@dataclass
class Journal:
    folder: Path
    rows: dict[str, ReadingRow]
    faults: dict[str, str] = field(default_factory=dict)  # "" for a usable reply

    def add(self, row: ReadingRow) -> None:
        with (self.folder / READINGS).open("ab") as file:
            file.write(json_line(row.model_dump()).encode())
        self.rows[row.id] = row
        self.show(row)

    def show(self, row: ReadingRow) -> None:
        """Writes a usable reply's Markdown, unless it is there already."""
        ballot = cast_ballot(row.model, row.adapter, row.reply, row.stop, (row.width, row.height))
        self.faults[row.id] = ballot.fault
        if not ballot.fault and not (path := self.folder / f"{row.id}.md").exists():
            blocks = ballot.blocks
            if ballot.text_only:  # its blocks are words or lines, and would each be a paragraph
                blocks = (Block("b0", "text", " ".join(block.text for block in blocks)),)
            _replace(path, [f"{write_markdown(blocks)}\n"])

    def forget(self, ids: Sequence[str]) -> None:
        for id in ids:
            (self.folder / f"{id}.md").unlink(missing_ok=True)
            del self.rows[id]
        if ids:
            self._rewrite()

    def finish(self, rejects: Iterable[Reject]) -> Counter[str]:
        """Puts the rows in order, and counts this command's pages by fault."""
        self._rewrite()
        ordered = sorted(rejects, key=lambda each: each.source)
        _replace(self.folder / REJECTS, (json_line(asdict(each)) for each in ordered))
        return Counter(self.faults.values())

    def _rewrite(self) -> None:
        lines = (json_line(self.rows[id].model_dump()) for id in sorted(self.rows))
        _replace(self.folder / READINGS, lines)


@contextmanager
def open_journal(folder: Path, request: str) -> Iterator[Journal]:
    path = folder / READINGS
    if folder.is_file() or (any(folder.glob("[!.]*")) and not path.exists()):
        raise UserError(f"{folder} holds other files; name a new folder for --out")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another command is writing to {folder}; wait for it") from None
        _end_last_line(path)
        rows = {row.id: row for row in read_readings(path)}
        if other := next((row for row in rows.values() if row.request != request), None):
            raise UserError(
                f"{folder} holds readings by {other.model} under other settings; "
                "name a new folder for --out"
            )
        yield Journal(folder, rows)


def _end_last_line(path: Path) -> None:
    """A killed command may leave half a row."""
    with path.open("a+b") as file:
        file.seek(0)
        last = b"\n"
        for line in file:
            last = line
        # Other line ends or another encoding are an editor's doing, and the rows are whole.
        if not last.endswith(b"\n") and b"\r" not in last and b"\0" not in last:
            try:
                json.loads(last)
                file.write(b"\n")
            except ValueError:
                file.truncate(file.tell() - len(last))


def _replace(path: Path, parts: Iterable[str]) -> None:
    with (draft := path.with_name(".draft")).open("wb") as file:
        file.writelines(part.encode() for part in parts)
        if path.name == READINGS:  # the one file that cannot be made again for free
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)
