"""CDM on formulas from the synthesis grammar, and on the reference's own pairs if they are here.

Times include the browser's processes, whose CPU is read from Linux's /proc.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from statistics import mean

from benchmarks.table import SHARED, Row
from pagemill.engine.formats.latex import tokenise, write_latex
from pagemill.engine.metrics.cdm import cdm, cdm_batch
from pagemill.engine.synth.formulas import draw_formula

ORACLE = SHARED / "oracles/cdm.jsonl"
PAIRS = 200

Pairs = list[tuple[str, str]]


def rows() -> Iterator[Row]:
    started = time.perf_counter()
    cdm("x+1", "x+2")
    yield Row("CDM, first call", time.perf_counter() - started, "s")

    rng = Random(0)
    warm_up, singly, together = ([_pair(rng) for _ in range(PAIRS)] for _ in range(3))
    _one_by_one(warm_up)
    wall, cpu = _milliseconds(_one_by_one, singly)
    yield Row("CDM, new pairs", wall, "ms a pair")
    yield Row("CDM, new pairs, all processes", cpu, "CPU ms a pair")
    yield Row("CDM, new pairs in a batch", _milliseconds(cdm_batch, together)[1], "CPU ms a pair")
    yield Row("CDM, cached formulas", _milliseconds(_one_by_one, singly)[1], "CPU ms a pair")
    if ORACLE.is_file():
        yield from _oracle_rows()


def _oracle_rows() -> Iterator[Row]:
    oracle = [json.loads(line) for line in ORACLE.read_text("utf-8").splitlines()]
    run = [row for row in oracle if row["source"] == "run"]
    wall, cpu = _milliseconds(_one_by_one, [(row["gt"], row["pred"]) for row in run])
    recorded = 1000 * mean(row["cpu_s"] for row in run)
    yield Row("CDM, real pairs", wall, "ms a pair")
    yield Row("CDM, real pairs, all processes", cpu, "CPU ms a pair", "TeX, as recorded", recorded)
    for source in ("run", "published"):
        errors = [abs(cdm(r["gt"], r["pred"]) - r["cdm"]) for r in oracle if r["source"] == source]
        close = 100 * mean(error <= 0.05 for error in errors)
        yield Row(f"CDM within 0.05 of the reference, {len(errors)} {source}", close, "% of pairs")


def _pair(rng: Random) -> tuple[str, str]:
    """A formula, and a reading of it with one digit or sign in five wrong and a stop added."""
    truth = draw_formula(rng)
    misread = (
        rng.choice("0123456789") if token in "0123456789+-=" and rng.random() < 0.2 else token
        for token in tokenise(truth)
    )
    return truth, write_latex([*misread, "."])


def _one_by_one(pairs: Pairs) -> list[float]:
    return [cdm(truth, pred) for truth, pred in pairs]


def _milliseconds(score: Callable[[Pairs], list[float]], pairs: Pairs) -> tuple[float, float]:
    """Wall time and CPU time, for each pair."""
    wall, cpu = time.perf_counter(), _cpu_seconds(os.getpid())
    score(pairs)
    wall, cpu = time.perf_counter() - wall, _cpu_seconds(os.getpid()) - cpu
    return 1000 * wall / len(pairs), 1000 * cpu / len(pairs)


def _cpu_seconds(pid: int) -> float:
    """Of a process and its descendants. `getrusage` counts a child only once it has ended."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for listed in lists for child in listed.read_text().split()]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(_cpu_seconds, children))
