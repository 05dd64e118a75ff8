"""Near-duplicates: precision and recall on copies of real pages, and what the search costs.

The pages are read from ../shared/data/benchmarks, beside the checkout. Without them, only the
filled forms and the scaling are measured.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import pypdfium2
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from benchmarks.table import Row, cpu_seconds
from pagemill.engine.degrade.scan import scan
from pagemill.engine.degrade.shots import Assets
from pagemill.engine.images import Pixels, decode, encode_jpeg, grey, shrink
from pagemill.engine.ingest.fingerprints import Fingerprint, candidates, fingerprint, same_page
from pagemill.engine.synth.fonts import require_fonts

DATA = Path(__file__).resolve().parents[2] / "shared/data/benchmarks"
FORMS, FORM_COPIES = 60, 20

T = TypeVar("T")


def rows() -> Iterator[Row]:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(2718)
    if DATA.is_dir():
        yield from _real_pages(rng)
    font = ImageFont.truetype(require_fonts()["LiberationSans"].path, 21)
    prints = [fingerprint(_form(font, seed)) for seed in range(FORMS)]
    prints += [fingerprint(_rescan(_form(font, seed), rng)) for seed in range(FORM_COPIES)]
    sources = [*range(FORMS), *range(FORM_COPIES)]
    yield from _accuracy(f"{FORMS} forms of one template", prints, sources, sources)
    for count in (2_000, 20_000):
        sketches = [_refill(prints[0].sketch, rng) for _ in range(count)]
        seconds, pairs = _timed(partial(candidates, sketches))
        yield Row(f"candidates, {count:,} of one template", 1e3 * seconds / count, "CPU ms/page")
        yield Row(f"candidates, {count:,} of one template", len(pairs) / count, "pairs/page")


def _real_pages(rng: Generator) -> Iterator[Row]:
    """Each page and two copies of it. The camera photos are not copied."""
    prints, sources, documents, spent = [], [], [], 0.0
    for number, line in enumerate((DATA / "index.jsonl").read_text().splitlines()):
        entry = json.loads(line)
        path = DATA / entry["page"]
        page = _read(path, 150)
        versions = [page]
        if entry["capture"] != "photo":
            first = _recompress(page, rng) if number % 2 else _rescale(path, page, rng)
            versions += [first, (_rescan, _fax, _scan)[number % 3](page, rng)]
        for version in versions:
            seconds, found = _timed(partial(fingerprint, version))
            spent += seconds
            prints.append(found)
            sources.append(number)
            documents.append(entry["document"] if entry["set"] == "mdpbench" else number)
    yield Row("fingerprint", 1e3 * spent / len(prints), "CPU ms/page")
    yield Row("detail", np.mean([len(each.detail) for each in prints]) / 1e3, "kB/page")
    yield from _accuracy("real pages", prints, sources, documents)


def _accuracy(
    subject: str, prints: Sequence[Fingerprint], sources: Sequence[int], truth: Sequence[object]
) -> Iterator[Row]:
    """Over all pairs within families, so that one false link counts for every pair it joins."""
    pairs = candidates([each.sketch for each in prints])
    seconds, links = _timed(
        lambda: [(i, j) for i, j in pairs if same_page(prints[i].detail, prints[j].detail)]
    )
    families = np.arange(len(prints))
    for i, j in links:
        families[families == families[j]] = families[i]
    joined, copies, allowed = (
        np.triu(np.array(labels)[:, None] == np.array(labels), 1)
        for labels in (families, sources, truth)
    )
    yield Row(f"{subject}, precision", 100 * allowed[joined].mean(), f"% of {joined.sum()}")
    yield Row(f"{subject}, recall", 100 * joined[copies].mean(), f"% of {copies.sum()}")
    yield Row(f"{subject}, candidates", len(pairs) / len(prints), "pairs/page")
    yield Row(f"{subject}, same_page", 1e3 * seconds / len(pairs), "CPU ms/pair")


def _timed(work: Callable[[], T]) -> tuple[float, T]:
    results: list[T] = []
    return cpu_seconds(lambda: results.append(work())), results[0]


def _read(path: Path, dpi: float) -> Pixels:
    if path.suffix != ".pdf":
        return decode(path.read_bytes())
    with pypdfium2.PdfDocument(path) as document:
        return document[0].render(scale=dpi / 72).to_numpy()[..., :3].copy()


def _rescale(path: Path, page: Pixels, rng: Generator) -> Pixels:
    if path.suffix == ".pdf":
        return _read(path, rng.choice([72, 85, 110, 300]))
    return shrink(page, max(page.shape) // 2)


def _recompress(page: Pixels, rng: Generator) -> Pixels:
    smaller = shrink(page, int(max(page.shape) * rng.uniform(0.5, 1)))
    return decode(encode_jpeg(smaller, int(rng.integers(25, 50))))


def _scan(page: Pixels, rng: Generator) -> Pixels:
    return decode(scan(page, rng, rng.random(), Assets()).image)


def _rescan(page: Pixels, rng: Generator) -> Pixels:
    """Independent of the engine's scan path: stretched, askew, off centre and unevenly lit."""
    height, width = page.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-3.5, 3.5), 1)
    turn[1] *= rng.uniform(0.99, 1.01)
    turn[:, 2] += rng.uniform(-0.025, 0.04, 2) * (width, height)
    size = round(width * rng.uniform(0.98, 1.08)), round(height * rng.uniform(0.98, 1.08))
    sheet = cv2.warpAffine(grey(page), turn, size, borderValue=int(rng.choice([10, 128, 255])))
    sheet = cv2.GaussianBlur(sheet, (0, 0), rng.uniform(0.3, 1.1) * min(1, width / 1000))
    light = np.linspace(*rng.uniform(0.8, 1, 2), size[0], dtype=np.float32)
    noise = rng.uniform(2, 10) * rng.standard_normal(sheet.shape, np.float32)
    return decode(encode_jpeg(np.clip(sheet * light + noise, 0, 255).astype(np.uint8), 50))


def _fax(page: Pixels, rng: Generator) -> Pixels:
    bilevel = (grey(_rescan(page, rng)) > rng.integers(135, 170)).astype(np.uint8) * 255
    return cv2.cvtColor(bilevel, cv2.COLOR_GRAY2BGR)


def _form(font: ImageFont.FreeTypeFont, seed: int) -> Pixels:
    """Six amounts differ from one to the next, and nothing else."""
    page = Image.new("RGB", (1240, 1754), "white")
    pen = ImageDraw.Draw(page)
    for line, amount in enumerate(np.random.default_rng(seed).uniform(100, 9999, 6)):
        pen.line((120, 288 + 50 * line, 1120, 288 + 50 * line), "black")
        pen.text((130, 300 + 50 * line), f"Instalment {line + 1}", "black", font)
        pen.text((950, 300 + 50 * line), f"{amount:,.2f}", "black", font)
    words = ["goods", "remain", "ours", "until", "paid", "for", "in", "full", "by", "transfer"]
    for line, terms in enumerate(np.random.default_rng(0).choice(words, (12, 16))):
        pen.text((120, 900 + 30 * line), " ".join(terms), "black", font)
    return np.array(page)


def _refill(sketch: bytes, rng: Generator) -> bytes:
    """The sketch of another page of the template: its last six codes are new."""
    return sketch[:-48] + rng.bytes(48)
