"""Cutting samples and writing them to a release, as a worker does it once torch is imported."""

import pickle
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from tokenizers import Tokenizer

from pagemill.engine.budget.settings import FirstBudget
from pagemill.engine.budget.shuffle import cut_evenly, spill, spill_jobs, write_shard
from pagemill.engine.document import Sample
from pagemill.engine.recipe import Student
from pagemill.engine.samples.cut import page_samples
from pagemill.engine.samples.pool import gather_samples
from pagemill.engine.samples.settings import Samples
from pagemill.engine.samples.tasks import Tokens
from pagemill.engine.shards import commit, finished
from pagemill.engine.store import Store

_FOLDER, _SHARD_PAGES = "work/samples/benchmark", 16


def cut(store: Store, pages: list[Path], model: Path) -> None:
    """Each of `pages` is a pickle of a page and its image."""
    cv2.setNumThreads(1)
    count, unread = _counter(model), iter(pages)
    how = FirstBudget().tasks, Samples(), Student(model=str(model))

    def tokens(size: tuple[int, int], prompt: str, target: str) -> Tokens:
        return Tokens(supervised := count(target), supervised)

    while shard := list(islice(unread, _SHARD_PAGES)):
        outcomes = {
            path.name: page_samples(
                *pickle.loads(path.read_bytes()),
                *how,
                tokens,
            )
            for path in shard
        }
        commit(store, _FOLDER, Sample, outcomes)


def release(store: Store, pages: list[Path], model: Path) -> None:
    """Of every sample, once."""
    pool = gather_samples(store, finished(store, _FOLDER, {path.name for path in pages}))
    places, count = np.zeros((len(pool), 4), np.int64), _counter(model)
    for number, job in enumerate(spill_jobs(pool, np.arange(len(pool)))):
        places[job["row"].to_numpy()] = spill(store, "scratch", number, job, count)
    runs = cut_evenly(pool["supervised_tokens"].to_numpy(), int(places[:, 2:].sum()))
    for number, run in enumerate(runs):
        write_shard(store, "scratch", "benchmark", number, places[run])


def _counter(model: Path) -> Callable[[str], int]:
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    return lambda target: len(tokenizer.encode(target))
