"""Orientation and capture on the real pages in ../shared/data, the ones both were tuned on.

Each page is judged upright and under one of the three turns, taken in rotation.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
import pypdfium2

from benchmarks.table import Row, cpu_seconds
from pagemill.engine.degrade.scan import scan
from pagemill.engine.degrade.shots import Assets
from pagemill.engine.images import Pixels, decode, encode_jpeg
from pagemill.engine.ingest.capture import detect_capture
from pagemill.models.orientation import load_orientation

_PAGES = Path(__file__).parents[2] / "shared" / "data" / "benchmarks"
# Model-labelled: in these photos the sheet lies with its top to the right.
_SIDEWAYS = {
    "nl_newspaper_14_outdoor_light_shadow_right",
    "pt_comicbook_23_indoor_light_right_crease_shadow_bend-in",
    "de_book_12_indoor_light_right",
    "de_book_12_indoor_light_right_bend-out",
    "zh_slide_45_indoor_light_right_bend-out",
    "zh_slide_45_indoor_light_right_bend-in",
}


def rows() -> Iterator[Row]:
    if not _PAGES.is_dir():
        return
    cv2.setNumThreads(1)
    judge = load_orientation()
    shares: dict[str, list[bool]] = defaultdict(list)
    seconds: dict[str, list[float]] = defaultdict(list)

    def turn_of(pixels: Pixels, subject: str) -> int:
        turns: list[int] = []
        seconds[subject].append(cpu_seconds(lambda: turns.append(judge(pixels))))
        return turns[0]

    def check(pixels: Pixels, subject: str, expected: tuple[str, ...]) -> None:
        right = shares[f"capture, {subject}"]
        work = cpu_seconds(lambda: right.append(detect_capture(pixels) in expected))
        seconds["capture"].append(work)

    for n, (kind, page) in enumerate(_upright_pages()):
        quarters = 1 + n % 3
        turned = np.ascontiguousarray(np.rot90(page, quarters))
        shares["upright pages wrongly turned"].append(turn_of(page, "orientation, upright") != 0)
        shares["turned pages set right"].append(
            turn_of(turned, "orientation, turned") == 90 * quarters
        )
        if kind == "photo":
            check(page, "camera photos right", ("photo",))
        elif kind == "digital-or-scan":
            check(page, "flat images called digital or scan", ("digital", "scan"))
        else:
            check(decode(encode_jpeg(page, 75)), "digital pages as JPEG right", ("digital",))
        if kind == "pdf" and n % 3 == 0:
            rng = np.random.default_rng(n)
            check(
                decode(scan(page, rng, rng.random(), Assets()).image),
                "simulated scans right",
                ("scan",),
            )
    for subject, outcomes in sorted(shares.items()):
        yield Row(subject, 100 * fmean(outcomes), f"% of {len(outcomes)}")
    for subject, times in seconds.items():
        yield Row(subject, 1000 * fmean(times), "CPU ms a page")


def _upright_pages() -> Iterator[tuple[str, Pixels]]:
    for line in (_PAGES / "index.jsonl").read_text().splitlines():
        entry = json.loads(line)
        path = _PAGES / entry["page"]
        if path.suffix == ".pdf":
            with pypdfium2.PdfDocument(path) as document:
                page = document[0].render(150 / 72).to_numpy()[..., :3].copy()
        else:
            page = decode(path.read_bytes())
        yield entry["capture"], np.ascontiguousarray(np.rot90(page, int(entry["id"] in _SIDEWAYS)))
