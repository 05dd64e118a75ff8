"""One expert over a folder of pages, with neither Prefect nor Ray."""

from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pagemill.engine.document import Reject
from pagemill.engine.errors import Outage, Rejected, UserError
from pagemill.engine.experts import WITNESS, Adapter, Expert
from pagemill.engine.filenames import composed
from pagemill.engine.formats.folder_images import (
    FolderPage,
    Seen,
    file_digest,
    list_pages,
    open_page,
)
from pagemill.engine.formats.reading_folder import ReadingRow
from pagemill.engine.formats.reading_journal import Journal, open_journal
from pagemill.engine.identity import digest
from pagemill.engine.ingest.listing import as_text
from pagemill.engine.ledger import pay_in_order
from pagemill.models.checkup import require_expert
from pagemill.models.experts import Read, batch_size, open_expert, request_settings, runs_in_process
from pagemill.models.questions import Reply
from pagemill.models.served import Feed, read_served
from pagemill.models.witness import read_text_layer
from pagemill.tasks.jobs import CRASH_ADVICE, Crash, Workers
from pagemill.tasks.pool import local_pool
from pagemill.tasks.progress import Progress, show_progress

Keep = Callable[[Seen, Reply], None]
Reader = Callable[[list[FolderPage], Keep, Progress], list[Reject]]


@dataclass(frozen=True)
class Annotated:
    pages: int
    reused: int
    expert_calls: int
    usable: int
    faults: Counter[str]  # of the replies that cannot vote
    rejects: Counter[str]  # of the files that gave no image


def annotate_folder(folder: Path, expert: Expert, out: Path, workers: int) -> Annotated:
    return annotate_pages(list_pages(folder), expert, out, workers)


def annotate_within(
    folder: Path, experts: Mapping[Path, Expert], cap: int | None, workers: int
) -> tuple[int, set[str]]:
    """Each expert into its folder, on the pages that `cap` calls pay for in full.

    Returns the calls made, and the ids of the pages that wait, which some experts may have read.
    """
    waiting = pages = list_pages(folder)
    calls, costs = 0, Counter[str]()
    for out, expert in experts.items():
        if cap is not None and expert.adapter != WITNESS:
            with open_journal(out, digest(request_settings(expert))) as journal:
                costs.update(p.id for p in _unread(journal, waiting, expert.adapter, Progress("")))
    while True:  # a page that cannot be opened costs nothing after all, and gives up its place
        paid, waiting = pay_in_order(waiting, lambda page: costs[page.id], (cap or 0) - calls)
        if len(waiting) == len(pages):
            raise UserError(f"ingest.max_expert_calls = {cap} pays for no page; raise it")
        if not paid:
            return calls, {composed(page.id) for page in waiting}
        for out, expert in experts.items():
            calls += annotate_pages(paid, expert, out, workers).expert_calls


def annotate_pages(
    pages: Sequence[FolderPage], expert: Expert, out: Path, workers: int
) -> Annotated:
    if not expert.url or not out.exists():  # a finished folder needs no server
        require_expert(expert)
    settings = request_settings(expert)
    read = partial(_from_servers if expert.url else _in_workers, expert, workers=workers)
    model = expert.model or str(settings["model"])
    return read_pages(pages, read, expert.adapter, model, digest(settings), out)


def read_pages(
    pages: Sequence[FolderPage], read: Reader, adapter: Adapter, model: str, request: str, out: Path
) -> Annotated:
    """Keeps each reply in `out` as it comes, and asks only about the pages that have none."""
    with open_journal(out, request) as journal, show_progress("annotate", len(pages)) as progress:

        def keep(seen: Seen, reply: Reply) -> None:
            row = ReadingRow(
                id=seen.page.id,
                adapter=adapter,
                model=model,
                pixels=seen.pixels,
                width=seen.width,
                height=seen.height,
                reply=reply.text,
                stop=reply.stop,
                request=request,
            )
            journal.add(row)
            progress.done += 1

        todo = _unread(journal, pages, adapter, progress)
        rejects = read(todo, keep, progress) if todo else []
        faults = journal.finish(rejects)
        progress.done, progress.note = len(pages), ""
    calls = 0 if adapter == WITNESS else len(todo) - len(rejects)
    reasons = Counter(each.reason for each in rejects)
    return Annotated(len(pages), len(pages) - len(todo), calls, faults.pop("", 0), faults, reasons)


def _unread(
    journal: Journal, pages: Sequence[FolderPage], adapter: Adapter, progress: Progress
) -> list[FolderPage]:
    """A page that changed is read again. One that cannot be opened keeps its paid reading."""
    todo = []
    for page in pages:
        row = journal.rows.get(page.id)
        same = row is not None and file_digest(page) in (row.pixels, None)
        if row and same and adapter == WITNESS:
            same = read_text_layer(page.text, page.flags) == (row.reply, row.stop)
        if row and same:
            journal.show(row)
            progress.done += 1
        else:
            todo.append(page)
    journal.forget([page.id for page in todo if page.id in journal.rows])
    return todo


def open_pages(pages: Sequence[FolderPage], rejects: list[Reject]) -> list[tuple[Seen, bytes]]:
    opened = []
    for page in pages:
        try:
            opened.append(open_page(page))
        except Rejected as why:
            rejects.append(Reject(as_text(page.path), None, why.reason, why.detail))
    return opened


def _from_servers(
    expert: Expert, pages: list[FolderPage], keep: Keep, progress: Progress, workers: int
) -> list[Reject]:
    require_expert(expert)
    rejects: list[Reject] = []
    feed = Feed(expert, (partial(open_pages, [page], rejects) for page in pages), keep)
    read_served([feed], partial(setattr, progress, "note"), workers)
    return rejects


def _in_workers(
    expert: Expert, pages: list[FolderPage], keep: Keep, progress: Progress, workers: int
) -> list[Reject]:
    def work(read: Read | None, batch: list[FolderPage]) -> object:
        refused: list[Reject] = []
        opened = open_pages(batch, refused)
        replies: Sequence[tuple[str, str]]
        if read is None:
            replies = [read_text_layer(seen.page.text, seen.page.flags) for seen, _ in opened]
        else:
            replies = read([image for _, image in opened]) if opened else []
        return list(zip((seen for seen, _ in opened), replies, strict=True)), refused

    one_model = runs_in_process(expert)  # which uses every core by itself
    pool: Workers[list[FolderPage]] = Workers(work)
    if expert.adapter != WITNESS:
        pool = Workers(work, lambda: open_expert(expert, lambda text: None))
    size = batch_size(expert) if one_model else 1
    batches = deque(pages[start : start + size] for start in range(0, len(pages), size))
    rejects = []
    for batch, result in local_pool(1 if one_model else workers).run_jobs(pool, batches, progress):
        if isinstance(result, Crash):
            raise Outage(f"annotate: {result.cause} at {batch[0].path}; {CRASH_ADVICE}")
        for seen, reply in result[0]:
            keep(seen, Reply(*reply))
        rejects += result[1]
    return rejects
