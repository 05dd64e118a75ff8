"""Show the last finished run, and the work that the store holds."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pagemill.cli.result import Result

EXAMPLE = "pagemill status --store ./pagemill-store"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--store", type=Path, default="pagemill-store", help="default: %(default)s")


def execute(options: Namespace) -> Result:
    from pagemill.engine.report.summary import summary_object, summary_text
    from pagemill.engine.run import latest_run
    from pagemill.engine.shards import count_finished
    from pagemill.engine.store import open_store

    store = open_store(options.store)
    run, work = latest_run(store), count_finished(store)
    items = ", ".join(f"{count:,} {stage}" for stage, count in work.items()) or "none"
    last = (
        f"{'Last run':<18} {run.id}\n{summary_text(store, run)}" if run else "No run has finished."
    )
    summary = {"run": run.id, **summary_object(store, run)} if run else {"run": None}
    return Result(summary | {"finished_items": work}, f"{last}\n{'Finished items':<18} {items}")
