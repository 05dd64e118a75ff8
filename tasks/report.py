"""A finished run to its record and its report."""

from pagemill.engine.report.html import write_report
from pagemill.engine.report.summary import summary_text
from pagemill.engine.run import Run, record_run
from pagemill.engine.store import Store
from pagemill.tasks.artifacts import publish_summary
from pagemill.tasks.progress import show_progress
from pagemill.tasks.task import stage_task


@stage_task
def report(store: Store, run: Run) -> None:
    with show_progress("report") as progress:
        # First, since `forget` knows by this record whose pictures the report holds.
        record_run(store, run)
        progress.note = write_report(store, run)
    publish_summary(summary_text(store, run))
