"""The user's HTML to a page folder, in plain processes."""

import tempfile
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pagemill.engine.document import Reject
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.ingest.export import file_stems, page_row, publish, replaceable, write_folder
from pagemill.engine.ingest.listing import as_text
from pagemill.engine.recipe import Splits
from pagemill.engine.shards import Outcome
from pagemill.engine.synth.html.files import list_documents
from pagemill.engine.synth.html.pages import MISSING, html_pages, open_reader
from pagemill.tasks.jobs import IN_PLACE, Crash, Workers
from pagemill.tasks.pool import local_pool
from pagemill.tasks.progress import Progress, show_progress

_FILES_FOR_A_WORKER = 3  # fewer do not repay starting a browser


class Tally(NamedTuple):
    pages: int
    rejects: list[Reject]
    missing: list[str]  # the resources that pages were drawn without


def html_to_folder(inputs: Sequence[Path], dpi: int, out: Path, workers: int) -> Tally:
    paths = list_documents(inputs)
    earlier = replaceable(out)
    stems = file_stems([as_text(path) for path in paths])
    workers = min(workers, len(paths) // _FILES_FOR_A_WORKER)
    runner = local_pool(workers) if workers > 1 else IN_PLACE
    work = Workers[int](lambda reader, n: html_pages(reader, paths[n], dpi, Splits()), open_reader)
    rejects: list[Reject] = []
    flags: Counter[tuple[str, ...]] = Counter()

    def outcomes(progress: Progress) -> Iterator[Outcome]:
        waiting = {}
        for index, result in runner.run_jobs(work, deque(range(len(paths))), progress):
            if isinstance(result, Crash):
                crash = Reject(as_text(paths[index]), None, "browser_failed", result.cause)
                result = Outcome(rejects=[crash])
            waiting[index] = result
            while progress.done in waiting:
                yield waiting.pop(progress.done)
                progress.done += 1

    def rows(progress: Progress) -> Iterator[tuple[dict[str, object], bytes]]:
        for stem, outcome in zip(stems, outcomes(progress), strict=True):
            rejects.extend(outcome.rejects)
            for page in outcome.records:
                flags[page.flags] += 1
                row = page_row(f"{stem}_p{page.number:04}", page, write_markdown(page.blocks), 0)
                yield row, outcome.images[page.id]

    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as draft:
        with show_progress("compile HTML", len(paths)) as progress:
            write_folder(Path(draft), rows(progress), rejects)
        publish(Path(draft), out, earlier)
    missing = sorted({flag.removeprefix(MISSING) for each in flags for flag in each})
    return Tally(flags.total(), rejects, missing)
