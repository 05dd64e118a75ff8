"""Spreads a quick function of one page over processes, where there are pages enough."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_PAGES_FOR_A_WORKER = 200  # fewer do not repay starting a process and its browser


def map_pages(
    work: Callable[[T], R], pages: Sequence[T], workers: int, least: int = _PAGES_FOR_A_WORKER
) -> Iterator[R]:
    if (workers := min(workers, len(pages) // least)) < 2:
        yield from map(work, pages)
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"))
    try:
        yield from pool.map(work, pages, chunksize=16)
    finally:
        pool.shutdown(cancel_futures=True)
