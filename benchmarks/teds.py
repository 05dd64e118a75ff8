"""TEDS from raw strings, beside OmniDocBench's method: APTED with a compiled Levenshtein.

Ours is timed with its normalisation. The peer is handed normalised tables, so it does less.
"""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Literal

from apted import APTED, Config
from lxml import etree
from rapidfuzz.distance import Levenshtein

from benchmarks.meter import measure
from benchmarks.table import SHARED, Row, cpu_seconds
from pagemill.engine.formats.tables import write_html_table
from pagemill.engine.metrics.teds import normalise_omnidocbench_table, teds
from pagemill.engine.synth.tables import draw_cells
from pagemill.engine.synth.text import writer

ORACLE = SHARED / "oracles/teds.jsonl"
Pair = tuple[str, str]


def rows() -> Iterator[Row]:
    rng = Random(0)
    made = [_misread(rng, rng.randint(3, 14), rng.randint(2, 6)) for _ in range(30)]
    yield from _beside_apted("30 made pairs", made)
    if ORACLE.is_file():
        cases = map(json.loads, ORACLE.read_text(encoding="utf-8").splitlines())
        real = [(case["gt"], case["pred"]) for case in cases if case["kind"] == "real"]
        yield from _beside_apted(f"{len(real)} real pairs", real)
    yield from _beside_apted("250 cells", [_misread(rng, 7, 5, times=5)])

    truth, pred = _misread(rng, 7, 5, times=42)
    yield Row(
        "TEDS, 2,000 cells, strict", _milliseconds([(truth, pred)], "strict"), "CPU ms a pair"
    )
    call = f"from pagemill.engine.metrics.teds import teds; teds(*{made[0]!r})"
    first = measure(sys.executable, "-c", call).cpu
    yield Row("TEDS, a new process and its first call", 1000 * first, "CPU ms")


def _misread(rng: Random, height: int, width: int, times: int = 1) -> Pair:
    """A table, and a reading that loses one cell in thirty and a character of one in five."""
    grid = draw_cells(rng, writer(rng, "en"), height, width)
    step = max(cell.row for cell in grid) + 1
    truth = [replace(cell, row=cell.row + copy * step) for copy in range(times) for cell in grid]
    pred = [
        replace(cell, text=cell.text[1:]) if rng.random() < 0.2 else cell
        for cell in truth
        if rng.random() > 1 / 30
    ]
    return write_html_table(truth), write_html_table(pred)


def _beside_apted(subject: str, pairs: list[Pair]) -> Iterator[Row]:
    """The two take turns, so that a busy spell on the machine slows both."""
    clean = [tuple(map(normalise_omnidocbench_table, pair)) for pair in pairs]
    turns = min(len(pairs), 10)
    theirs, ours = 0.0, {"omnidocbench": 0.0, "strict": 0.0}
    for turn in range(turns):
        for pair, tables in zip(pairs[turn::turns], clean[turn::turns], strict=True):
            started = time.process_time()
            score = apted_teds(*tables)
            theirs += 1000 * (time.process_time() - started) / len(pairs)
            if abs(teds(*pair, protocol="omnidocbench") - score) > 1e-6:
                raise SystemExit(f"TEDS differs from APTED's {score} on {pair}")
        for protocol in ours:
            ours[protocol] += _milliseconds(pairs, protocol) / turns
    for protocol, spent in ours.items():
        yield Row(f"TEDS, {subject}, {protocol}", spent, "CPU ms a pair", "APTED", theirs)


def _milliseconds(pairs: list[Pair], protocol: Literal["omnidocbench", "strict"]) -> float:
    seconds = cpu_seconds(lambda: [teds(*pair, protocol=protocol) for pair in pairs * 3])
    return 1000 * seconds / (3 * len(pairs))


class _Node:
    def __init__(self, element: etree._Element) -> None:
        cell = element.tag == "td"
        spans = [int(element.get(name, 1)) for name in ("colspan", "rowspan") if cell]
        self.label = (element.tag, *spans)
        self.tokens = _tokens(element)[1:] if cell else []
        self.children = [] if cell else [_Node(child) for child in element]


def _tokens(cell: etree._Element) -> list[str]:
    tokens: list[str] = []
    for event, element in etree.iterwalk(cell, events=("start", "end")):
        if event == "start":
            tokens += f"<{element.tag}>", *(element.text or "")
        elif element is not cell:
            tokens += f"</{element.tag}>", *("" if element.tag == "td" else element.tail or "")
    return tokens


class _Costs(Config):
    def rename(self, a: _Node, b: _Node) -> float:
        if a.label != b.label:
            return 1
        longer = max(len(a.tokens), len(b.tokens))
        return Levenshtein.distance(a.tokens, b.tokens) / longer if longer else 0


def apted_teds(truth: str, pred: str) -> float:
    a, b = (etree.HTML(side).find("body/table") for side in (truth, pred))
    distance = APTED(_Node(a), _Node(b), _Costs()).compute_edit_distance()
    return 1 - distance / max(len(a.xpath(".//*")), len(b.xpath(".//*")))
