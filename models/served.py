"""Keeps served experts busy with a stream of pages, which no shard boundary interrupts."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pagemill.engine.experts import Expert
from pagemill.models import adapters
from pagemill.models.client import Client, open_client
from pagemill.models.questions import Reply

Key = TypeVar("Key")
Load = Callable[[], Sequence[tuple[Key, bytes]]]
"""Fetches a few pages, each under the caller's own key."""

_LOADERS = 4


@dataclass(frozen=True)
class Feed(Generic[Key]):
    expert: Expert
    loads: Iterable[Load[Key]]
    keep: Callable[[Key, Reply], None]  # is called once for each page, always in the same thread


def read_served(
    feeds: Sequence[Feed[Any]], note: Callable[[str], None], threads: int | None = None
) -> None:
    """All experts at once. However it ends, every page that was read in full has been kept."""
    clients: list[Client] = []

    async def serve(feed: Feed[Any], writer: ThreadPoolExecutor) -> None:
        async with open_client(feed.expert) as client:
            clients.append(client)
            await _read_feed(feed, client, writer)

    async def main(writer: ThreadPoolExecutor) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(threads))
        reporter = asyncio.create_task(_report(clients, note))
        try:
            await together(serve(feed, writer) for feed in feeds)
        finally:
            reporter.cancel()

    with ThreadPoolExecutor(1) as writer:
        asyncio.run(main(writer))


async def _read_feed(feed: Feed[Key], client: Client, writer: ThreadPoolExecutor) -> None:
    # Twice the slots, so that a prepared request waits behind each one that is being answered.
    readers = 2 * feed.expert.concurrency * len(client.replicas.all)
    pages: asyncio.Queue[tuple[Key, bytes] | None] = asyncio.Queue(_LOADERS)
    loads, loop = iter(feed.loads), asyncio.get_running_loop()

    async def load() -> None:
        for each in loads:
            for page in await asyncio.to_thread(each):
                await pages.put(page)

    async def load_all() -> None:
        await together(load() for _ in range(_LOADERS))
        for _ in range(readers):
            await pages.put(None)

    async def read() -> None:
        while page := await pages.get():
            reply = await adapters.read(feed.expert, page[1], client)
            # Shielded, since a reply that is paid for must outlive an interruption.
            await asyncio.shield(loop.run_in_executor(writer, feed.keep, page[0], reply))

    await together([load_all(), *(read() for _ in range(readers))])


async def together(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first failure cancels the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for each in work:
                group.create_task(each)
    except ExceptionGroup as failures:
        first: BaseException = failures
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from None


async def _report(clients: Sequence[Client], note: Callable[[str], None]) -> None:
    while True:
        await asyncio.sleep(0.5)
        down = [each.url for client in clients for each in client.replicas.all if each.rests]
        retries = sum(client.retries for client in clients)
        note(f"waiting for {', '.join(down)}" if down else f"{retries} retries" * bool(retries))
