"""The self-judge before and after tuning, on held-out perturbations and on real parsers' errors.

It takes about 22 CPU minutes. With PAGEMILL_JUDGE naming a folder, the work is kept and resumed.
"""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from benchmarks.table import PAGEMILL, SHARED, Row
from pagemill.engine.consensus.convention import conform
from pagemill.engine.consensus.folders import ballot, gather
from pagemill.engine.judging.differences import is_wrong
from pagemill.engine.judging.examples import real_claims, real_findings
from pagemill.engine.judging.known import Known, folder_pages
from pagemill.engine.judging.labels import Label
from pagemill.engine.judging.marks import Marks, mark, mark_subjects
from pagemill.engine.judging.pairs import Claim, Pair
from pagemill.engine.recipe import Splits
from pagemill.engine.recipe_files import load_recipe
from pagemill.flows import RECIPES
from pagemill.tasks.commands.self_judge import answer, read_pages
from pagemill.tasks.commands.trials import untuned

RECIPE, DPBENCH = "small-judge", SHARED / "dpbench"
_EACH_WAY = {"text": 40, "table": 16, "formula": 14}  # right readings, and as many wrong, at most


def rows() -> Iterator[Row]:
    judge = load_recipe(RECIPE, RECIPES).self_judge
    assert judge
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(os.environ.get("PAGEMILL_JUDGE", scratch)).absolute()
        command = [PAGEMILL, "judge", "tune", "--recipe", RECIPE, "--out", out, "--json"]
        tuned = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        for when in ("before", "after"):
            for errors, subjects in tuned[when].items():
                for subject, marks in subjects.items():
                    yield from _figures(f"{errors} perturbations, {subject}", when, Marks(**marks))
        if not DPBENCH.exists():
            return
        pairs = yield from _real_pairs(out, judge.side)
        after = judge.model_copy(update={"model": tuned["model"]})
        for when, each in (("before", untuned(judge)), ("after", after)):
            answered, _ = answer(pairs, each, out)
            subjects = mark_subjects(answered, judge.min_confidence)
            for subject, marks in (
                subjects | {"any": mark(answered, judge.min_confidence)}
            ).items():
                yield from _figures(f"real errors, {subject}", when, marks)


def _figures(what: str, when: str, marks: Marks) -> Iterator[Row]:
    """Before tuning no answer can be parsed, so its likelier first word is its decision."""
    name = f"judge {when}, {what}"
    doubted, caught = marks.doubted, marks.caught
    if when == "before":
        doubted, caught = marks.said_no, marks.rightly_said_no
    yield Row(name, 100 * marks.wrong / marks.pairs, f"% wrong ({marks.wrong} of {marks.pairs})")
    for figure, hits, count in (
        ("precision", caught, doubted),
        ("recall", caught, marks.wrong),
        ("of passes right", marks.rightly_passed, marks.passed),
    ):
        if count:
            yield Row(name, 100 * hits / count, f"% {figure} ({hits} of {count})")
    if marks.auc is not None and marks.recall_at_90 is not None:
        yield Row(name, marks.auc, "AUC")
        yield Row(name, 100 * marks.recall_at_90, "% recall at 90% precision, best threshold")


def _real_pairs(out: Path, side: int) -> Generator[Row, None, list[Pair]]:
    """MinerU's, Marker's and Docling's readings of DP-Bench's blocks, sampled right and wrong."""
    if not (folder := out / "dpbench").exists():
        sources = DPBENCH / "omnidocbench.json", DPBENCH / "pages"
        ingest = [PAGEMILL, "ingest", *sources, "--keep-all", "--out", folder]
        subprocess.run(ingest, check=True, capture_output=True)
    read = gather(sorted((DPBENCH / "predictions").iterdir()))
    found: dict[tuple[str, bool], list[tuple[Known, Claim]]] = defaultdict(list)
    for known in folder_pages(folder, Splits()):
        page = replace(known.page, blocks=conform(known.page.blocks))
        ballots = [ballot(entry) for entry in read[page.id]]
        claims = real_claims(page, ballots, disputed_only=False)
        wrong = [is_wrong(real_findings(page, claim)) for claim in claims]
        # This truth has many slips of its own, so a block counts only if some parser confirms it.
        confirmed = {claim.place for claim, bad in zip(claims, wrong, strict=True) if not bad}
        for claim, bad in zip(claims, wrong, strict=True):
            if claim.place in confirmed:
                found[Label(claim.blocks).subject, bad].append((replace(known, page=page), claim))
    plan = []
    for subject, most in _EACH_WAY.items():
        right, false = found[subject, False], found[subject, True]
        total = len(right) + len(false)
        unit = f"% wrong ({len(false)} of {total})"
        yield Row(f"judge, all distinct real readings, {subject}", 100 * len(false) / total, unit)
        for group in (right, false):
            drawn = Random(0).sample(group, min(most, len(group)))
            plan += [(known, [claim]) for known, claim in drawn]
    return read_pages(plan, side, workers=1)
