"""The user's HTML to a page folder, in plain processes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pagemill.engine.document import Reject
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.ingest.export import file_stems, page_row, replace_folder, replaceable
from pagemill.engine.ingest.listing import as_text
from pagemill.engine.recipe import Splits
from pagemill.engine.synth.html.files import list_documents
from pagemill.engine.synth.html.pages import MISSING, html_pages, open_reader
from pagemill.tasks.jobs import Crash, Workers
from pagemill.tasks.pool import run_in_order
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
    work = Workers[int](lambda reader, n: html_pages(reader, paths[n], dpi, Splits()), open_reader)
    rejects: list[Reject] = []
    flags: Counter[tuple[str, ...]] = Counter()

    def rows(progress: Progress) -> Iterator[tuple[dict[str, object], bytes]]:
        results = run_in_order(work, workers, progress)
        for path, stem, outcome in zip(paths, stems, results, strict=True):
            if isinstance(outcome, Crash):
                rejects.append(Reject(as_text(path), None, "browser_failed", outcome.cause))
                continue
            rejects.extend(outcome.rejects)
            for page in outcome.records:
                flags[page.flags] += 1
                row = page_row(f"{stem}_p{page.number:04}", page, write_markdown(page.blocks), 0)
                yield row, outcome.images[page.id]

    with show_progress("compile HTML", len(paths)) as progress:
        replace_folder(out, earlier, rows(progress), rejects)
    missing = sorted({flag.removeprefix(MISSING) for each in flags for flag in each})
    return Tally(flags.total(), rejects, missing)
