"""The cost of synthetic pages beside a warm browser's screenshots, and how well they read."""

import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from html import escape
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

from benchmarks.costs.baselines import screenshots
from benchmarks.meter import measure, measure_call
from benchmarks.table import PAGEMILL, Row, cpu_seconds
from pagemill.engine.browser import FLAGS, katex_assets, require_chromium
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.synth.charts import KINDS, draw_chart
from pagemill.engine.synth.compile import CSS_DPI, open_compiler, place_page
from pagemill.engine.synth.families import NAMES, Wanted, page_program
from pagemill.engine.synth.fonts import font_sheet
from pagemill.engine.synth.survey import TEMPLATES
from pagemill.engine.synth.text import writer

ARTICLES, PEER_PAGES, READ_PAGES, FAMILY_PAGES = 200, 20, 20, 30
CHARTS = 20
FULL_PAGE = 2500  # characters
_FITTED = "document.querySelector('page-host').shadowRoot.innerHTML"


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from article_rows(Path(scratch))
        yield from family_rows(Path(scratch))
        yield from html_rows(Path(scratch))
        yield from chart_rows()


def article_rows(scratch: Path) -> Iterator[Row]:
    options = ("--template", "article", "--language", "en")
    first = synth_seconds(scratch / "one", 1, *options)
    total = synth_seconds(out := scratch / "articles", ARTICLES, *options)
    pages = [json.loads(line) for line in (out / "metadata.jsonl").read_text().splitlines()]
    full = [page for page in pages if len(page["markdown"]) >= FULL_PAGE]
    peer = "fresh page and screenshot", 1000 * peer_seconds(scratch, full[:PEER_PAGES])
    yield Row("synth: start-up and one page", first, "CPU s")
    yield Row("synth: article, start-up included", 1000 * total / ARTICLES, "CPU ms/page", *peer)
    yield Row("synth: article, warm", 1000 * (total - first) / (ARTICLES - 1), "CPU ms/page", *peer)
    yield Row(f"synth: articles of {FULL_PAGE:,} characters", 100 * len(full) / len(pages), "%")
    recalls = [word_recall(out, page) for page in pages[:READ_PAGES]]
    yield Row("synth: words that Tesseract finds, median", 100 * median(recalls), "%")
    yield Row("synth: words that Tesseract finds, worst", 100 * min(recalls), "%")


def family_rows(scratch: Path) -> Iterator[Row]:
    rejected = 0
    for name in NAMES:
        seconds = synth_seconds(scratch / name, FAMILY_PAGES, "--template", name)
        rejected += len((scratch / name / "rejects.jsonl").read_text().splitlines())
        yield Row(f"synth: {name}, start-up included", 1000 * seconds / FAMILY_PAGES, "CPU ms/page")
    yield Row("synth: seeds rejected", 100 * rejected / (rejected + FAMILY_PAGES * len(NAMES)), "%")


def html_rows(scratch: Path) -> Iterator[Row]:
    def seconds(name: str, files: int, paragraphs: int) -> tuple[float, int]:
        (folder := scratch / name).mkdir()
        for number in range(files):
            (folder / f"{number}.html").write_text(html_file(number, paragraphs))
        total = synth_seconds(out := scratch / f"{name}-pages", 1, "--html", str(folder))
        return total, len(list(out.glob("*.png")))

    first, _ = seconds("html-one", 1, 6)
    for name, files, paragraphs in (("one-page files", 21, 6), ("a long file", 1, 200)):
        total, pages = seconds(name, files, paragraphs)
        yield Row(
            f"synth: --html, {name}, warm", 1000 * (total - first) / (pages - 1), "CPU ms/page"
        )


def chart_rows() -> Iterator[Row]:
    """Writing the SVG. The `chart` family's row has the browser's share too."""

    def draw(kind: str) -> None:
        for seed in range(CHARTS):
            draw_chart(rng := Random(seed), writer(rng, "en"), 480, 320, kind)

    draw("density")  # which imports all that any class needs
    for kind in KINDS:
        yield Row(
            f"synth: {kind} chart", 1000 * cpu_seconds(partial(draw, kind)) / CHARTS, "CPU ms"
        )


def synth_seconds(out: Path, pages: int, *options: str) -> float:
    return measure(PAGEMILL, "synth", "--pages", pages, "--out", out, "--workers", 1, *options).cpu


def peer_seconds(scratch: Path, pages: list[dict[str, Any]]) -> float:
    """For each page. The peer gets them written, typeset and fitted, and checks nothing."""
    documents = []
    sheet = font_sheet() + (TEMPLATES / "stage.css").read_text()
    with open_compiler() as compiler:
        for page in pages:
            program = page_program(int(page["source"].split()[1]), Wanted(("article",), ("en",)))
            place_page(compiler.browser(), program)
            body = compiler.browser().evaluate(_FITTED)
            css = katex_assets()[1] * ("katex" in body) + sheet + f"page-root{{{program.css}}}"
            html = f"<!doctype html><style>{css}</style>{body}"
            documents.append((html, program.width, program.height))
    return screenshot_seconds(scratch, documents)


def screenshot_seconds(scratch: Path, documents: list[tuple[str, int, int]]) -> float:
    """For each document, which has a width and a height, once the browser is warm."""
    seconds = []
    for given in (documents[:1], documents[:1] + documents):
        (path := scratch / "peer.json").write_text(json.dumps(given))
        seconds.append(
            measure_call(screenshots, path, require_chromium(), FLAGS, 150 / CSS_DPI).cpu
        )
    return (seconds[1] - seconds[0]) / len(documents)


def html_file(seed: int, paragraphs: int) -> str:
    words = writer(Random(seed), "en")
    body = "".join(f"<p>{escape(words.paragraph(500))}" for _ in range(paragraphs))
    steps = "".join(f"<li>{escape(words.sentence())}" for _ in range(4))
    return f"<body style=margin:48px><h1>{escape(words.title())}</h1>{body}<ol>{steps}"


def word_recall(folder: Path, page: dict[str, Any]) -> float:
    """Of the words outside maths and code, which Tesseract does not claim to read."""
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    command = ["tesseract", folder / page["file_name"], "-"]
    read = subprocess.check_output(command, env=environment, text=True, stderr=subprocess.DEVNULL)
    target = " ".join(b["markdown"] for b in page["blocks"] if b["kind"] not in ("formula", "code"))
    target = re.sub(r"</?t[a-z]+[^>]*>", " ", INLINE_MATHS.sub(" ", target))
    wanted, found = (Counter(re.findall(r"[a-z]{2,}", text.lower())) for text in (target, read))
    return (wanted & found).total() / wanted.total()
