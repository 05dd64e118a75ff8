"""An admitted sheet as a page record, with what its source and its label say of it."""

from collections.abc import Callable
from typing import cast, get_args

from pagemill.engine.document import Capture, Page, Sheet
from pagemill.engine.errors import Rejected
from pagemill.engine.ingest.families import Place
from pagemill.engine.ingest.given import given_blocks, given_markdown
from pagemill.engine.ingest.label_texts import read_label
from pagemill.engine.ingest.labels import Label
from pagemill.engine.ingest.pages import Document, Leaf
from pagemill.engine.recipe import Source
from pagemill.engine.s3_path import Location


def markdown_of(leaf: Leaf, read: Callable[[Location], str] = read_label) -> str | None:
    label, pages = leaf.document.label, leaf.document.file.pages
    return given_markdown(label, leaf.number, pages, read) if label and label.has_text else None


def has_readable_label(document: Document, read: Callable[[Location], str]) -> bool:
    try:
        return bool(markdown_of(Leaf(document, 1), read))
    except Rejected:
        return False


def as_page(leaf: Leaf, sheet: Sheet, place: Place, source: Source, markdown: str | None) -> Page:
    label = leaf.document.label or Label("")
    stated = label.capture if label.capture in set(get_args(Capture)) - {"unknown"} else None
    blocks = () if markdown is None else given_blocks(label, markdown, sheet.width, sheet.height)
    return Page(
        id=sheet.id,
        family=place[0],
        split=place[1],
        source=leaf.document.listed.source,
        number=leaf.number,
        capture=source.capture or cast(Capture | None, stated) or sheet.capture,
        width=sheet.width,
        height=sheet.height,
        pixels=sheet.id,
        origin="given" if blocks else None,
        blocks=blocks,
        complete=bool(blocks) and label.complete,
        collection=leaf.document.collection,
        licence=source.licence or label.licence,
        text=sheet.text,
        flags=sheet.flags,
    )
