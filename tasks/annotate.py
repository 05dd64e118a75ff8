"""The experts' raw replies to the pages."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import attrgetter

from pagemill.engine.document import Page, Reading, Ref
from pagemill.engine.experts import WITNESS, Expert
from pagemill.engine.identity import digest
from pagemill.engine.ledger import Fate, pay_in_order
from pagemill.engine.shards import Outcome, commit, finished, load_images, scan, stage_folder
from pagemill.engine.store import Store
from pagemill.engine.upkeep.journal import note_stage
from pagemill.models.experts import Read, batch_size, open_expert, request_settings, runs_in_process
from pagemill.models.questions import Reply
from pagemill.models.served import Feed, read_served
from pagemill.models.witness import read_text_layer
from pagemill.tasks.cluster import RAY
from pagemill.tasks.ingest import InputPage
from pagemill.tasks.jobs import IN_PLACE, Workers
from pagemill.tasks.progress import Progress, show_progress
from pagemill.tasks.stage import Backlog, Stage, StageResult, run_stage
from pagemill.tasks.task import stage_task
from pagemill.tasks.worker import note

SHARD_PAGES = 256
SHARD_SECONDS = 30  # so that a killed run loses little, however slow the server is
_LOAD_PAGES = 24  # a shard of drawn pages
VERSION = 2


@dataclass(frozen=True)
class _Reader:
    """An expert, with the names that its readings have in the store."""

    expert: Expert
    settings: dict[str, object]

    @property
    def name(self) -> str:
        return f"annotate-{self.expert.adapter}"

    @property
    def folder(self) -> str:
        return stage_folder(self.name, VERSION, self.settings)

    def outcome(self, page: str, reply: tuple[str, str]) -> Outcome:
        model, request = self.expert.model or str(self.settings["model"]), digest(self.settings)
        return Outcome([Reading(digest(page, request), page, model, request, *reply)])


@stage_task
def annotate(store: Store, experts: dict[str, Expert], pages: list[Ref]) -> list[StageResult]:
    """A result for each expert. Its `computed` counts the expert calls that were made."""
    # A page's id is the digest of its pixels, so no other change upstream costs an expert call.
    items = {ref.id: ref for ref in pages}
    readers = {name: _Reader(each, request_settings(each)) for name, each in experts.items()}
    results = _served(store, {name: r for name, r in readers.items() if r.expert.url}, items)
    for name, reader in readers.items():
        if name not in results:
            read = _witness if reader.expert.adapter == WITNESS else _on_ray
            results[name] = read(store, reader, items, f"annotate: {name}")
    return [results[name] for name in experts]


@stage_task
def afford(
    store: Store,
    experts: dict[str, Expert],
    pages: list[InputPage],
    calls: int | None,
    cap: str = "max_expert_calls",
) -> tuple[list[InputPage], list[Fate]]:
    """The pages that so many calls pay for, and the fates of those that wait for `cap`."""
    if calls is None:
        return pages, []
    ids = {page.ref.id for page in pages}
    read = [
        finished(store, _Reader(each, request_settings(each)).folder, ids)
        for each in experts.values()
        if each.adapter != WITNESS
    ]
    paid, unpaid = pay_in_order(pages, lambda p: sum(p.ref.id not in done for done in read), calls)
    return paid, [Fate(page.source, page.number, "pending", cap) for page in unpaid]


def _served(
    store: Store, readers: dict[str, _Reader], items: dict[str, Ref]
) -> dict[str, StageResult]:
    """From this process: the servers do the work, and a worker would idle between its shards."""
    if not readers or not items:
        return {name: StageResult({}, 0) for name in readers}
    label = f"annotate: {', '.join(readers)}"
    with show_progress(label, len(items) * len(readers)) as progress:
        backlogs = {name: Backlog(store, each.folder, items) for name, each in readers.items()}
        progress.done = reused = sum(len(each.done) for each in backlogs.values())
        note_stage(store, label)
        with ExitStack() as stack:
            feeds = [
                stack.enter_context(_feed(store, readers[name], backlog.todo, progress))
                for name, backlog in backlogs.items()
                if backlog.todo
            ]
            read_served(feeds, partial(setattr, progress, "note"))
        progress.note = f"{reused} reused" if reused else ""
        return {name: backlog.result({}) for name, backlog in backlogs.items()}


@contextmanager
def _feed(
    store: Store, reader: _Reader, todo: dict[str, Ref], progress: Progress
) -> Iterator[Feed[str]]:
    """Shards are cut from replies as they come, so a slow page holds up no other."""
    shard: dict[str, Outcome] = {}
    refs = sorted(todo.values(), key=attrgetter("home"))
    due = time.monotonic() + SHARD_SECONDS

    def load(batch: list[Ref]) -> list[tuple[str, bytes]]:
        return list(zip((ref.id for ref in batch), load_images(store, batch), strict=True))

    def keep(page: str, reply: Reply) -> None:
        nonlocal due
        shard[page] = reader.outcome(page, reply)
        if reply.stop == "refused":
            (named,) = scan(store, Page, [todo[page]], "source", "number").to_pylist()
            where = f"page {named['number']} of {named['source']}"
            print(f"{reader.expert.model} cannot read {where}: {reply.text}"[:400], file=sys.stderr)
        progress.done += 1
        if len(shard) >= SHARD_PAGES or time.monotonic() > due:
            commit(store, reader.folder, Reading, shard)
            shard.clear()
            due = time.monotonic() + SHARD_SECONDS

    batches = (refs[start : start + _LOAD_PAGES] for start in range(0, len(refs), _LOAD_PAGES))
    try:
        yield Feed(reader.expert, (partial(load, batch) for batch in batches), keep)
    finally:
        if shard:  # whole replies stay good, whatever stopped the others
            commit(store, reader.folder, Reading, shard)


def _on_ray(store: Store, reader: _Reader, items: dict[str, Ref], label: str) -> StageResult:
    def work(read: Read, refs: list[Ref]) -> list[Outcome]:
        replies = read(load_images(store, refs))
        return [reader.outcome(ref.id, reply) for ref, reply in zip(refs, replies, strict=True)]

    expert = reader.expert
    workers = Workers(work, lambda: open_expert(expert, note), model=runs_in_process(expert))
    size = batch_size(expert)
    stage = Stage(reader.name, VERSION, reader.settings, Reading, workers, size, reads=lambda r: r)
    return run_stage(RAY, store, stage, items, label)


def _witness(store: Store, reader: _Reader, items: dict[str, Ref], label: str) -> StageResult:
    def layers(refs: list[Ref]) -> list[tuple[str, Reply]]:
        rows = scan(store, Page, refs, "text", "flags").to_pylist()
        return [(row["id"], read_text_layer(row["text"], row["flags"])) for row in rows]

    def work(_: None, refs: list[Ref]) -> list[Outcome]:
        return [reader.outcome(*page) for page in layers(refs)]

    # Keyed by the text too: the same pixels may come with another layer, or with none.
    keys: dict[str, str] = {}
    for _, refs in groupby(sorted(items.values(), key=attrgetter("shard")), attrgetter("shard")):
        keys |= {page[0]: digest(page) for page in layers(list(refs))}
    keyed = {keys[id]: ref for id, ref in items.items()}
    workers = Workers(work)
    stage = Stage(reader.name, VERSION, reader.settings, Reading, workers, 1024, reads=lambda r: r)
    done = run_stage(IN_PLACE, store, stage, keyed, label).done
    return StageResult(dict(zip(items, done.values(), strict=True)), computed=0)
