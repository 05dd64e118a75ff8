"""A page folder: images, `metadata.jsonl` and `rejects.jsonl`, as Hugging Face's `imagefolder`."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath

from pagemill.engine.document import Kind, Outline
from pagemill.engine.errors import UserError
from pagemill.engine.s3_path import Location
from pagemill.engine.textfiles import Json, Printed, parse_records, read_text

METADATA, REJECTS = "metadata.jsonl", "rejects.jsonl"


class RowBlock(Json):
    id: str = ""
    kind: Kind
    markdown: Printed
    outline: Outline | None = None
    rotation: int = 0


class Row(Json):
    file_name: str = ""
    id: str | None = None
    source: str | None = None
    page: int | None = None
    markdown: Printed | None = None
    blocks: list[RowBlock] | None = None
    family: str | None = None
    capture: str | None = None
    licence: str | None = None

    @property
    def name(self) -> str:
        return self.id or PureWindowsPath(self.file_name).stem

    @property
    def faithful_blocks(self) -> list[RowBlock]:
        """The blocks, unless somebody has corrected the Markdown and left them as they were."""
        blocks = self.blocks or []
        same = " ".join(block.markdown for block in blocks).split() == (self.markdown or "").split()
        return blocks if same else []


def read_rows(metadata: Location, read: Callable[[Location], str] = read_text) -> Iterator[Row]:
    return parse_records(Row, read(metadata), metadata, "a page")


def has_metadata(folder: Path) -> bool:
    return (folder / METADATA).exists() or any(map(is_metadata, folder.iterdir()))


def is_metadata(path: Location) -> bool:
    """Under a name that only Windows takes for the right one, its labels would be passed over."""
    if path.name != METADATA and path.name.lower().removesuffix(".txt") == METADATA:
        raise UserError(f"{path} is not read under that name; rename it to {METADATA}")
    return path.name == METADATA


def json_line(row: dict[str, object]) -> str:
    text = json.dumps(row, ensure_ascii=False)
    for separator in "\x85\u2028\u2029":  # which many readers take for the end of a line
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text + "\n"
