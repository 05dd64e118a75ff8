"""Rows to padded batches, prepared on other threads while the model works."""

import copy
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

import torch

from pagemill.engine.batches import Row, group_by_length
from pagemill.engine.errors import UserError
from pagemill.models.encoding import Encoder

Encoded = tuple[Any, torch.Tensor]  # what `Encoder.encode` returns


@dataclass(frozen=True)
class Batch:
    inputs: dict[str, torch.Tensor]
    predicts: torch.Tensor  # true at each position whose next token carries loss
    labels: torch.Tensor  # those tokens, row after row
    padding: int


def collate(samples: Sequence[Encoded]) -> Batch:
    """Pads on the right, where causal attention cannot see it.

    So the attention mask is padded with ones like the rest, and attention keeps its fastest kernel.
    """
    lengths = [inputs["input_ids"].shape[1] for inputs, _ in samples]
    width = max(lengths)
    predicts = torch.zeros(len(samples), width, dtype=torch.bool)
    columns = defaultdict(list)
    for row, ((inputs, labels), length) in enumerate(zip(samples, lengths, strict=True)):
        predicts[row, length - len(labels) - 1 : length - 1] = True
        last_repeats = torch.arange(width).clamp(max=length - 1)
        for name, value in inputs.items():
            columns[name].append(value[:, last_repeats] if _per_token(inputs, value) else value)
    return Batch(
        {name: torch.cat(values) for name, values in columns.items()},
        predicts,
        torch.cat([labels for _, labels in samples]),
        predicts.numel() - sum(lengths),
    )


def _per_token(inputs: Any, value: torch.Tensor) -> bool:
    return bool(value.shape == inputs["input_ids"].shape)


def prepare(encoder: Encoder, rows: Sequence[Row]) -> list[Batch]:
    """One batch, unless the images differ in shape."""
    alike = defaultdict(list)
    for row in rows:
        inputs, labels = encode_row(encoder, row)
        shapes = tuple(each.shape[1:] for each in inputs.values() if not _per_token(inputs, each))
        alike[shapes].append((inputs, labels))
    return [collate(samples) for samples in alike.values()]


def encode_row(encoder: Encoder, row: Row) -> Encoded:
    inputs, labels = encoder.encode(row["image"]["bytes"], row["prompt"], row["target"])
    if len(labels) != row["supervised_tokens"]:
        raise UserError("the release was counted with another tokenizer; build it again")
    # At another size its letters may be too small to read, or it may be too long to hold.
    if (total := inputs["input_ids"].shape[1]) != row["total_tokens"]:
        raise UserError(
            f"sample {row['id']} takes {total:,} tokens, not {row['total_tokens']:,} as counted, "
            "so this model scales images another way; build a release for it"
        )
    return inputs, labels


def feed(
    encoder: Encoder, steps: Iterable[Sequence[Row]], batch_tokens: int, threads: int
) -> Iterator[Batch | None]:
    """The batches of each step, and then `None`. Only a few are ever held as pixels."""
    # A tokenizer keeps state between calls, so no two threads may share one.
    free: SimpleQueue[Encoder] = SimpleQueue()
    for each in [encoder, *(copy.deepcopy(encoder) for _ in range(threads - 1))]:
        free.put(each)

    def work(rows: Sequence[Row] | None) -> Sequence[Batch | None]:
        if rows is None:
            return [None]
        mine = free.get()
        try:
            return prepare(mine, rows)
        finally:
            free.put(mine)

    def groups() -> Iterator[Sequence[Row] | None]:
        for rows in steps:
            for group in group_by_length([row["total_tokens"] for row in rows], batch_tokens):
                yield [rows[index] for index in group]
            yield None

    ahead: deque[Future[Sequence[Batch | None]]] = deque()
    with ThreadPoolExecutor(threads, "feed") as pool:
        for group in groups():
            ahead.append(pool.submit(work, group))
            if len(ahead) > 2 * threads:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()
