"""The commands that work on folders."""

import os
import shutil

from benchmarks.costs import baselines
from benchmarks.costs.desk import (
    Desk,
    Trial,
    articles,
    beside,
    pagemill,
    parsed,
    pdfs,
    recipe,
    rows_of,
    student,
    views,
    writing,
)
from benchmarks.degrade import AUGRAPHY, augraphy_seconds
from benchmarks.ingest import poppler_seconds
from benchmarks.synth import html_file, peer_seconds, screenshot_seconds

_SOURCES = 100  # different pages, of which larger sets of Markdown hold copies
_PEER_PAGES = 10  # a slow peer reads these, and its cost is carried to the rest
_CARRIED = f"carried from {_PEER_PAGES} pages"
_DISTANCE = "RapidFuzz's edit distance of the same files"


def help(desk: Desk, _: int) -> Trial:
    return beside(pagemill("--help"), "Python starts", baselines.nothing)


def doctor(desk: Desk, _: int) -> Trial:
    return beside(pagemill("doctor"), "Python starts", baselines.nothing)


def estimate(desk: Desk, pages: int) -> Trial:
    ours = pagemill("estimate", recipe(desk, pages), "--workers", 1)
    return beside(ours, "PDFium draws them", baselines.draw_pdfs, pdfs(desk, pages), None)


def ingest(desk: Desk, pages: int) -> Trial:
    ours = writing(desk, "ingest", folder := pdfs(desk, pages)).usage
    if not shutil.which("pdftoppm"):
        return beside(ours, "PDFium draws, Pillow encodes", baselines.draw_pdfs, folder, "PNG")
    some, peer = [min(folder.iterdir())], f"`pdftoppm -png`, {_CARRIED}"
    return Trial(ours, peer, lambda: pages * poppler_seconds(some, _PEER_PAGES))


def annotate(desk: Desk, pages: int) -> Trial:
    folder, expert = articles(desk, pages).path, ["--expert", "granite-docling", "--model", "a"]
    ours = writing(desk, "annotate", folder, *expert, "--url", desk.url).usage
    return beside(ours, "urllib posts the same files", baselines.post_images, folder, desk.url)


def vote(desk: Desk, pages: int) -> Trial:
    _, *read = parsed(desk, pages, _SOURCES)
    return beside(writing(desk, "vote", *read).usage, _DISTANCE, baselines.compare_texts, *read)


def calibrate(desk: Desk, pages: int) -> Trial:
    truth, *read = parsed(desk, pages, _SOURCES)
    ours = writing(desk, "calibrate", *read, "--truth", truth).usage
    return beside(ours, _DISTANCE, baselines.compare_texts, truth, *read)


def score(desk: Desk, pages: int) -> Trial:
    truth, pred, *_ = parsed(desk, pages, _SOURCES)
    ours = writing(desk, "score", "--truth", truth, "--pred", pred).usage
    return beside(ours, _DISTANCE, baselines.compare_texts, truth, pred)


def diagnose(desk: Desk, pages: int) -> Trial:
    folder, (truth, pred, *_) = articles(desk, pages).path, parsed(desk, pages, pages)
    ours = writing(desk, "diagnose", "--truth", folder, "--pred", pred).usage
    peer = "Edit distance, and Pillow decodes the pages"
    return beside(ours, peer, baselines.compare_and_look, truth, pred, folder)


def synth(desk: Desk, pages: int) -> Trial:
    folder, ours = articles(desk, pages)
    some, peer = rows_of(folder)[:_PEER_PAGES], f"A warm browser's screenshots, {_CARRIED}"
    return Trial(ours, peer, lambda: pages * peer_seconds(desk.new().parent, some))


def html(desk: Desk, pages: int) -> Trial:
    (folder := desk.new()).mkdir()
    sources = [html_file(number, 6) for number in range(pages)]
    for number, source in enumerate(sources):
        (folder / f"{number}.html").write_text(source, "utf-8")
    ours = writing(desk, "synth", "--html", folder).usage
    some = [(source, 794, 1123) for source in sources[:_PEER_PAGES]]  # A4
    peer = f"A warm browser's screenshots, {_CARRIED}"
    return Trial(ours, peer, lambda: pages * screenshot_seconds(desk.new().parent, some))


def degrade(desk: Desk, pages: int) -> Trial:
    ours, folder = views(desk, pages).usage, articles(desk, pages).path
    if AUGRAPHY not in os.environ:
        return beside(ours, "Pillow turns them into JPEG", baselines.recode, folder, "JPEG")
    some, peer = sorted(folder.glob("*.png"))[:_PEER_PAGES], f"Augraphy, warm, {_CARRIED}"
    return Trial(ours, peer, lambda: pages * augraphy_seconds(some, desk.new().parent))


def sheet(desk: Desk, pages: int) -> Trial:
    folder, out = articles(desk, pages).path, desk.new().with_suffix(".jpg")
    ours = pagemill("sheet", folder, "--each", pages, "--out", out, "--workers", 1)
    return beside(ours, "Pillow makes thumbnails", baselines.recode, folder, "JPEG", 400)


def pairs(desk: Desk, count: int) -> Trial:
    folder = articles(desk, 10).path
    options = "--model", student(desk), "--pairs", count
    out, ours = writing(desk, "judge", "pairs", folder, *options)
    peer = "Pillow decodes and encodes their pictures"
    return beside(ours, peer, baselines.recode_stored, out, "*.parquet", "PNG")
