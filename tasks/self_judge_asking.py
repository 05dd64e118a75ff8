"""The self-judge's answers, kept pair by pair: for the flow and for the commands alike."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TypeVar

from pagemill.engine.document import Opinion, Pairing, Ref
from pagemill.engine.judging.pairs import Pair
from pagemill.engine.judging.settings import SelfJudge
from pagemill.engine.shards import Outcome, finished, load
from pagemill.engine.store import Store
from pagemill.models.self_judge import Ask, open_self_judge, request_settings
from pagemill.tasks.jobs import IN_PLACE, Runner, Workers
from pagemill.tasks.stage import Stage, run_stage

Shown = TypeVar("Shown", Pair, Pairing)

_AT_ONCE = 8  # in a worker, whose batch must fit a GPU
_SERVED_ROUNDS = 8  # of full slots, for one shard


def ask_self_judge(
    runner: Runner,
    store: Store,
    judge: SelfJudge,
    pairs: Sequence[tuple[Shown, Ref | None]],
    images: Callable[[list[tuple[Shown, Ref | None]]], list[bytes]],
    calls: int | None = None,
) -> tuple[dict[str, Opinion], int]:
    """By each pair's id, with the calls made. Past `calls`, a pair not yet answered is left out."""

    def work(ask: Ask, lot: list[tuple[Shown, Ref | None]]) -> list[Outcome]:
        answers = ask(images(lot), [pair.prompt for pair, _ in lot])
        return [
            Outcome([Opinion(pair.id, pair.page, *answer)])
            for (pair, _), answer in zip(lot, answers, strict=True)
        ]

    workers = Workers(work, lambda: open_self_judge(judge), model=not judge.url)
    size = _SERVED_ROUNDS * judge.concurrency if judge.url else _AT_ONCE
    reads = itemgetter(1) if all(ref for _, ref in pairs) else None
    stage = Stage("self-judge", 1, request_settings(judge), Opinion, workers, size, reads=reads)
    items = {pair.id: (pair, ref) for pair, ref in pairs}
    if calls is not None:
        done = finished(store, stage.folder, items)
        for unpaid in [id for id in items if id not in done][max(calls, 0) :]:
            del items[unpaid]
    # A server does the work, and a worker would only wait for it.
    result = run_stage(IN_PLACE if judge.url else runner, store, stage, items, "self-judge")
    return {each.id: each for each in load(store, Opinion, result.refs)}, result.computed
