"""Supervised fine-tuning, with the loss taken per supervised token (WeVisDoc eq. 3)."""

from collections import deque
from collections.abc import Generator, Iterator
from typing import Any

import torch

from pagemill.engine.batches import Row, share_of
from pagemill.engine.checkpoint import Step, TrainingJob
from pagemill.models.encoding import Encoder
from pagemill.models.feed import feed
from pagemill.models.loss import choose_backward
from pagemill.models.trainer import rank_and_workers, sum_over_workers

# A GPU needs large batches and several threads to keep it busy; a CPU is busy already.
_BATCH_TOKENS = {"cuda": 8192, "cpu": 1024}
_THREADS = {"cuda": 4, "cpu": 1}


def sft(
    job: TrainingJob, model: Any, encoder: Encoder, steps: Iterator[list[Row]]
) -> Generator[Step, None, None]:
    """Divides each batch's summed loss by the supervised tokens of the whole step.

    A mean for each batch or worker would weigh a token of a short target above one of a long one.
    """
    with torch.random.fork_rng():  # a resumed run must draw what an unbroken one does
        backward = choose_backward(model)
    counts: deque[tuple[int, int]] = deque()  # the feed reads ahead

    def shares() -> Iterator[list[Row]]:
        for rows in steps:
            counts.append((len(rows), sum(row["supervised_tokens"] for row in rows)))
            yield share_of(rows, *rank_and_workers())

    kind = model.device.type
    batch_tokens = job.training.batch_tokens or _BATCH_TOKENS[kind]
    loss, read, padding = totals = torch.zeros(3, dtype=torch.float64, device=model.device)
    for batch in feed(encoder, shares(), batch_tokens, _THREADS[kind]):
        if batch is not None:
            loss += backward(model, batch, 1 / counts[0][1])
            read += batch.predicts.numel()
            padding += batch.padding
            continue
        samples, tokens = counts.popleft()
        sum_over_workers([totals])
        yield Step(
            loss=loss.item() / tokens,
            samples=samples,
            supervised_tokens=tokens,
            batch_tokens=int(read),
            padding_tokens=int(padding),
        )
        totals.zero_()
