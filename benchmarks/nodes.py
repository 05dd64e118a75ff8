"""A Ray cluster on this machine, whose nodes each have a private copy of one folder. Linux only.

The nodes are started through Ray's Python interface, which keeps them on the loopback address.
`ray start` refuses that for a worker, and as a head it reports to Ray's makers.
"""

import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pagemill.engine.errors import Outage
from pagemill.tasks import ENVIRONMENT

_OBJECT_STORE_BYTES = 100 << 20
# All of a node's processes die with this one, at once, as they do with a machine.
_APART = [
    "unshare",
    "--map-root-user",
    "--mount",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
]
_HIDE = 'mount -t tmpfs private "$0" && mkdir "$HOME" "$TMPDIR" && exec "$@"'


@dataclass(frozen=True)
class Cluster:
    environment: dict[str, str]  # for a driver
    workers: list[subprocess.Popen[str]]


@contextmanager
def cluster(private: Path, environment: dict[str, str], workers: int = 2) -> Iterator[Cluster]:
    """A head that takes no work, and workers of one CPU to which `private` looks empty."""
    home, scratch = private / "home", private / "tmp"
    for folder in (home, scratch):
        folder.mkdir(exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # or the head asks metadata addresses
    secret = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    shared = environment | ENVIRONMENT | secret
    own = os.environ | shared | {"HOME": str(home), "TMPDIR": str(scratch)}

    def start(*before: str, address: str = "") -> tuple[subprocess.Popen[str], str]:
        command = [*before, sys.executable, "-m", __name__, address]
        for _ in range(3):  # Ray gives a node 30 seconds, which a busy machine may overrun
            node = subprocess.Popen(
                command, env=own, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            stack.enter_context(node)  # which closes its input, and waits for it
            if node.stdout and (said := node.stdout.readline().strip()):
                return node, said
        raise Outage("a Ray node did not start")

    with ExitStack() as stack:
        _, address = start()
        hidden = *_APART, "sh", "-c", _HIDE, str(private)
        nodes = [start(*hidden, address=address)[0] for _ in range(workers)]
        yield Cluster(shared | {"RAY_ADDRESS": address}, nodes)


def _serve(address: str) -> None:
    import ray
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    settings = {
        "resources": {"TPU": 0},
        "object_store_memory": _OBJECT_STORE_BYTES,
        "include_dashboard": False,
    }
    if address:
        ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": 0}
        Node(RayParams(gcs_address=address, num_cpus=1, **ports, **settings))
    else:
        head = ray.init("local", num_cpus=0, log_to_driver=False, logging_level=50, **settings)
        address = head.address_info["gcs_address"]
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    print(address, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _serve(sys.argv[1])
