"""`pagemill ingest`, start-up included, beside one `pdftoppm -png` for each page (olmOCR's way).

The peer needs Poppler's tools, and its rows are left out without them.
"""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pypdfium2 as pdfium
from PIL import Image, ImageDraw

from benchmarks.meter import Usage, measure
from benchmarks.table import PAGEMILL, SHARED, Row
from pagemill.engine.synth.examples import write_examples


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_examples(scratch)
        if real := sorted(SHARED.glob("dpbench/pages/*.pdf")):
            yield from _beside_poppler(real, scratch)
        for pages in (100, 1000):
            book = pdfium.PdfDocument.new()
            book.import_pages(pdfium.PdfDocument(scratch / "report.pdf"), [0] * pages)
            book.save(scratch / "book.pdf")
            yield from _scaling(f"a PDF of {pages:,} pages", scratch / "book.pdf", pages, scratch)
        (folder := scratch / "files").mkdir()
        for files in (1000, 10_000):
            for number in range(files):
                image = Image.new("L", (300, 200), "white")
                ImageDraw.Draw(image).text((20, 80), f"Receipt {number}", "black")
                image.save(folder / f"{number}.png")
            yield from _scaling(f"{files:,} small images", folder, files, scratch)


def poppler_seconds(pdfs: list[Path], pages: int) -> float:
    """For each of the files' first `pages`, with one process for a file."""
    calls = (measure("pdftoppm", "-png", "-r", 150, "-l", pages, pdf) for pdf in pdfs)
    return sum(each.cpu for each in calls) / len(pdfs) / pages


def _beside_poppler(pdfs: list[Path], scratch: Path) -> Iterator[Row]:
    theirs = 1000 * poppler_seconds(pdfs, 1) if shutil.which("pdftoppm") else None
    ours = 1000 * _ingest([*pdfs, "--keep-all"], scratch).cpu / len(pdfs)
    yield Row(
        f"ingest --keep-all, {len(pdfs)} real PDFs", ours, "CPU ms a page", "pdftoppm", theirs
    )
    ours = 1000 * _ingest(pdfs, scratch).cpu / len(pdfs)
    yield Row(f"ingest, {len(pdfs)} real PDFs", ours, "CPU ms a page")


def _scaling(subject: str, path: Path, pages: int, scratch: Path) -> Iterator[Row]:
    used = _ingest([path, "--keep-all"], scratch)
    yield Row(f"ingest --keep-all, {subject}", 1000 * used.cpu / pages, "CPU ms a page")
    yield Row(f"ingest --keep-all, {subject}", used.peak / 1e6, "MB at peak")


def _ingest(arguments: Sequence[Path | str], scratch: Path) -> Usage:
    with tempfile.TemporaryDirectory(dir=scratch) as out:
        return measure(PAGEMILL, "ingest", *arguments, "--out", out, "--workers", 1)
