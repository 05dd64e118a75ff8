"""The loop that every training method shares: schedule, workers' sum, resume, logs and saving."""

import math
import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from pagemill.engine.batches import Row, read_steps, step_sizes
from pagemill.engine.checkpoint import LOGS, RECORD, RESUME, Checkpoint, Step, TrainingJob
from pagemill.engine.errors import UserError, plain_os_errors
from pagemill.engine.identity import seed_of
from pagemill.engine.store import Store
from pagemill.engine.training import rate_factor
from pagemill.models.encoding import Encoder
from pagemill.models.parts import load_for_training, parameter_groups, save_model
from pagemill.models.training_log import TrainingLog
from pagemill.models.vlm import save_processor

Method = Callable[[TrainingJob, Any, Encoder, Iterator[list[Row]]], Generator[Step, None, None]]
"""Is given the model and the rows of each step that is left, which are the same on every worker.

For each step it adds this worker's share of the gradient to the model's, already divided by the
whole step's count, and yields the whole step's figures. The loop adds up the workers' gradients.
"""


def rank_and_workers() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def sum_over_workers(tensors: Sequence[torch.Tensor]) -> None:
    if dist.is_initialized():
        for call in [dist.all_reduce(tensor, async_op=True) for tensor in tensors]:
            call.wait()


def train(job: TrainingJob, method: Method, note: Callable[[str], None]) -> None:
    """One pass over the release, or the rest of one, into `job.out`."""
    try:
        with plain_os_errors():
            _train(job, method, note)
    except torch.OutOfMemoryError:
        fix = "lower batch_tokens, train with lora, or build the release with a lower max_tokens"
        raise UserError(f"the GPU ran out of memory; {fix}") from None


def _train(job: TrainingJob, method: Method, note: Callable[[str], None]) -> None:
    training, (rank, workers) = job.training, rank_and_workers()
    note("loading")
    encoder = Encoder(job.weights, job.student)
    if encoder.fingerprint != job.manifest.tokenizer_digest:
        raise UserError(
            f"the release was counted with the tokenizer of {job.manifest.tokenizer}, and "
            f"{job.start} has another tokenizer or chat template; build a release for it"
        )
    sizes = step_sizes(job.store, job.manifest, training)
    torch.manual_seed(job.seed)  # every worker starts from the same adapters
    model = load_for_training(job.weights, training)
    trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
    optimiser = torch.optim.AdamW(parameter_groups(model, training), fused=True)
    steps = _resume(job, trained, optimiser)

    rows = read_steps(job.store, job.manifest, sizes, len(steps))
    saved = time.monotonic()
    with ExitStack() as stack:
        gradients = stack.enter_context(closing(method(job, model, encoder, rows)))
        if rank == 0:
            log = stack.enter_context(closing(TrainingLog(job.out / LOGS, len(steps) + 1)))
        for number in range(len(steps) + 1, len(sizes) + 1):
            last = f", last loss {steps[-1].loss:.3f}" if steps else ""
            note(f"step {number} of {len(sizes)}{last}")
            # Dropout and sampling then depend on no earlier step, and a resume needs no state.
            torch.manual_seed(seed_of(job.seed, number, rank))
            started, step = time.monotonic(), next(gradients)
            step.gradient_norm = _gather(list(trained.values()), training.max_gradient_norm)
            if not math.isfinite(step.loss + step.gradient_norm):
                raise UserError(f"training diverged at step {number}; lower learning_rate")
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * rate_factor(training, number - 1, len(sizes))
            optimiser.step()
            optimiser.zero_grad()
            step.seconds = time.monotonic() - started
            steps.append(step)
            if rank == 0:
                _log(log, number, step, optimiser)
                due = time.monotonic() - saved > 60 * training.save_minutes
                if due or (training.save_steps and number % training.save_steps == 0):
                    _save_state(job.out / RESUME, trained, optimiser, steps)
                    if job.upload:
                        job.upload.save(job.out)
                    saved = time.monotonic()
    del optimiser

    if rank == 0:
        note("saving")
        count = sum(parameter.numel() for parameter in trained.values())
        record = Checkpoint(
            id=job.id,
            release=job.manifest.id,
            start=job.start,
            device=model.device.type,
            workers=workers,
            trained_parameters=count,
            frozen_parameters=model.num_parameters() - count,
            steps=steps,
        )
        save_model(model, job.out)
        save_processor(encoder.processor, job.weights, job.out)
        for path in filter(Path.is_file, job.out.iterdir()):
            _sync(path)
        Store(job.out).create(RECORD, record.model_dump_json(indent=2).encode())
        (job.out / RESUME).unlink(missing_ok=True)


def _gather(parameters: list[Any], max_norm: float) -> float:
    """Sums the workers' gradients and clips them. Returns their norm before clipping.

    This is the one exchange of a step, so workers may take unequal numbers of batches, or none.
    """
    for parameter in parameters:
        if parameter.grad is None:
            parameter.grad = torch.zeros_like(parameter)
    sum_over_workers([parameter.grad for parameter in parameters])
    return torch.nn.utils.clip_grad_norm_(parameters, max_norm).item()


def _log(log: TrainingLog, number: int, step: Step, optimiser: Any) -> None:
    scalars = step.metrics | {
        "loss": step.loss,
        "gradient_norm": step.gradient_norm,
        "supervised_tokens_per_second": step.supervised_tokens / step.seconds,
        "padding": step.padding_tokens / max(step.batch_tokens, 1),
    }
    scalars |= {f"learning_rate/{group['part']}": group["lr"] for group in optimiser.param_groups}
    log.write(number, scalars)


def _save_state(path: Path, trained: dict[str, Any], optimiser: Any, steps: list[Step]) -> None:
    state = {
        "weights": {name: parameter.detach() for name, parameter in trained.items()},
        "optimiser": optimiser.state_dict(),
        "steps": [step.model_dump() for step in steps],
    }
    draft = path.with_name(f".draft-{path.name}")
    with draft.open("wb") as file:  # given a path, torch reports a full disk as its own fault
        torch.save(state, file)
    _sync(draft)
    draft.replace(path)


def _resume(job: TrainingJob, trained: dict[str, Any], optimiser: Any) -> list[Step]:
    if not (path := job.out / RESUME).exists():
        return []
    shown = job.upload.store.url(f"{job.upload.draft}/{RESUME}") if job.upload else path
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # noqa: BLE001 (what torch raises depends on where the damage is)
        raise UserError(f"{shown} is damaged; delete it to train from the first step") from None
    for name, parameter in trained.items():
        parameter.detach().copy_(state["weights"][name])
    optimiser.load_state_dict(state["optimiser"])
    return [Step(**step) for step in state["steps"]]


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
