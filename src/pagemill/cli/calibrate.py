"""Measure the vote, or the self-judge, on pages with known targets."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from pagemill.cli.options import (
    add_thresholds,
    add_workers,
    make_folder,
    share,
    thresholds,
    user_location,
    user_path,
)
from pagemill.cli.result import Result
from pagemill.engine.errors import UserError
from pagemill.flows import RECIPES

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from pagemill.engine.consensus.ballots import Ballot
    from pagemill.engine.consensus.calibration import Point
    from pagemill.engine.document import Block
    from pagemill.engine.recipe import Recipe

EXAMPLE = "pagemill calibrate --truth ./labelled-pages --recipe production --out ./calibration"
_PRECISION = 0.98


def add_arguments(parser: ArgumentParser) -> None:
    folders = "readings that you already have, as for `pagemill vote`"
    parser.add_argument("folders", nargs="*", type=user_path, metavar="DIR", help=folders)
    truth = "a labelled page folder; with DIRs, also OmniDocBench JSON or a folder of <id>.md"
    parser.add_argument("--truth", type=user_path, required=True, metavar="PATH", help=truth)
    parser.add_argument("--recipe", help="gives the thresholds and, without DIRs, the experts")
    out = "write the plot and the readings here; a second run reads no page again"
    parser.add_argument("--out", type=user_path, required=True, metavar="DIR", help=out)
    wanted = "the share of accepted labels that must be right (default: %(default)s)"
    parser.add_argument("--precision", type=share, default=_PRECISION, metavar="X", help=wanted)
    slack = "how far a right label may be from the truth (default: 0, for exact truth)"
    parser.add_argument("--tolerance", type=share, default=0.0, metavar="X", help=slack)
    own = "measure the recipe's [self_judge] instead, which may then promote labels"
    parser.add_argument("--self-judge", action="store_true", help=own)
    tuned = "a release that it was tuned on, whose families are left out; repeat it for each"
    parser.add_argument(
        "--tuned-on", type=user_location, action="append", metavar="RELEASE", help=tuned
    )
    waived = "do not require that it be right about the experts' real readings too"
    parser.add_argument("--perturbed-only", action="store_true", help=waived)
    add_thresholds(parser)
    add_workers(parser)


def execute(options: Namespace) -> Result:
    from pagemill.engine.consensus.calibration import SWEEPS, propose, sweep
    from pagemill.engine.consensus.folders import ballot, gather
    from pagemill.engine.recipe_files import load_recipe
    from pagemill.engine.report.calibration import plot_curves
    from pagemill.engine.scoring.truth import read_truth
    from pagemill.tasks.progress import show_progress

    recipe = load_recipe(options.recipe, RECIPES) if options.recipe else None
    if options.self_judge:
        return _self_judge(options, recipe)
    if options.tuned_on or options.perturbed_only:
        raise UserError("--tuned-on and --perturbed-only are the self-judge's; add --self-judge")
    if not options.folders and not recipe:
        raise UserError("no experts; give --recipe, or folders of their readings")
    truths = {truth.id: truth.blocks for truth in read_truth(options.truth)}
    out, folders, calls, waiting = make_folder(options.out), options.folders, 0, set[str]()
    if recipe and not folders:
        folders, calls, waiting = _annotate(options.truth, recipe, out, options.workers)
    pages = {id: own for id, own in gather(folders).items() if id in truths and id not in waiting}
    if not pages:
        raise UserError(f"no reading is of a page in {options.truth}; name the files alike")
    rules = thresholds(options, recipe.vote if recipe else None)
    with show_progress("calibrate", len(pages)) as progress:

        def read() -> "Iterator[tuple[Sequence[Block], list[Ballot]]]":
            for id, entries in pages.items():
                yield truths[id], [ballot(entry) for entry in entries]
                progress.done += 1

        curves = sweep(read(), rules, options.tolerance)
    if not curves:
        raise UserError(f"the pages in {options.truth} hold no text; give others")
    plot_curves(curves, options.precision, out / "calibration.png")

    proposed = {name: propose(points, options.precision) for name, points in curves.items()}
    lines = [*_capped(waiting), f"{len(pages):,} pages. For the recipe:", "", "[vote]"]
    for name, points in curves.items():
        now = next(point for point in points if point.value == getattr(rules, name))
        point = proposed[name] or now
        proof = "" if proposed[name] else f"unchanged, none proves {options.precision:.0%}: "
        lines.append(f"{name} = {point.value}  # {proof}{_figures(point, SWEEPS[name][0])}")
    summary: dict[str, object] = {
        "pages": len(pages),
        "expert_calls": calls,
        "pending": len(waiting),
        "proposed": {name: point and point.value for name, point in proposed.items()},
        "curves": {
            name: [asdict(p) | {"precision": p.precision, "yield": p.share} for p in points]
            for name, points in curves.items()
        },
        "plot": str(out / "calibration.png"),
    }
    (out / "calibration.json").write_text(json.dumps(summary, indent=1))
    return Result(summary, "\n".join([*lines, "", f"Plot: {summary['plot']}"]))


def _self_judge(options: Namespace, recipe: "Recipe | None") -> Result:
    from pagemill.engine.consensus.folders import ballot, gather
    from pagemill.engine.judging.calibration import FILE
    from pagemill.engine.judging.known import folder_pages
    from pagemill.engine.judging.labels import CRITERIA
    from pagemill.models.checkup import require_expert
    from pagemill.models.self_judge import as_server
    from pagemill.tasks.commands.trials import calibrate, unseen_pages

    if not recipe or not (judge := recipe.self_judge):
        raise UserError("no self-judge; give a --recipe that has [self_judge]")
    if options.perturbed_only and options.folders:
        raise UserError("--perturbed-only uses no readings; leave it or the folders out")
    if options.precision != _PRECISION or options.tolerance:
        raise UserError("--precision and --tolerance are the vote's; set self_judge.min_precision")
    if judge.url and not judge.revision:
        raise UserError(
            "a served name may come to mean other weights; name these in self_judge.revision"
        )
    pages = unseen_pages(folder_pages(options.truth, recipe.splits), judge, options.tuned_on or ())
    if judge.url:  # before the experts are paid
        require_expert(as_server(judge))
    if judge.guide:
        require_expert(judge.guide.expert)
    out, folders, ballots = make_folder(options.out), options.folders, None
    calls, waiting = 0, set[str]()
    if not options.perturbed_only:
        if not folders:
            folders, calls, waiting = _annotate(options.truth, recipe, out, options.workers)
        read, ids = gather(folders), {each.page.id for each in pages} - waiting
        ballots = {id: [ballot(entry) for entry in read[id]] for id in ids & read.keys()}
        if not ballots:
            raise UserError(
                f"no reading is of an untaught page in {options.truth}; name the files alike"
            )
    left = (cap := recipe.ingest.max_expert_calls) and cap - calls
    found, asked = calibrate(pages, ballots, judge, recipe.seed, out, options.workers, left)
    (out / FILE).write_text(found.model_dump_json(indent=1))

    promotes = found.promotes(judge.min_precision)
    lines = [f"{len(pages):,} pages of {found.families:,} families that it was not tuned on."]
    lines += _capped(waiting)
    for subject in CRITERIA:
        may = "may promote" if subject in promotes else "may only send to review"
        bound = f"precision at least {found.least_precision(subject):.1%}"
        lines.append(f"{subject}: {may}; {bound}, against a bar of {judge.min_precision:.1%}")
        for name, marks in (("perturbed", found.perturbed), ("real", found.real)):
            if marks is not None and (name, subject) != ("real", "layout"):
                lines.append(f"  {name}: {marks.get(subject, 'no pairs')}")
    path = str((out / FILE).absolute())
    lines += ["", "For the recipe:", "", "[self_judge]", f"calibration = {json.dumps(path)}"]
    summary = {"pages": len(pages), "expert_calls": calls + asked, "promotes": promotes}
    return Result(summary | found.model_dump() | {"calibration": path}, "\n".join(lines))


def _annotate(
    pages: Path, recipe: "Recipe", out: Path, workers: int
) -> tuple[list[Path], int, set[str]]:
    from urllib.parse import quote

    from pagemill.tasks.commands.annotate import annotate_within

    folders = [out / f"expert-{quote(name, safe='')}" for name in recipe.experts]
    experts = dict(zip(folders, recipe.experts.values(), strict=True))
    return folders, *annotate_within(pages, experts, recipe.ingest.max_expert_calls, workers)


def _capped(waiting: set[str]) -> list[str]:
    note = f"{len(waiting):,} pages wait for ingest.max_expert_calls; run again for more."
    return [note] if waiting else []


def _figures(point: "Point", subject: str) -> str:
    unit = "text blocks" if subject == "text" else f"{subject}s"
    return f"{point.right:,} of {point.accepted:,} {unit} right, yield {point.share:.0%}"
