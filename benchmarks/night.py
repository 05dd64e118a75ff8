"""Planning a night over a million known files, of which none has changed.

The files exist, empty, and the store's metadata is made up to say that each is a document of eight
pages. A tenth as many pages as files have been admitted, read by three experts and voted on, and
as many again drawn. What is timed is the `build` flow up to the vote, under Prefect, in a process
of its own: listing, pairing labels, recalling digests, choosing, placing, finding the readings and
verdicts, and writing the journal, the cases and the ledger. Starting Prefect's server is not, nor
is what follows the vote, which grows with the admitted pages and not with the files.

PAGEMILL_BENCH_FILES and PAGEMILL_BENCH_ADMITTED change the sizes.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.meter import measure_call
from benchmarks.table import Row
from pagemill.engine.document import File, Reading, Sheet, Verdict
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Recipe
from pagemill.engine.shards import Outcome

FILES = int(os.environ.get("PAGEMILL_BENCH_FILES", "1000000"))
ADMITTED = int(os.environ.get("PAGEMILL_BENCH_ADMITTED", FILES // 10))
PAGES_A_FILE, FILES_A_FOLDER = 8, 1000


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        _make_files(Path(scratch))
        measure_call(_fabricate, Path(scratch))
        peak = measure_call(_plan, Path(scratch)).own_peak
        wall, cpu = map(float, Path(scratch, "seconds").read_text().split())
    subject = f"plan {FILES:,} known files, {ADMITTED:,} pages in use"
    yield Row(subject, wall, "s")
    yield Row(subject, cpu, "CPU s")
    yield Row(subject, peak / 1e9, "GB at peak")


def _recipe(scratch: Path) -> Recipe:
    served = {"adapter": "markdown", "url": "http://127.0.0.1:9/v1"}  # which is never asked
    return Recipe.model_validate(
        {
            "inputs": [scratch / "files"],
            "store": scratch / "store",
            "ingest": {
                "max_pages": ADMITTED,
                "candidates_per_page": 2,
                "max_expert_calls": 3 * ADMITTED,
            },
            "experts": {name: served | {"model": name} for name in "abc"},
            "student": {"model": "none"},
        }
    )


def _plan(scratch: Path) -> None:
    from pagemill.flows.embedded import embedded

    with embedded():
        from pagemill.flows.build import build

        wall, cpu = time.monotonic(), time.process_time()
        run = build(_recipe(scratch), "vote")
        wall, cpu = time.monotonic() - wall, time.process_time() - cpu
    assert (run.pages["listed"], run.pages["accept"]) == (PAGES_A_FILE * FILES, ADMITTED), run.pages
    assert not run.expert_calls
    (scratch / "seconds").write_text(f"{wall} {cpu}")


def _make_files(scratch: Path) -> None:
    for number in range(FILES):
        folder = scratch / "files" / f"{number // FILES_A_FOLDER:04}"
        if not number % FILES_A_FOLDER:
            folder.mkdir(parents=True)
        os.close(os.open(f"{folder}/document-{number:07}.pdf", os.O_CREAT))


def _fabricate(scratch: Path) -> None:
    """A first night by the real flow, in which no file is opened and no model asked."""
    from pagemill.flows.build import build
    from pagemill.tasks import admit, annotate, ingest, stage, task
    from pagemill.tasks.jobs import IN_PLACE, Workers

    def pretend(runner: Any, store: Any, real: Any, todo: Any, progress: Any) -> Any:
        if make := _MADE_UP.get(real.name):
            workers = replace(
                real.workers, work=lambda _, items: [*map(make, items)], setup=nullcontext
            )
            real = replace(real, workers=workers)
        return work_through(IN_PLACE, store, real, todo, progress)

    def answer(store: Any, readers: Any, items: Any) -> Any:
        return {
            name: stage.run_stage(IN_PLACE, store, _reading(reader), items, name)
            for name, reader in readers.items()
        }

    def _reading(reader: Any) -> Any:
        workers: Workers[Any] = Workers(
            lambda _, refs: [reader.outcome(r.id, ("", "stop")) for r in refs]
        )
        version, pages = annotate.VERSION, annotate.SHARD_PAGES
        return stage.Stage(reader.name, version, reader.settings, Reading, workers, pages)

    work_through = stage._work_through
    with (
        patch.object(stage, "_work_through", pretend),
        patch.object(annotate, "_served", answer),
        patch.object(admit, "near_duplicates", lambda *_: []),
        patch.object(ingest, "varied_order", lambda ids, *_: range(len(ids))),
        patch.object(task.StageTask, "__call__", lambda self, *a, **k: self.fn(*a, **k)),
        patch("os.fsync"),
    ):
        build.fn(_recipe(scratch), "vote")


_MADE_UP: dict[str, Callable[[Any], Outcome]] = {
    "survey": lambda file: Outcome([File(file.stamp, digest(file.source), "PDF", PAGES_A_FILE)]),
    "draw": lambda leaf: Outcome([Sheet(digest(leaf.id), 1240, 1754, "digital", 0, "", ())]),
    "vote": lambda row: Outcome([Verdict(row[0].id, "accept", "", "a", (), (), ())]),
}
