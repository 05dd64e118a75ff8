import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from pagemill.engine.recipe_files import load_recipe
from pagemill.flows import RECIPES

INFRA = Path(__file__).parents[2] / "infra"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="vLLM's GPU builds need Linux")


@pytest.fixture
def launch(tmp_path):
    """Runs the launcher on a machine whose nvidia-smi lists `gpus`."""
    started = []

    def launch(*definitions, gpus="0\n"):
        tool = tmp_path / "nvidia-smi"
        tool.write_text(f"#!/bin/sh\nprintf '{gpus}'; exit {0 if gpus else 9}\n")
        tool.chmod(0o755)
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "EXPERTS_HOME": str(tmp_path / "home")}
        command = [INFRA / "experts.sh", *definitions]
        started.append(subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield launch
    for process in started:
        process.terminate()
        process.wait()
        process.stderr.close()


def define(folder, name, serve=None):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "health").touch()
    # Without exec, so that the listener is a child of the server's process, as vLLM's engine is.
    serve = serve or f'{sys.executable} -m http.server -b 127.0.0.1 -d {folder} "$port"; :'
    path = folder / f"{name}.sh"
    path.write_text(
        f'port={port}\nserve() {{ echo "$CUDA_VISIBLE_DEVICES $memory $host"; {serve}; }}'
    )
    return path, port


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_without_a_gpu_it_refuses_in_one_line_and_installs_nothing(launch, tmp_path):
    process = launch(gpus="")
    [line] = process.communicate()[1].splitlines()
    assert process.returncode and "no NVIDIA GPU" in line
    assert not (tmp_path / "home").exists()


def test_servers_share_the_gpus_and_end_with_the_launcher(launch, tmp_path):
    paths, ports = zip(*(define(tmp_path, name) for name in "abc"), strict=True)
    process = launch(*paths, gpus="0\n1\n")
    assert any("all are ready" in line for line in process.stderr)
    assert all(map(listens, ports))
    logs = [(tmp_path / f"home/{name}.log").read_text().splitlines()[0] for name in "abc"]
    assert logs == ["0 0.45 127.0.0.1", "1 0.90 127.0.0.1", "0 0.45 127.0.0.1"]
    process.send_signal(signal.SIGTERM)
    process.wait()
    assert not any(map(listens, ports))


def test_a_server_that_fails_shows_its_log_and_stops_the_others(launch, tmp_path):
    good, port = define(tmp_path, "good")
    bad, _ = define(tmp_path, "bad", "echo out of memory; exit 1")
    process = launch(good, bad)
    said = process.communicate()[1]
    assert process.returncode and "out of memory" in said and "bad stopped" in said
    assert not listens(port)


def test_a_program_on_the_port_is_left_alone(launch, tmp_path):
    path, port = define(tmp_path, "a")
    with socket.create_server(("127.0.0.1", port)):
        assert f"port {port}, for a, is taken" in launch(path).communicate()[1]
        assert listens(port)


def test_each_production_expert_has_a_pinned_server_on_loopback():
    for name, expert in load_recipe("production", RECIPES).experts.items():
        definition = (INFRA / f"serve/{name}.sh").read_text()
        assert f"port={expert.urls[0].port}\n" in definition and expert.model in definition
    for path in INFRA.glob("serve/*.sh"):
        assert re.search(r'--host (127.0.0.1|"\$host")', path.read_text())
        assert re.search(r"requirements=\(\S+==\d", path.read_text())
