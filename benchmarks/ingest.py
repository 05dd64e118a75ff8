"""`pagemill ingest`, start-up included, beside one `pdftoppm -png` for each page (olmOCR's way).

The peer needs Poppler's tools, and its rows are left out without them.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pypdfium2 as pdfium
from PIL import Image, ImageDraw

from benchmarks.table import PAGEMILL, SHARED, Row, cpu_seconds
from pagemill.engine.synth.examples import write_examples

# Run from a small process, since a child starts with its parent's peak.
_REPORT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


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


def _beside_poppler(pdfs: list[Path], scratch: Path) -> Iterator[Row]:
    def poppler() -> None:
        for pdf in pdfs:
            command = ["pdftoppm", "-png", "-r", "150", "-f", "1", "-l", "1", pdf]
            subprocess.run(command, check=True, capture_output=True)

    theirs = 1000 * cpu_seconds(poppler) / len(pdfs) if shutil.which("pdftoppm") else None
    ours = 1000 * cpu_seconds(partial(_ingest, [*pdfs, "--keep-all"], scratch)) / len(pdfs)
    yield Row(
        f"ingest --keep-all, {len(pdfs)} real PDFs", ours, "CPU ms a page", "pdftoppm", theirs
    )
    ours = 1000 * cpu_seconds(partial(_ingest, pdfs, scratch)) / len(pdfs)
    yield Row(f"ingest, {len(pdfs)} real PDFs", ours, "CPU ms a page")


def _scaling(subject: str, path: Path, pages: int, scratch: Path) -> Iterator[Row]:
    peaks: list[int] = []
    seconds = cpu_seconds(lambda: peaks.append(_ingest([path, "--keep-all"], scratch)))
    yield Row(f"ingest --keep-all, {subject}", 1000 * seconds / pages, "CPU ms a page")
    yield Row(f"ingest --keep-all, {subject}", peaks[0] / 1000, "MB at peak")


def _ingest(arguments: list[Path | str], scratch: Path) -> int:
    """The peak memory of its largest process, in kB on Linux."""
    with tempfile.TemporaryDirectory(dir=scratch) as out:
        command = [PAGEMILL, "ingest", *arguments, "--out", out, "--workers", "1"]
        return int(subprocess.check_output([sys.executable, "-c", _REPORT_PEAK, *command]))
