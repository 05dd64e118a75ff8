"""The Ray that a run uses: one of its own, or a cluster that it was asked to join."""

import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray._private import ray_constants
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pagemill.engine.errors import Outage, UserError
from pagemill.engine.recipe import Recipe, Resources
from pagemill.engine.sight import sight_check
from pagemill.tasks.jobs import TORCH_ENVIRONMENT, Workers
from pagemill.tasks.sweeper import swept_home

_OBJECT_STORE_BYTES = 200 << 20  # only references pass through it
_PROBE_SECONDS = 120  # Ray gives a silent node up well before


@dataclass
class Session:
    recipe: Recipe | None
    address: str | None
    spare: list[tuple["Shape", Any]] = field(default_factory=list)  # actors between two stages
    homes: ExitStack = field(default_factory=ExitStack)

    @cached_property
    def check(self) -> Callable[[], None] | None:
        return sight_check(self.recipe) if self.recipe and self.address else None


class Shape(NamedTuple):
    """Of one worker."""

    cpus: float
    gpus: float

    def holds(self, other: "Shape") -> bool:
        return self.cpus >= other.cpus and self.gpus >= other.gpus


session = Session(None, None)
_depth = 0


@contextmanager
def ray_for(recipe: Recipe | None, address: str | None = None) -> Iterator[None]:
    """Ray starts, or is joined, with the first job, so a finished run never pays.

    The outermost use leaves it on the way out.
    """
    global _depth
    address = (
        address or (recipe.cluster.address if recipe else None) or os.environ.get("RAY_ADDRESS")
    )
    if not ray.is_initialized():
        session.address = None if address in ("", "local") else address
    if recipe:
        session.recipe = recipe
        vars(session).pop("check", None)
    _depth += 1
    try:
        yield
    finally:
        if not (_depth := _depth - 1):
            ray.shutdown()
            session.spare.clear()
            session.homes.close()
            session.recipe = session.address = None
            vars(session).pop("check", None)


def start_ray() -> None:
    if ray.is_initialized():
        return
    # Or Ray reports each lost node on standard output, in the middle of --json.
    ray._private.worker._worker_logs_enabled = False
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        if session.address:
            _join(session.address)
        else:
            _start_local()
    finally:
        if threading.current_thread() is threading.main_thread():
            # Ray's own handler dumps a stack and skips all clean-up.
            signal.signal(signal.SIGTERM, on_terminate)


def _start_local() -> None:
    # Ray's head probes three cloud metadata addresses unless this file is in its HOME.
    home = session.homes.enter_context(swept_home())
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    real_home, os.environ["HOME"] = str(Path.home()), home
    try:
        ray.init(
            address="local",
            num_cpus=_pinned_cores(),
            resources={"TPU": 0},  # detecting one asks a metadata address too
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.CRITICAL,
        )
    finally:
        os.environ["HOME"] = real_home


def _pinned_cores() -> int | None:
    """Ray finds a container's quota by itself, but does not see `taskset`."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return None if allowed == os.cpu_count() else allowed


def _join(address: str) -> None:
    host, _, port = address.rpartition(":")
    if address != "auto" and ("://" in address or not port.isdecimal() or int(port) > 65535):
        fix = "give the head's HOST:PORT, as in head:6379, and run on one of its nodes"
        raise UserError(f"cannot join Ray at {address}; {fix}")
    if host not in ("127.0.0.1", "localhost"):  # or Ray takes every node to be this one
        os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] = "1"
        ray_constants.ENABLE_RAY_CLUSTER = True
    try:
        if host:  # Ray itself would try for minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError:
        raise Outage(f"no Ray cluster answers at {address}; check the address") from None
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.CRITICAL)
    except (OSError, RuntimeError, ValueError, RayError) as error:
        cause = str(error).strip().partition("\n")[0]
        fix = "run on one of its nodes, with its versions and its token"
        raise Outage(f"cannot join Ray at {address} ({cause}); {fix}") from None


def live_nodes() -> dict[str, Shape]:
    return {
        node["NodeID"]: Shape(*(node["Resources"].get(name, 0) for name in ("CPU", "GPU")))
        for node in ray.nodes()
        if node["Alive"]
    }


def is_lost(node: str) -> bool:
    """Asks the node itself, since Ray hears of a worker's death long before its node's."""
    if not session.address:
        return False
    pinned = NodeAffinitySchedulingStrategy(node, soft=False)
    options: Any = {"num_cpus": 0, "max_retries": 0, "scheduling_strategy": pinned}
    probe: Any = ray.remote(**options)(lambda: None)
    try:
        ray.get(probe.remote(), timeout=_PROBE_SECONDS)
    except RayError:
        return True
    return False


def resources(stage: str) -> Resources:
    stages = session.recipe.cluster.stages if session.recipe else {}
    # "annotate" stands for every "annotate-ADAPTER" that is not named itself.
    names = [name for name in stages if f"{stage}-".startswith(f"{name}-")]
    return stages[max(names, key=len)] if names else Resources()


def capacity(workers: Workers[Any]) -> tuple[int, Shape]:
    """How many workers to ask for, and what each is given."""
    start_ray()
    asked, nodes = resources(workers.stage), [each for each in live_nodes().values() if each.cpus]
    gpus = asked.gpus
    if gpus is None:
        gpus = int(workers.model and any(node.gpus for node in nodes))
    nodes = [node for node in nodes if node.gpus >= gpus]
    cpus = asked.cpus or 1
    if workers.model and not asked.cpus and nodes:  # a node's cores, shared among its GPUs
        most = asked.workers or workers.most
        fits = [min(node.gpus // gpus, most or node.gpus // gpus) if gpus else 1 for node in nodes]
        if most and not gpus:
            fits = [-(-most // len(nodes))] * len(nodes)
        cpus = max(1, min(node.cpus // fit for node, fit in zip(nodes, fits, strict=True)))
    room = int(sum(min(n.cpus // cpus, n.gpus // gpus if gpus else n.cpus / cpus) for n in nodes))
    if not room and not session.address:
        fix = f"lower cluster.stages.{workers.stage}"
        raise UserError(f"this machine has no {cpus:g} CPUs and {gpus:g} GPUs for a worker; {fix}")
    # A cluster is also asked for workers that do not fit yet, so that its autoscaler adds nodes.
    most = asked.workers or workers.most or room
    count = most if session.address and asked.workers else min(room, most)
    return max(1, count), Shape(cpus, gpus)


def release_spare(but: Callable[[Shape], bool] = lambda _: False) -> None:
    """Spare actors hold their cores."""
    for shape, actor in list(session.spare):
        if not but(shape):
            session.spare.remove((shape, actor))
            ray.kill(actor)


def worker_environment(cpus: float) -> dict[str, str]:
    threads = str(max(1, int(cpus)))
    # A cluster's nodes have homes and caches of their own, and download what they lack.
    local = {} if session.address else {"HOME": str(Path.home()), "HF_HUB_OFFLINE": "1"}
    return (
        local | TORCH_ENVIRONMENT | {"OMP_NUM_THREADS": threads, "OPENCV_FOR_THREADS_NUM": threads}
    )
