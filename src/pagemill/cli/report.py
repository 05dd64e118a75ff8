"""Write a run's report: one page with its funnel, rejects, agreement, losses and a gallery."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from pagemill.cli.options import add_store, make_folder, user_path
from pagemill.cli.result import Result, printable
from pagemill.engine.errors import UserError

if TYPE_CHECKING:
    from pagemill.engine.run import Run
    from pagemill.engine.store import Store

EXAMPLE = "pagemill report --store s3://bucket/store --out report.html"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_store(parser)
    add("--run", metavar="ID", help="a finished run (default: the latest)")
    add("--out", type=user_path, metavar="FILE", help="an .html file (default: report-ID.html)")


def execute(options: Namespace) -> Result:
    from pagemill.engine.report.advice import next_steps, outcome
    from pagemill.engine.report.facts import gather, recalled_agreement
    from pagemill.engine.report.html import run_html
    from pagemill.engine.run import latest_run
    from pagemill.engine.store import open_store
    from pagemill.tasks.progress import show_progress

    store = open_store(options.store)
    if not (latest := latest_run(store)):
        raise UserError(
            f"no run has finished in {store.url()}; pagemill status shows how far it is"
        )
    run = _named(store, options.run) if options.run else latest
    out = (options.out or Path(f"report-{run.id}.html")).absolute()
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise UserError(f"{out} cannot be the report; name an .html file for --out")
    root = None
    if isinstance(store.root, Path):
        root = quote(os.fsencode(os.path.relpath(store.root, out.parent))) + "/"
    with show_progress("report"):
        facts = gather(store, run)
        if not run.agreement and run.id == latest.id:
            run.agreement = recalled_agreement(store, facts)
        page = run_html(store, facts, root)
    make_folder(out.parent)
    out.write_bytes(page)
    advice = next_steps(store, facts)
    lines = list(outcome(facts))
    for text, command in advice:
        lines += [f"- {text}", f"    {command}"] if command else [f"- {text}"]
    lines.append(f"Report: {out}")
    steps = [each._asdict() for each in advice]
    return Result(
        {"run": run.id, "report": str(out), "next": steps}, "\n".join(map(printable, lines))
    )


def _named(store: "Store", id: str) -> "Run":
    from pagemill.engine.run import read_run

    ids = [name.split("/")[1] for name in store.names("runs/*/run.json")]
    if id not in ids or not (run := read_run(store, id)):
        newest = ", ".join(ids[:-6:-1])
        raise UserError(
            f"{store.url()} has no finished run {printable(id)}; the newest are {newest}"
        )
    return run
