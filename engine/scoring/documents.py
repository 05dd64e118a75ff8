"""Which pages of a truth come from one document. Their errors are not independent."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pagemill.engine.document import FURNITURE
from pagemill.engine.errors import UserError
from pagemill.engine.filenames import composed
from pagemill.engine.identity import digest
from pagemill.engine.ingest.families import group_twins
from pagemill.engine.metrics.text import printed
from pagemill.engine.scoring.pages import Truth
from pagemill.engine.textfiles import Json, parse_records, read_text

# As `pagemill ingest` and OmniDocBench name a document's pages.
_NUMBERED = re.compile(r"(.+?)(?:_p\d{4,}|\.pdf_\d+|_page_\d+)")
_SERIAL = re.compile(r"(.*?)(\d{1,18})")
_RUNNING_HEAD = 8  # letters at least, or "Page" and "Chapter" would tie strangers


class _Entry(Json):
    id: str
    document: str


def read_documents(path: Path) -> dict[str, str]:
    documents: dict[str, str] = {}
    for each in parse_records(_Entry, read_text(path), path, "an id with its document"):
        if documents.setdefault(composed(each.id), each.document) != each.document:
            raise UserError(f"{path} puts the page {each.id} in two documents; remove one")
    return documents


def families(truths: Sequence[Truth], stated: Mapping[str, str]) -> list[str]:
    """For each page, a name that it shares with the other pages of its document."""
    sizes = Counter(truth.size for truth in truths)
    telling = {size for size, count in sizes.items() if size and count <= len(truths) / 2}
    root = group_twins(
        (f"page {n}", sign)
        for n, truth in enumerate(truths)
        for sign in _signs(truth, stated, sized=truth.size in telling)
    )
    return [digest(root(f"page {n}")) for n in range(len(truths))]


def _signs(truth: Truth, stated: Mapping[str, str], *, sized: bool) -> Iterator[str]:
    """A false tie only widens the intervals, and a missed one makes chance look significant."""
    if body := printed(block for block in truth.blocks if block.kind not in FURNITURE):
        yield f"text {digest(body)}"
    if document := stated.get(truth.id) or truth.document:
        yield f"document {document}"
        return
    if numbered := _NUMBERED.fullmatch(truth.id):
        yield f"name {numbered[1]}"
    elif sized and (serial := _SERIAL.fullmatch(truth.id)):
        for number in (int(serial[2]), int(serial[2]) + 1):
            yield f"run {serial[1]} {number} {truth.size}"
    for block in truth.blocks:
        head = "".join(filter(str.isalpha, block.text)) if block.kind in FURNITURE else ""
        if len(head) >= _RUNNING_HEAD:
            yield f"head {head}"
