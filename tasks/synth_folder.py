"""Synthetic pages to a page folder, in plain processes."""

import tempfile
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from pagemill.engine.document import Reject
from pagemill.engine.errors import Outage
from pagemill.engine.formats.tables import write_html_table
from pagemill.engine.ingest.export import page_row, publish, replaceable, write_folder
from pagemill.engine.recipe import Synth
from pagemill.engine.synth.compile import Compiler, open_compiler
from pagemill.engine.synth.pages import Synthetic, check_settings, page_seeds, synthetic_page
from pagemill.engine.synth.text import read_corpus
from pagemill.tasks.jobs import CRASH_ADVICE, IN_PLACE, Crash, Workers
from pagemill.tasks.pool import local_pool
from pagemill.tasks.progress import Progress, show_progress

Row = dict[str, object]
_PAGES_FOR_A_WORKER = 8  # fewer do not repay starting a browser


def synthesise_to_folder(settings: Synth, seed: int, out: Path, workers: int) -> Counter[str]:
    """Returns the rejected seeds by reason."""
    earlier = replaceable(out)
    corpus = read_corpus(settings.corpus) if settings.corpus else None
    check_settings(settings, corpus)

    def work(compiler: Compiler, job: tuple[int, int]) -> tuple[Row, bytes, tuple[Reject, ...]]:
        made = synthetic_page(compiler, job[1], settings, corpus)
        return synthetic_row(f"synth-{seed}-{job[0]:06}", made), made.image, made.rejects

    rejects: list[Reject] = []
    jobs = deque(enumerate(page_seeds(seed, settings.pages)))
    workers = min(workers, settings.pages // _PAGES_FOR_A_WORKER)
    pool = local_pool(workers)
    runner = pool if workers > 1 else IN_PLACE

    def in_order(progress: Progress) -> Iterator[tuple[Row, bytes]]:
        waiting, retried = {}, set()
        for job, result in runner.run_jobs(Workers(work, open_compiler), jobs, progress):
            if not isinstance(result, Crash):
                waiting[job[0]] = result
            elif job in retried:
                raise Outage(f"a page failed twice, {result.cause}; {CRASH_ADVICE}")
            else:
                retried.add(job)
                jobs.appendleft(job)
            while progress.done in waiting:
                row, image, refused = waiting.pop(progress.done)
                rejects.extend(refused)
                progress.done += 1
                yield row, image

    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as draft:
        with show_progress("synthesise", settings.pages) as progress:
            write_folder(Path(draft), in_order(progress), rejects)
        publish(Path(draft), out, earlier)
    return Counter(each.reason for each in rejects)


def synthetic_row(name: str, made: Synthetic) -> Row:
    row = page_row(name, made.page, None, turned=0)
    assert isinstance(row["blocks"], list)
    for written, block in zip(row["blocks"], made.page.blocks, strict=True):
        # On every block, since `datasets` wants one shape for them all.
        written["table"] = write_html_table(block.cells) if block.kind == "chart" else ""
    markdown = "\n\n".join(filter(None, (block["markdown"] for block in row["blocks"])))
    return row | {"markdown": markdown, "attributes": dict(made.attributes)}
