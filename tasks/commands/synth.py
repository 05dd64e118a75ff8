"""Synthetic pages to a page folder, in plain processes."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pagemill.engine.document import Reject
from pagemill.engine.errors import Outage
from pagemill.engine.formats.tables import write_html_table
from pagemill.engine.ingest.export import page_row, replace_folder, replaceable
from pagemill.engine.recipe import Synth
from pagemill.engine.synth.compile import Compiler, open_compiler
from pagemill.engine.synth.pages import Synthetic, check_settings, page_seeds, synthetic_page
from pagemill.engine.synth.sources import with_families
from pagemill.engine.synth.text import read_corpus
from pagemill.tasks.jobs import CRASH_ADVICE, Crash, Workers
from pagemill.tasks.pool import run_in_order
from pagemill.tasks.progress import Progress, show_progress

Row = dict[str, object]
Drawn = tuple[Row, bytes, tuple[Reject, ...]]
_PAGES_FOR_A_WORKER = 8  # fewer do not repay starting a browser


def synthesise_to_folder(settings: Synth, seed: int, out: Path, workers: int) -> Counter[str]:
    """Returns the rejected seeds by reason."""
    earlier, settings = replaceable(out), with_families(settings)
    corpus = read_corpus(settings.corpus) if settings.corpus else None
    check_settings(settings, corpus)

    seeds, rejects = page_seeds(seed, settings.pages), list[Reject]()

    def work(compiler: Compiler, number: int) -> Drawn:
        made = synthetic_page(compiler, seeds[number], settings, corpus)
        return synthetic_row(f"synth-{seed}-{number:06}", made), made.image, made.rejects

    def rows(progress: Progress) -> Iterator[tuple[Row, bytes]]:
        processes = min(workers, settings.pages // _PAGES_FOR_A_WORKER)
        for drawn in run_in_order(Workers(work, open_compiler), processes, progress):
            if isinstance(drawn, Crash):
                raise Outage(f"a page failed twice, {drawn.cause}; {CRASH_ADVICE}")
            row, image, refused = drawn
            rejects.extend(refused)
            yield row, image

    with show_progress("synthesise", settings.pages) as progress:
        replace_folder(out, earlier, rows(progress), rejects)
    return Counter(each.reason for each in rejects)


def synthetic_row(name: str, made: Synthetic) -> Row:
    row = page_row(name, made.page, None, turned=0)
    assert isinstance(row["blocks"], list)
    for written, block in zip(row["blocks"], made.page.blocks, strict=True):
        # On every block, since `datasets` wants one shape for them all.
        written["table"] = write_html_table(block.cells) if block.kind == "chart" else ""
    markdown = "\n\n".join(filter(None, (block["markdown"] for block in row["blocks"])))
    return row | {"markdown": markdown, "attributes": dict(made.attributes)}
