"""Supervised fine-tuning, with the loss taken per supervised token (WeVisDoc eq. 3)."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from pagemill.engine.checkpoint import RECORD, Checkpoint, Step, checkpoint_folder
from pagemill.engine.errors import UserError
from pagemill.engine.recipe import Student, Training
from pagemill.engine.release import Manifest, read_rows
from pagemill.engine.store import Store
from pagemill.models.encoding import Encoder
from pagemill.models.vlm import load_model

Row = dict[str, Any]
MAX_GRADIENT_NORM = 1.0


def train(
    store: Store,
    checkpoint: str,
    start: tuple[str, Path],
    manifest: Manifest,
    student: Student,
    training: Training,
    seed: int,
    note: Callable[[str], None],
) -> None:
    """One pass over the release, from the named weights in `start`, into the store."""
    name, path = start
    torch.manual_seed(seed)
    # Updates of a small learning rate vanish in 16-bit weights.
    model, encoder = load_model(path, torch.float32).train(), Encoder(path, student)
    if manifest.stage == 2:
        freeze_vision(model)
    elif model.supports_gradient_checkpointing:
        # Not with a frozen encoder, through which transformers would then run the backward pass.
        model.activation_checkpointing_enable()
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trained, training.learning_rate, weight_decay=0.0, fused=True)

    steps: list[Step] = []
    batches = _batches(read_rows(store, manifest), training.tokens_per_step)
    for batch in islice(batches, training.max_steps):
        note(f"step {len(steps) + 1}" + (f", last loss {steps[-1].loss:.3f}" if steps else ""))
        step = accumulate(model, encoder, batch)
        norm = torch.nn.utils.clip_grad_norm_(trained, MAX_GRADIENT_NORM)
        if not math.isfinite(step.loss + norm.item()):
            raise UserError(f"training diverged at step {len(steps) + 1}; lower learning_rate")
        optimiser.step()
        optimiser.zero_grad()
        steps.append(step)
    del optimiser

    note("saving")
    count = sum(parameter.numel() for parameter in trained)
    record = Checkpoint(
        id=checkpoint,
        release=manifest.id,
        start=name,
        device=model.device.type,
        trained_parameters=count,
        frozen_parameters=model.num_parameters() - count,
        steps=steps,
    )
    with store.create_folder(checkpoint_folder(checkpoint)) as folder:
        model.save_pretrained(folder)
        encoder.processor.save_pretrained(folder)
        (folder / RECORD).write_text(record.model_dump_json(indent=2), encoding="utf-8")


def freeze_vision(model: Any) -> None:
    """Leaves only the language model to learn (WeVisDoc 3.3): the projector is frozen too."""
    model.requires_grad_(False)
    model.get_decoder().requires_grad_(True)
    model.get_output_embeddings().requires_grad_(True)
    if all(parameter.requires_grad for parameter in model.parameters()):
        raise UserError(f"found no vision encoder in {type(model).__name__}; use another student")


def accumulate(model: Any, encoder: Encoder, batch: Sequence[Row]) -> Step:
    """Adds up the gradient of the batch's summed loss over its supervised tokens.

    A mean for each sample would weigh a token of a short target above one of a long target.
    """
    tokens = sum(row["supervised_tokens"] for row in batch)
    total = 0.0
    for row in batch:
        inputs, labels = encoder.encode(row["image"]["bytes"], row["prompt"], row["target"])
        if len(labels) != row["supervised_tokens"]:
            raise UserError("the release was counted with another tokenizer; build it again")
        on_gpu = model.device.type == "cuda"
        with torch.autocast(model.device.type, torch.bfloat16, enabled=on_gpu):
            output = model(
                **inputs.to(model.device), logits_to_keep=len(labels) + 1, use_cache=False
            )
        logits = output.logits[0, :-1].float()  # each position predicts the next
        loss = torch.nn.functional.cross_entropy(logits, labels.to(model.device), reduction="sum")
        (loss / tokens).backward()
        total += loss.item()
    return Step(loss=total / tokens, samples=len(batch), supervised_tokens=tokens)


def _batches(rows: Iterable[Row], tokens_per_step: int) -> Iterator[list[Row]]:
    batch: list[Row] = []
    tokens = 0
    for row in rows:
        batch.append(row)
        tokens += row["supervised_tokens"]
        if tokens >= tokens_per_step:
            yield batch
            batch, tokens = [], 0
    if batch:
        yield batch
