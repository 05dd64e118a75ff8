"""`pagemill vote` on real MinerU, Marker and Docling outputs, beside the papers' page rule."""

import json
import runpy
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.meter import measure
from benchmarks.table import PAGEMILL, SHARED, Row
from pagemill.engine.formats.markdown import parse_markdown
from pagemill.engine.metrics.teds import grid_teds

DPBENCH, RULER = SHARED / "dpbench", SHARED.parents[1] / "rulers/label_yield.py"


def rows() -> Iterator[Row]:
    if not RULER.exists():
        return
    ruler = runpy.run_path(str(RULER))
    folders = [DPBENCH / "predictions" / name for name in ruler["EXPERTS"]]
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        yield _speed("vote, real pages", folders, out)
        verdicts = out / "verdicts.jsonl"
        ours = ruler["measure"](DPBENCH, ruler["accepted_blocks"](verdicts))
        theirs = ruler["measure"](DPBENCH, ruler["whole_page_rule"](DPBENCH))
        for subject, a, b in zip(("yield", "error"), ours, theirs, strict=True):
            yield Row(f"vote, {subject}", 100 * a, "%", "whole-page rule", 100 * b)
        scores = list(_table_scores(verdicts))
        yield Row(f"vote, {len(scores)} accepted tables", 100 * fmean(scores), "% TEDS")
        for folder in folders:
            (out / folder.name).mkdir()
            for path in folder.glob("*.md"):
                if not any("$$" in (each / path.name).read_text() for each in folders):
                    for copy in range(10):
                        shutil.copy(path, out / folder.name / f"{copy}-{path.name}")
        yield _speed("vote, without formulas, ten times over", [out / f.name for f in folders], out)


def _speed(subject: str, folders: list[Path], out: Path) -> Row:
    command = [PAGEMILL, "vote", *folders, "--out", out, "--workers", "1"]
    seconds = measure(*command).cpu
    return Row(subject, len(list(folders[0].glob("*.md"))) / seconds, "pages a CPU s")


def _table_scores(verdicts: Path) -> Iterator[float]:
    for row in map(json.loads, verdicts.read_text().splitlines()):
        truth = parse_markdown((DPBENCH / "truth" / f"{row['id']}.md").read_text())
        for block in row["blocks"]:
            if block["accepted"] and block["kind"] == "table":
                cells = parse_markdown(block["markdown"])[0].cells
                yield max((grid_teds(true.cells, cells) for true in truth if true.cells), default=0)
