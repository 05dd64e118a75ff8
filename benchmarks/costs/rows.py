"""Which rows the table has, and how it is printed."""

import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.costs import folders, stages, stores
from benchmarks.costs.desk import Desk, Trial
from benchmarks.scale_pages import mock_expert


class Subject(NamedTuple):
    title: str
    trial: Callable[[Desk, int], Trial]
    small: int = 0  # 0 if it has no input
    unit: str = "pages"


_STORE = 20  # pages of the small run, whose store the later commands work on
_POOL = 100_000
SUBJECTS = {
    "help": Subject("`--help`", folders.help),
    "doctor": Subject("`doctor`", folders.doctor),
    "estimate": Subject("`estimate`", folders.estimate, 10),
    "ingest": Subject("`ingest`", folders.ingest, 10),
    "synth": Subject("`synth`", folders.synth, 10),
    "html": Subject("`synth --html`", folders.html, 4, "files"),
    "degrade": Subject("`degrade`", folders.degrade, 10),
    "sheet": Subject("`sheet`", folders.sheet, 10),
    "annotate": Subject("`annotate`, mock server", folders.annotate, 10),
    "vote": Subject("`vote`, three parsers", folders.vote, 50),
    "calibrate": Subject("`calibrate`, three parsers", folders.calibrate, 10),
    "score": Subject("`score`", folders.score, 50),
    "diagnose": Subject("`diagnose`", folders.diagnose, 10),
    "pairs": Subject("`judge pairs`", folders.pairs, 5, "pairs"),
    "run": Subject("`run --until release`, 100 dpi, no views or crops", stores.run, _STORE),
    "rerun": Subject("The same `run` again", stores.rerun, _STORE),
    "status": Subject("`status`", stores.status, _STORE),
    "report": Subject("`report`", stores.report, _STORE),
    "verify": Subject("`verify`", stores.verify, _STORE),
    "export": Subject("`export`", stores.export, _STORE),
    "review-export": Subject("`review export`", stores.review_export, _STORE),
    "review-import": Subject("`review import`", stores.review_import, _STORE),
    "forget": Subject("`forget`, one file", stores.forget, _STORE),
    "collect": Subject("`collect`", stores.collect, _STORE),
    "train": Subject("`train`, tiny student", stores.train, 10, "samples"),
    "samples": Subject("Cut samples, with a view of each page", stages.samples, 3),
    "release": Subject("Write those to a release", stages.release, 3),
    "pool": Subject("Gather the pool", stages.pool, _POOL, "samples"),
    "plan-1": Subject("Plan Stage I", stages.plan_one, _POOL, "samples"),
    "plan-2": Subject("Plan Stage II", stages.plan_two, _POOL, "samples"),
}
_HEADS = (
    *("Command or stage", "Sizes", "CPU s", "at ten times", "Peak MB", "at ten times"),
    *("CPU ms for one more", "Peer or baseline, at ten times", "Its CPU s", "Ours over its"),
)
_NOISE = 0.1  # of a command's CPU time, by which two runs of it differ


def print_table(names: Sequence[str]) -> int:
    """The exit status: 1 if a row failed, which the table then says in that row."""
    if unknown := [name for name in names if name not in SUBJECTS]:
        sys.exit(f"the table has no row {unknown[0]}; it has {', '.join(SUBJECTS)}")
    _print(_HEADS)
    _print(["---", "---", *["--:"] * 5, "---", "--:", "--:"])
    failed = False
    with tempfile.TemporaryDirectory() as scratch, mock_expert() as url:
        for subject in map(SUBJECTS.__getitem__, names or SUBJECTS):
            cells = [subject.title]
            try:
                _fill(cells, subject, Desk(Path(scratch), url))
            except Exception as error:  # noqa: BLE001 (the other rows are still wanted)
                traceback.print_exc()
                cells.append(f"Failed: {' '.join(str(error).split())[:200]}".replace("|", r"\|"))
                failed = True
            _print(cells + [""] * (len(_HEADS) - len(cells)))
    return int(failed)


def _fill(cells: list[str], subject: Subject, desk: Desk) -> None:
    """In place, so that our figures stay if the peer fails."""
    trial = subject.trial(desk, size := subject.small)
    small = trial.ours
    if size:
        large = (trial := subject.trial(desk, 10 * size)).ours
        more = max(large.cpu - small.cpu, _NOISE * small.cpu)
        each = ("" if more == large.cpu - small.cpu else "under ") + _figure(1000 * more / 9 / size)
        cells += [
            f"{size:,} and {10 * size:,} {subject.unit}",
            *map(_figure, (small.cpu, large.cpu)),
        ]
        cells += [f"{small.peak / 1e6:,.0f}", f"{large.peak / 1e6:,.0f}", each]
    else:
        cells += ["", _figure(small.cpu), "", f"{small.peak / 1e6:,.0f}", "", ""]
    theirs = trial.theirs()
    cells += [trial.peer, _figure(theirs), _figure(trial.ours.cpu / theirs)]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def _print(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
