"""Tells what a file is by its content, and opens it so that its pages can be drawn."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pagemill.engine.document import File
from pagemill.engine.errors import Rejected
from pagemill.engine.ingest import pdf, raster
from pagemill.engine.ingest.archives import archive_format
from pagemill.engine.ingest.drawn import MAX_PAGES, Draw, Drawn
from pagemill.engine.ingest.listing import Listed, is_regular, on_disk

ARCHIVES = frozenset({"ZIP", "TAR"})


def survey(listed: Listed, passwords: Sequence[str] = ()) -> File:
    """Identifies a file and counts its pages, without drawing any."""
    with on_disk(listed) as path, _as_rejection():
        format, pages = _identify(path, passwords)
        if format not in ARCHIVES and not 0 < pages <= MAX_PAGES:
            count = f"over {MAX_PAGES:,}" if pages else "no"
            raise Rejected("page_count", f"the file has {count} pages")
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()[:24]
    return File(listed.stamp, content, format, pages)


@contextmanager
def open_document(path: Path, format: str, passwords: Sequence[str] = ()) -> Iterator[Draw]:
    """Opens a file once for a run of its pages. A rejected page does not spoil the others."""
    with ExitStack() as stack:
        with _as_rejection():
            draw = (
                stack.enter_context(pdf.open_pages(path, passwords))
                if format == "PDF"
                else raster.open_pages(path, format)
            )

        def draw_or_reject(number: int, dpi: int) -> Drawn:
            with _as_rejection():
                return draw(number, dpi)

        yield draw_or_reject


def _identify(path: Path, passwords: Sequence[str]) -> tuple[str, int]:
    if not is_regular(path):
        raise Rejected("unreadable", "not a regular file, or a folder that cannot be listed")
    with path.open("rb") as file:
        head = file.read(1029)
    if not head:
        raise Rejected("unreadable", "the file is empty")
    # A PDF's header may come after 1,024 other bytes, as it does in an archive of PDFs.
    if format := archive_format(path, head):
        return format, 0
    if format := raster.image_format(head):
        return format, raster.count_pages(path, format)
    if b"%PDF-" in head:
        return "PDF", pdf.count_pages(path, passwords)
    images = ", ".join(raster.SIGNATURES)
    raise Rejected("unsupported", f"not a PDF, a zip or tar archive, or an image ({images})")


@contextmanager
def _as_rejection() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (Rejected, MemoryError, ImportError):
        raise
    except Exception as error:  # decoders answer damaged bytes with every kind of exception
        raise Rejected("unreadable", " ".join(str(error).split()) or repr(error)) from error
