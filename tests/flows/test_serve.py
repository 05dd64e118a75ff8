"""`pagemill serve` and `prefect deployment run`, for real. benchmarks/deployed.py runs nights."""

import os
import socket
from unittest.mock import patch

import pytest

from benchmarks.deployed import api_client, runs, serving, until
from pagemill.cli import main
from pagemill.engine.errors import UserError
from pagemill.flows.start import FOLDER, read_parameters


@pytest.fixture(autouse=True)
def environment():
    with patch.dict(os.environ):
        yield


def test_a_worker_runs_a_deployment_and_ctrl_c_leaves_no_process(tmp_path):
    with serving(tmp_path, "local", "--cron", "30 4 1 1 *"), api_client() as api:
        found = {
            name: api.get(f"/deployments/name/{name}/main").json()
            for name in ("build", "refresh", "train", "refine")
        }
        assert {each["global_concurrency_limit"]["limit"] for each in found.values()} == {1}
        assert found["refresh"]["schedules"][0]["schedule"]["cron"] == "30 4 1 1 *"
        assert found["train"]["work_pool_name"] == "pagemill-gpu"
        assert found["train"]["job_variables"]["env"]["DO_NOT_TRACK"] == "1"

        start = f"/deployments/{found['build']['id']}/create_flow_run"
        assert api.post(start, json={"parameters": {"until": "lunch"}}).is_client_error
        api.post(start, json={"parameters": {"inputs": ["scans"]}}).raise_for_status()
        (run,) = until(lambda: runs("build", "FAILED", "CRASHED", "COMPLETED"))
        assert run["state"]["message"] == f"no file or folder at {tmp_path}/scans; check the path"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nightly.toml"], "no recipe"),
        (["--input", "scans"], "no file or folder"),
        (["--name", "a/b"], "use letters"),
        ([], "name another with --port"),
    ],
)
def test_a_mistake_gets_one_line(arguments, said, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", *arguments, "--port", str(taken.getsockname()[1])]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line


def test_no_store_is_made_in_a_directory_that_goes_with_the_run():
    os.environ.pop(FOLDER, None)
    with pytest.raises(UserError, match="pagemill-store is a relative path"):
        read_parameters("local", None, None)
    assert read_parameters("local", ["s3://b/in"], "s3://b/store").store == "s3://b/store"
