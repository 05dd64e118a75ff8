"""`pagemill run`, and the commands that work on its store or on a release."""

import json
import shutil
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from benchmarks.costs import baselines
from benchmarks.costs.desk import (
    Desk,
    Made,
    Trial,
    beside,
    pagemill,
    pdfs,
    recipe,
    store,
    student,
    writing,
)
from benchmarks.scale_pages import PAGES_A_FILE
from pagemill.engine.recipe_files import load_recipe
from pagemill.engine.review.studio import CORRECT, RULING
from pagemill.flows import RECIPES

_TABLES = "records.parquet", "index.parquet"
_READ = "PyArrow reads the store's records"
_BARE_PAGES = 30


def run(desk: Desk, pages: int) -> Trial:
    def bare() -> float:
        from benchmarks.scale_bare import run_bare

        files = sorted(pdfs(desk, pages).iterdir())[: _BARE_PAGES // PAGES_A_FILE]
        spent = run_bare(load_recipe(str(recipe(desk, pages)), RECIPES), files).seconds
        return sum(spent.values()) * pages / _BARE_PAGES

    peer = f"The stage functions in a loop, warm, carried from {_BARE_PAGES} pages"
    return Trial(store(desk, pages).usage, peer, bare)


def rerun(desk: Desk, pages: int) -> Trial:
    root = store(desk, pages).path
    ours = pagemill("run", recipe(desk, pages), "--until", "release")
    return beside(ours, _READ, baselines.read_parquet, root, *_TABLES)


def status(desk: Desk, pages: int) -> Trial:
    ours = pagemill("status", "--store", root := store(desk, pages).path)
    return beside(
        ours, "PyArrow reads the run's ledger", baselines.read_parquet, root, "pages.parquet"
    )


def report(desk: Desk, pages: int) -> Trial:
    root, out = store(desk, pages).path, desk.new().with_suffix(".html")
    ours = pagemill("report", "--store", root, "--out", out)
    return beside(ours, _READ, baselines.read_parquet, root, *_TABLES)


def verify(desk: Desk, pages: int) -> Trial:
    ours = pagemill("verify", root := store(desk, pages).path, "--workers", 1)
    return beside(
        ours, "Hash, read and tokenise the shards", baselines.recount, root, student(desk)
    )


def export(desk: Desk, pages: int) -> Trial:
    ours = writing(desk, "export", root := store(desk, pages).path, "--format", "trl").usage
    return beside(ours, "PyArrow copies the shards", baselines.copy_parquet, root, "shard-*")


def review_export(desk: Desk, pages: int) -> Trial:
    root, (_, ours) = _for_review(desk, pages)
    drawn = root / "work/draw", "images.parquet", "JPEG"
    return beside(ours, "Pillow turns the pages into JPEG", baselines.recode_stored, *drawn)


def review_import(desk: Desk, pages: int) -> Trial:
    root, (out, _) = _for_review(desk, pages)
    tasks = json.loads((out / "tasks.json").read_bytes())
    for number, task in enumerate(tasks):
        result = [*task["predictions"][0]["result"]]
        result.append({"from_name": RULING, "value": {"choices": [CORRECT]}})
        answer = {"result": result, "updated_at": "2026-01-01T00:00:00Z", "completed_by": 1}
        task |= {"id": number, "annotations": [answer]}
    (path := out / "answers.json").write_text(json.dumps(tasks))
    ours = pagemill("review", "import", path, "--store", root)
    return beside(ours, "Python parses the JSON", baselines.parse_json, path)


def forget(desk: Desk, pages: int) -> Trial:
    source = min(pdfs(desk, pages).iterdir())
    ours = pagemill("forget", source, "--store", _copy(desk, pages), "--workers", 1)
    return beside(ours, _READ, baselines.read_parquet, store(desk, pages).path, *_TABLES)


def collect(desk: Desk, pages: int) -> Trial:
    ours = pagemill("collect", "--store", root := _copy(desk, pages), "--workers", 1)
    return beside(ours, "Python lists the store", baselines.list_files, root)


def train(desk: Desk, samples: int) -> Trial:
    from benchmarks.tiny import write_release
    from benchmarks.train import mixed_lengths, train_with_trl

    release = write_release(desk.new(), student(desk), mixed_lengths(samples), 64)
    ours = writing(desk, "train", release, "--model", student(desk)).usage
    if not find_spec("trl"):
        return beside(ours, "Python imports transformers", baselines.import_student)
    peer = "transformers' Trainer on TRL's batches"
    return beside(ours, peer, train_with_trl, release, student(desk), "Trainer")


@cache
def _for_review(desk: Desk, pages: int) -> tuple[Path, Made]:
    root, out, count = _copy(desk, pages), desk.new(), ["--limit", pages, "--audit", pages]
    return root, Made(out, pagemill("review", "export", "--store", root, "--out", out, *count))


def _copy(desk: Desk, pages: int) -> Path:
    return shutil.copytree(store(desk, pages).path, desk.new())
