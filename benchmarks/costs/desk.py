"""The inputs of the rows. Each is made once, and some are what another row's command wrote."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.meter import Usage, measure, measure_call
from benchmarks.scale import LIGHT, write_recipe
from benchmarks.scale_pages import write_articles
from benchmarks.table import PAGEMILL

LIMIT = 300  # seconds for one command, so that one that hangs costs only its own row


@dataclass(frozen=True)
class Desk:
    root: Path
    url: str  # of the mock expert

    def new(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.root)) / "out"


class Made(NamedTuple):
    path: Path
    usage: Usage


class Trial(NamedTuple):
    ours: Usage
    peer: str
    theirs: Callable[[], float]  # its CPU seconds on the same input


def pagemill(*arguments: object) -> Usage:
    return measure(PAGEMILL, *arguments, limit=LIMIT)


def call(work: Callable[..., object], *given: object) -> Usage:
    return measure_call(work, *given, limit=LIMIT)


def beside(ours: Usage, peer: str, work: Callable[..., object], *given: object) -> Trial:
    return Trial(ours, peer, lambda: call(work, *given).cpu)


def writing(desk: Desk, *arguments: object) -> Made:
    return Made(out := desk.new(), pagemill(*arguments, "--out", out, "--workers", 1))


@cache
def pdfs(desk: Desk, pages: int) -> Path:
    write_articles(folder := desk.new(), pages)
    return folder


@cache
def articles(desk: Desk, pages: int) -> Made:
    return writing(desk, "synth", "--pages", pages, "--template", "article", "--language", "en")


@cache
def views(desk: Desk, pages: int) -> Made:
    return writing(desk, "degrade", articles(desk, pages).path)


def rows_of(folder: Path) -> list[dict]:
    return list(map(json.loads, (folder / "metadata.jsonl").read_text("utf-8").splitlines()))


@cache
def parsed(desk: Desk, pages: int, sources: int) -> list[Path]:
    """The truth and three parsers' Markdown, in which each loses a word in 300."""
    rows, folders = rows_of(articles(desk, sources).path), [desk.new() for _ in range(4)]
    for seed, folder in enumerate(folders):
        folder.mkdir()
        rng = Random(seed)
        for number in range(pages):
            copy, row = number // len(rows), rows[number % len(rows)]
            words = row["markdown"].split(" ")
            kept = [w for w in words if not (seed and w.isalpha() and rng.random() < 1 / 300)]
            name = f"{row['id']}-{copy}" if copy else row["id"]
            (folder / f"{name}.md").write_text(" ".join(kept), "utf-8")
    return folders


@cache
def student(desk: Desk) -> Path:
    from benchmarks.tiny import save_qwen

    return save_qwen(desk.new(), "qwen3_vl")


@cache
def recipe(desk: Desk, pages: int) -> Path:
    path = desk.new().with_suffix(".toml")
    write_recipe(path, sorted(pdfs(desk, pages).iterdir()), desk.url, LIGHT, student(desk), 4000)
    return path


@cache
def store(desk: Desk, pages: int) -> Made:
    path = recipe(desk, pages)
    return Made(path.with_suffix(""), pagemill("run", path, "--until", "release"))
