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
from pagemill.tasks.cluster import start_ray, worker_environment
from pagemill.tasks.jobs import exit_with_parent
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
    cpus, gpus = (int(ray.cluster_resources().get(name, 0)) for name in ("CPU", "GPU"))
    workers = workers or gpus or 1
    if workers > (gpus or cpus):  # Ray would wait for them for ever
        have = f"{gpus} GPUs" if gpus else f"{cpus} cores"
        raise UserError(f"{workers} workers do not fit on {have}; ask for {gpus or cpus} at most")
    environment = worker_environment(max(1, cpus // workers))
    if len(ray.nodes()) == 1:
        # One process fewer to import torch, where no node can be taken away.
        os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
        loopback = "lo0" if os.uname().sysname == "Darwin" else "lo"
        environment |= {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}

    with tempfile.TemporaryDirectory(
        prefix=".ray-", dir=job.out, ignore_cleanup_errors=True
    ) as name:
        scratch = Path(name)
        trainer = TorchTrainer(
            lambda: _work(job, scratch, "nccl" if gpus else "gloo"),
            torch_config=_MeetInFile(),
            scaling_config=ray.train.ScalingConfig(num_workers=workers, use_gpu=bool(gpus)),
            run_config=RunConfig(  # type: ignore[arg-type]
                name="run", storage_path=name, worker_runtime_env={"env_vars": environment}
            ),
        )
        logging.getLogger("ray.train").setLevel(logging.CRITICAL)
        _fit(trainer, scratch, progress)


def _work(job: TrainingJob, scratch: Path, backend: str) -> None:
    exit_with_parent()
    if not scratch.is_dir():
        raise UserError(f"a worker cannot see {job.out}; name a folder that all nodes share")
    context = ray.train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    meeting = dist.FileStore(str(scratch / "meeting"), workers)  # type: ignore[attr-defined]
    dist.init_process_group(
        backend, store=meeting, rank=rank, world_size=workers, timeout=_PATIENCE
    )

    def note(text: str) -> None:
        if rank == 0:
            (scratch / "note").write_text(text)

    run_job(job, note)
    dist.barrier()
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
        if isinstance(failure, UserError | OSError):
            return failure
    first = str(failures[0] if failures else error).strip().partition("\n")[0]
    return Outage(f"a training worker failed ({first}); run again to resume")
