"""Trains on several GPUs or nodes, through Ray Train."""

import logging
import os
import tempfile
import threading
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import ray
import ray.train
import torch.distributed as dist
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer
from ray.train.v2.api.config import RunConfig

from pagemill.engine.checkpoint import TrainingJob
from pagemill.engine.errors import Outage, UserError
from pagemill.tasks.jobs import exit_with_parent
from pagemill.tasks.nodes import (
    is_lost,
    live_nodes,
    release_spare,
    resources,
    start_ray,
    worker_environment,
)
from pagemill.tasks.progress import Progress
from pagemill.tasks.train_folder import run_job

_PATIENCE = timedelta(minutes=30)  # for the slowest worker of a step, or for a save


class _SharedGpus(Backend):
    share_cuda_visible_devices = True  # so that NCCL can copy between a node's GPUs


class _MeetInFile(TorchConfig):
    """Ray's own set-up of torch opens a port, with no password, on every network interface."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _SharedGpus


def train_on_ray(job: TrainingJob, workers: int | None, progress: Progress) -> None:
    """With no count of workers, one for each of the cluster's GPUs."""
    start_ray()
    release_spare()
    while True:
        nodes = live_nodes()
        try:
            return _train(job, workers, progress)
        except Outage:
            if not any(map(is_lost, nodes)):  # or else the others resume from the last save
                raise


def _train(job: TrainingJob, workers: int | None, progress: Progress) -> None:
    nodes, asked = live_nodes().values(), resources("train")
    cpus, gpus = int(sum(node.cpus for node in nodes)), int(sum(node.gpus for node in nodes))
    gpus = 0 if asked.gpus == 0 else gpus
    workers = workers or min(gpus, asked.workers or gpus) or 1
    if workers > (gpus or cpus):  # Ray would wait for them for ever
        have = f"{gpus} GPUs" if gpus else f"{cpus} cores"
        raise UserError(f"{workers} workers do not fit on {have}; ask for {gpus or cpus} at most")
    environment = worker_environment(asked.cpus or cpus // workers)
    if len(nodes) == 1:
        # One process fewer to import torch, where no node can be taken away.
        os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
        loopback = "lo0" if os.uname().sysname == "Darwin" else "lo"
        environment |= {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}

    # Nodes that keep the run on S3 share no folder, and must meet on a port after all.
    backend, in_file = "nccl" if gpus else "gloo", not job.upload or len(nodes) == 1
    with tempfile.TemporaryDirectory(
        prefix=".ray-", dir=None if job.upload else job.out, ignore_cleanup_errors=True
    ) as name:
        scratch = Path(name)
        trainer = TorchTrainer(
            lambda: _work(job, scratch, backend),
            torch_config=_MeetInFile() if in_file else TorchConfig(backend=backend),
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers,
                use_gpu=bool(gpus),
                resources_per_worker={"CPU": asked.cpus} if asked.cpus else None,
            ),
            run_config=RunConfig(  # type: ignore[arg-type]
                name="run", storage_path=name, worker_runtime_env={"env_vars": environment}
            ),
        )
        logging.getLogger("ray.train").setLevel(logging.CRITICAL)
        _fit(trainer, scratch, progress)


def _work(job: TrainingJob, scratch: Path, backend: str) -> None:
    exit_with_parent()
    context = ray.train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    if not (joined := dist.is_initialized()):
        if not scratch.is_dir():
            raise UserError(f"a worker cannot see {job.out}; name an s3:// URL or a shared folder")
        meeting = dist.FileStore(str(scratch / "meeting"), workers)  # type: ignore[attr-defined]
        dist.init_process_group(
            backend, store=meeting, rank=rank, world_size=workers, timeout=_PATIENCE
        )

    def note(text: str) -> None:
        if rank == 0 and scratch.is_dir():
            (scratch / "note").write_text(text)

    run_job(job, note)
    dist.barrier()
    if not joined:
        dist.destroy_process_group()


def _fit(trainer: TorchTrainer, scratch: Path, progress: Progress) -> None:
    """Off the main thread, where Ray Train would turn an interrupt into a successful exit."""
    errors: list[Exception] = []

    def fit() -> None:
        try:
            trainer.fit()
        except Exception as error:  # noqa: BLE001 (it is raised again below)
            errors.append(error)

    (thread := threading.Thread(target=fit, daemon=True)).start()
    while thread.is_alive():
        thread.join(1)
        with suppress(OSError):
            progress.note = (scratch / "note").read_text() or progress.note
    if errors:
        raise _cause(errors[0]) from None


def _cause(error: Exception) -> Exception:
    """One worker's mistake, and not the broken connections that it leaves the others with."""
    failures = list(getattr(error, "worker_failures", {}).values())
    for failure in failures:
        if isinstance(failure, UserError | Outage | OSError):
            return failure
    first = str(failures[0] if failures else error).strip().partition("\n")[0]
    return Outage(f"a training worker failed ({first}); run again to resume")
