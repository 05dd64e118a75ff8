"""The cost of synthetic pages beside a warm browser's screenshots, and how well they read."""

import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks.table import PAGEMILL, Row, cpu_seconds
from pagemill.engine.browser import FLAGS, katex_assets, require_chromium
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.synth.compile import CSS_DPI, open_compiler
from pagemill.engine.synth.families import NAMES, Wanted, page_program
from pagemill.engine.synth.fonts import font_sheet
from pagemill.engine.synth.survey import TEMPLATES

ARTICLES, PEER_PAGES, READ_PAGES, FAMILY_PAGES = 200, 20, 20, 30
FULL_PAGE = 2500  # characters
_PR_SET_CHILD_SUBREAPER = 36
_FITTED = "document.querySelector('page-host').shadowRoot.innerHTML"


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from article_rows(Path(scratch))
        yield from family_rows(Path(scratch))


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


def synth_seconds(out: Path, pages: int, *options: str) -> float:
    return tree_seconds(PAGEMILL, "synth", "--pages", pages, "--out", out, "--workers", 1, *options)


def peer_seconds(scratch: Path, pages: list[dict[str, Any]]) -> float:
    """For each page. The peer gets them written, typeset and fitted, and checks nothing."""
    documents = []
    sheet = font_sheet() + (TEMPLATES / "stage.css").read_text()
    with open_compiler() as compiler:
        for page in pages:
            program = page_program(int(page["source"].split()[1]), Wanted(("article",), ("en",)))
            compiler.lay_out(program)
            body = compiler.browser().evaluate(_FITTED)
            css = katex_assets()[1] * ("katex" in body) + sheet + f"page-root{{{program.css}}}"
            html = f"<!doctype html><style>{css}</style>{body}"
            documents.append((html, program.width, program.height))
    seconds = []
    for given in (documents[:1], documents[:1] + documents):
        (path := scratch / "peer.json").write_text(json.dumps(given))
        seconds.append(tree_seconds(sys.executable, "-m", "benchmarks.synth", path))
    return (seconds[1] - seconds[0]) / len(documents)


def screenshots(documents: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require_chromium(), args=FLAGS)
        for html, width, height in json.loads(documents.read_text()):
            page = browser.new_page(
                viewport={"width": width, "height": height}, device_scale_factor=150 / CSS_DPI
            )
            page.set_content(html)
            page.screenshot()
            page.close()
        browser.close()


def word_recall(folder: Path, page: dict[str, Any]) -> float:
    """Of the words outside maths and code, which Tesseract does not claim to read."""
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    command = ["tesseract", folder / page["file_name"], "-"]
    read = subprocess.check_output(command, env=environment, text=True, stderr=subprocess.DEVNULL)
    target = " ".join(b["markdown"] for b in page["blocks"] if b["kind"] not in ("formula", "code"))
    target = re.sub(r"</?t[a-z]+[^>]*>", " ", INLINE_MATHS.sub(" ", target))
    wanted, found = (Counter(re.findall(r"[a-z]{2,}", text.lower())) for text in (target, read))
    return (wanted & found).total() / wanted.total()


def tree_seconds(*command: object) -> float:
    """The CPU time of a command and of every process under it, those that it orphans included."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(_adopt_and_run, list(map(str, command))).result()


def _adopt_and_run(command: list[str]) -> float:
    def run() -> None:
        subprocess.run(command, check=True, capture_output=True)
        with suppress(ChildProcessError):
            while True:
                os.wait()

    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    return cpu_seconds(run)


if __name__ == "__main__":
    screenshots(Path(sys.argv[1]))
