"""`pagemill degrade` beside Augraphy, its gate against Tesseract, and CGDP against its rivals.

PAGEMILL_AUGRAPHY_PYTHON names a Python that has Augraphy. The gate is checked on Chinese too if
Tesseract has `chi_sim`.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import shapely

from benchmarks.legibility import gate_rows
from benchmarks.meter import measure
from benchmarks.table import PAGEMILL, SHARED, Row
from pagemill.engine.degrade.outlines import simplify, trace
from pagemill.engine.degrade.shots import Assets
from pagemill.engine.degrade.views import PATHS
from pagemill.engine.geometry import Box
from pagemill.engine.images import encode_png

AUGRAPHY = "PAGEMILL_AUGRAPHY_PYTHON"
_A4 = 1240, 1754
_CREASED = "folded", "crumpled"
_PEER_PAGES = 20
_AUGRAPHY = """
import matplotlib.font_manager  # Augraphy uses it without importing it
import random, sys, time, cv2, numpy
from augraphy import default_augraphy_pipeline
cv2.setNumThreads(1)
for _ in range(2):  # the first round compiles its Numba kernels, and is not counted
    start = time.process_time()
    for seed, path in enumerate(sys.argv[1:]):
        random.seed(seed), numpy.random.seed(seed)
        cv2.imencode(".jpg", default_augraphy_pipeline()(cv2.imread(path)))
print(time.process_time() - start)
"""


def rows() -> Iterator[Row]:
    yield from outline_rows()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        measure(PAGEMILL, "synth", "--pages", 16, "--language", "zh-Hans", "--out", scratch / "zh")
        yield from gate_rows("Chinese", scratch / "zh", "chi_sim")
        if (dpbench := SHARED / "dpbench").exists():
            inputs = dpbench / "pages", dpbench / "omnidocbench.json"
            measure(PAGEMILL, "ingest", *inputs, "--keep-all", "--out", scratch / "real")
            yield from gate_rows("English", scratch / "real", "eng")
            yield from speed_rows(_on_a4(scratch / "real"), scratch)


def speed_rows(pages: Path, scratch: Path) -> Iterator[Row]:
    """A page is decoded and looked over once, however many views it gets.

    Augraphy's start-up is left out. The command's is included, but for the rows that say so.
    """
    files = sorted(pages.glob("*.png"))
    some = files[:: max(1, len(files) // _PEER_PAGES)]
    peer = 1000 * augraphy_seconds(some, scratch) if AUGRAPHY in os.environ else None
    imports = [sys.executable, "-c", "import pagemill.cli, pagemill.tasks.commands.degrade"]
    start_up = measure("env", "OPENBLAS_NUM_THREADS=1", *imports).cpu
    for capture, views in ((None, 1), (None, 4), *((capture, 1) for capture in PATHS)):
        options = ["--workers", 1, "--views", views, "--out", scratch / "views"]
        options += ["--capture", capture] if capture else []
        seconds = measure(PAGEMILL, "degrade", pages, *options).cpu
        refused = (scratch / "views/rejects.jsonl").read_bytes().count(b"\n")
        kept = (scratch / "views/metadata.jsonl").read_bytes().count(b"\n")
        subject = f"degrade, {capture or 'default mix'}, {views} a page"
        yield Row(subject, 1000 * seconds / kept, "CPU ms a view", "Augraphy", peer)
        warm = 1000 * (seconds - start_up) / kept
        yield Row(f"{subject}, less start-up", warm, "CPU ms a view", "Augraphy", peer)
        yield Row(f"{subject}, refused", 100 * refused / (refused + kept), "% of tries")


def outline_rows(pages: int = 40) -> Iterator[Row]:
    """The distance from the true outline to the polygon, before its sides are pushed out."""
    blank, errors = np.full((*_A4[::-1], 3), 255, np.uint8), {}
    shots = (PATHS["photo"](blank, np.random.default_rng(n), 1, Assets()) for n in range(1000))
    creased = (shot for shot in shots if shot.parameters["sheet"] in _CREASED)
    for shot in islice(creased, pages):
        for box in (Box(100, 150, 1140, 450), Box(100, 500, 600, 1600), Box(640, 900, 1140, 1200)):
            curve, corners = trace(box.outline, shot.warp)
            for count in (8, 12, 16, 24):
                for method, kept in (
                    ("CGDP", simplify(curve, corners, count, 0)),
                    ("Douglas-Peucker", simplify(curve, corners, count, 0, 0)),
                    ("uniform, with corners", _uniform(corners, count)),
                ):
                    away = shapely.distance(shapely.points(curve), shapely.LineString(curve[kept]))
                    errors.setdefault((count, method), []).append((away.mean(), away.max()))
    for (count, method), found in errors.items():
        for name, column in (("mean", 0), ("worst", 1)):
            if method != "CGDP":
                ours, theirs = (
                    np.mean(each, axis=0)[column] for each in (errors[count, "CGDP"], found)
                )
                yield Row(f"CGDP, {count} points, {name} error", ours, "px", method, theirs)


def _uniform(corners: list[int], count: int) -> list[int]:
    """Evenly along each side, with the spare points going where the gaps are widest."""
    lengths, parts = np.diff(corners), np.ones(len(corners) - 1, int)
    while parts.sum() < count:
        parts[(lengths / parts).argmax()] += 1
    places = np.concatenate([[0], np.repeat(lengths / parts, parts).cumsum()])
    return list(places.round().astype(int))


def _on_a4(folder: Path) -> Path:
    """Stretches the pages, most of which are near that size already, to A4 at 150 dpi."""
    lines = (folder / "metadata.jsonl").read_text(encoding="utf-8").splitlines()
    pages = [json.loads(line) for line in lines]
    for page in pages:
        pixels = cv2.imread(path := str(folder / page["file_name"]))
        Path(path).write_bytes(encode_png(cv2.resize(pixels, _A4, interpolation=cv2.INTER_CUBIC)))
        for block in filter(lambda block: block["outline"], page["blocks"]):
            block["outline"] = (np.divide(block["outline"], pixels.shape[1::-1]) * _A4).tolist()
    (folder / "metadata.jsonl").write_text("".join(json.dumps(page) + "\n" for page in pages))
    return folder


def augraphy_seconds(pages: list[Path], scratch: Path) -> float:
    """For each page."""
    alone = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
    command = [os.environ[AUGRAPHY], "-c", _AUGRAPHY, *pages]
    printed = subprocess.run(command, check=True, capture_output=True, cwd=scratch, env=alone)
    return float(printed.stdout.split()[-1]) / len(pages)
