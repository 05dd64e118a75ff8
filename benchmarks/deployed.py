"""Night after night on a real Prefect server, its workers and SeaweedFS, from S3 to S3.

Run it as `python -m benchmarks.deployed`. It stops at the first promise that is broken. The
experts are the tests' fake servers, and the student is tiny.
"""

import io
import os
import random
import re
import select
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import psutil
from PIL import Image, ImageDraw

from benchmarks.seaweed import BUCKET, free_ports, seaweed
from benchmarks.table import Row, print_rows
from benchmarks.tiny import WORDS, save_qwen
from pagemill.engine.budget.publish import latest_release
from pagemill.engine.checkpoint import read_checkpoint
from pagemill.engine.document import Block, Decision
from pagemill.engine.release import read_columns, read_manifest
from pagemill.engine.review.cases import read_cases
from pagemill.engine.review.decisions import record_decisions
from pagemill.engine.run import Run, latest_night
from pagemill.engine.s3_path import location
from pagemill.engine.store import Store
from tests.conftest import FakeVllm

SERVE = [sys.executable, "-m", "pagemill.flows.serve"]
PREFECT = Path(sys.executable).with_name("prefect")
INPUTS, STORE = f"s3://{BUCKET}/inputs", f"s3://{BUCKET}/store"
CAP, DISPUTED = 8, 100  # pages a night, and the number from which the experts disagree
CORRECTION = "A sentence that only a review could have supplied"
_PATIENCE_SECONDS = 900


def rows() -> Iterator[Row]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pagemill-nights-")))
        os.environ.update(stack.enter_context(seaweed()))
        reads = stack.enter_context(_counting_reads())
        experts = [stack.enter_context(_expert(rank)) for rank in range(3)]
        recipe = _recipe(folder, experts)
        _upload(range(CAP + 2))
        arguments = [str(recipe), "--input", INPUTS, "--store", STORE]
        stack.enter_context(serving(folder, *arguments, "--cron", "none"))
        yield from _nights(arguments, lambda: sum(len(each.requests) for each in experts), reads)


def _nights(arguments: list[str], calls: Callable[[], int], reads: list[bytes]) -> Iterator[Row]:
    store = Store(location(STORE))

    first = _by_hand(store, "trainer=null")
    assert (calls(), first.pages["pending"]) == (3 * CAP, 2) and reads
    assert latest_release(store, 1) == first.releases[0]
    yield Row("first night, by hand: expert calls under a cap of 8", calls(), "calls")

    _correct_a_page(store)
    second = _by_hand(store)
    assert (calls(), second.pages["pending"]) == (3 * (CAP + 2), 0)
    diff = second.night and second.night.diff
    assert diff and diff.old == first.releases[0]
    targets = read_columns(store, read_manifest(store, diff.new), ["target"])["target"]
    assert diff.samples.removed and CORRECTION in targets.to_pylist()
    assert _trained(store) == diff.new
    yield Row(
        "second night, the backlog and a decision: expert calls", second.expert_calls, "calls"
    )

    reads.clear()
    before = calls()
    subprocess.run([*SERVE, *arguments, "--register", "--cron", "* * * * *"], check=True)
    scheduled = until(lambda: [r for r in runs("refresh", "COMPLETED") if r["auto_scheduled"]])[0]
    subprocess.run([*SERVE, *arguments, "--register", "--cron", "none"], check=True)
    until(lambda: not runs("refresh", "SCHEDULED", "PENDING", "RUNNING"))
    third = latest_night(store)
    assert third and third.id != second.id and third.releases == second.releases
    assert (calls(), reads, len(runs("train"))) == (before, [], 1)
    kinds = {
        each["type"] for each in _ask("artifacts", flow_runs={"id": {"any_": [scheduled["id"]]}})
    }
    assert kinds == {"progress", "markdown"}
    yield Row("unchanged night, by schedule: calls and reads", calls() - before + len(reads), "")
    yield Row("unchanged night: time in the flow", scheduled["total_run_time"], "s")

    _upload(range(DISPUTED - 3, DISPUTED + 5))
    bad, still = _by_hand(store, held=True), _by_hand(store, held=True)
    assert latest_release(store, 1) == diff.new != bad.releases[0] == still.releases[0]
    assert len(runs("train")) == 1
    _by_hand(store, f"accept={bad.id}", "trainer=null")
    assert latest_release(store, 1) == bad.releases[0]
    yield Row("nights held before a person accepted them", len(runs("refresh", "FAILED")), "nights")

    before = calls()
    assert run_deployment("build") == 0 and run_deployment("refine", f"release={diff.new}") == 0
    second_stage = latest_release(store, 2) or ""
    assert read_manifest(store, second_stage).lineage.parent == diff.new
    yield Row("build and refine, by hand: expert calls", calls() - before, "calls")


@contextmanager
def serving(folder: Path, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """As `make serve`, up to its Ctrl-C, after which none of its processes may be left."""
    (port,) = free_ports(1)
    log = folder / "serve.log"
    with log.open("w") as output:
        serve = subprocess.Popen(
            [*SERVE, *arguments, "--port", str(port)],
            cwd=folder,
            env=os.environ | {"PAGEMILL_SERVED_FROM": str(folder)},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        until(lambda: serve.poll() is not None or "deployment run" in log.read_text())
        assert serve.poll() is None
        os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{port}/api"
        os.environ["PREFECT_HOME"] = str(folder / "client")
        yield serve
    except BaseException:
        print(log.read_text()[-8000:], file=sys.stderr)
        raise
    finally:
        with suppress(ProcessLookupError):
            os.killpg(serve.pid, signal.SIGINT)
        serve.wait()
    assert serve.returncode == 0, log.read_text()
    # The variable above reaches whatever it started, in any session.
    assert not [
        each
        for each in psutil.process_iter(["environ", "cmdline"])
        if (each.info["environ"] or {}).get("PAGEMILL_SERVED_FROM") == str(folder)
    ]


def run_deployment(flow: str, *parameters: str) -> int:
    command = [str(PREFECT), "deployment", "run", f"{flow}/main", "--watch", "--watch-interval=4"]
    command += [f"--param={each}" for each in parameters]
    return subprocess.run(command, capture_output=True, timeout=_PATIENCE_SECONDS).returncode


def runs(flow: str, *states: str) -> list[dict[str, Any]]:
    """Of a deployment, the newest first."""
    wanted: dict[str, Any] = {"deployment_id": {"is_null_": False}}
    if states:
        wanted["state"] = {"type": {"any_": states}}
    flows = {"name": {"any_": [flow]}}
    return _ask("flow_runs", flows=flows, flow_runs=wanted, sort="EXPECTED_START_TIME_DESC")


def _ask(kind: str, **filters: object) -> list[dict[str, Any]]:
    with api_client() as api:
        return list(api.post(f"/{kind}/filter", json=filters).raise_for_status().json())


def api_client() -> httpx.Client:
    """Prefect's own, which retries the 503 that its server gives while SQLite is locked."""
    from prefect.client.base import PrefectHttpxSyncClient

    url = os.environ["PREFECT_API_URL"]
    return PrefectHttpxSyncClient(base_url=url, timeout=60, raise_on_all_errors=False)


def until(found: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (result := found()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(2)
    return result


def _by_hand(store: Store, *parameters: str, held: bool = False) -> Run:
    assert run_deployment("refresh", *parameters) == held, runs("refresh")[0]["state"]
    run = latest_night(store)
    assert run and run.night and bool(run.night.held) == held
    return run


def _trained(store: Store) -> str:
    """The release of the checkpoint that the GPU pool makes."""
    (newest,) = until(lambda: runs("train", "COMPLETED", "FAILED", "CRASHED"))
    assert (newest["state_type"], newest["work_pool_name"]) == ("COMPLETED", "pagemill-gpu"), newest
    return read_checkpoint(store, newest["state"]["message"].rpartition("/")[2]).release


def _sentence(number: int) -> str:
    return " ".join(random.Random(number).sample(WORDS, 9)).capitalize()


def _upload(numbers: range) -> None:
    """A page's width tells the fake experts which it is."""
    for number in numbers:
        image, png = Image.new("RGB", (800 + number, 250), "white"), io.BytesIO()
        ImageDraw.Draw(image).text((30, 100), _sentence(number), "black", font_size=28)
        image.save(png, "PNG")
        Store(location(INPUTS)).create(f"{number}.png", png.getvalue())


@contextmanager
def _expert(rank: int) -> Iterator[Any]:
    def answer(image: bytes) -> tuple[str, str]:
        number = Image.open(io.BytesIO(image)).width - 800
        text = _sentence(number + (1000 if number >= DISPUTED and rank == 2 else 0))
        return f"<doctag><text><loc_10><loc_190><loc_490><loc_280>{text}</text></doctag>", "stop"

    with FakeVllm() as server:
        server.model, server.answer = f"expert-{rank}", answer
        server.start()
        yield server
        server.stop()


def _recipe(folder: Path, experts: list[Any]) -> Path:
    tables = "".join(
        f'experts.{each.model} = {{ adapter = "granite-docling", model = "{each.model}", '
        f'url = "{each.url}" }}\n'
        for each in experts
    )
    (path := folder / "recipe.toml").write_text(
        f"""{tables}
        ingest.max_pages = {CAP}
        splits = {{ probe = 0.15, eval = 0.15 }}
        synth.pages = 4
        degrade.views = 0
        student = {{ model = "{save_qwen(folder / "student", "qwen3_vl")}", longest_side = 1024 }}
        stage1 = {{ budget_tokens = 50000, max_repeats = 1, tokens_per_step = 64, max_steps = 2 }}
        stage2 = {{ budget_tokens = 1000, tokens_per_step = 64, max_steps = 2 }}
        diagnosis = {{ probe_samples = 4, mining_samples = 4, eval_samples = 4, max_tokens = 16 }}
        """
    )
    return path


def _correct_a_page(store: Store) -> None:
    """As `pagemill review` records it, on a page that is in the release."""
    manifest = read_manifest(store, latest_release(store, 1) or "")
    released = set(read_columns(store, manifest, ["page"])["page"].to_pylist())
    page = next(case.id for case in read_cases(store) if case.id in released)
    blocks = (
        Block("b0", "text", CORRECTION, outline=((20, 90), (780, 90), (780, 140), (20, 140))),
    )
    decision = Decision("d", page, "q", "labelled", blocks, "", "accept", True, True, ("a",), 1, 1)
    record_decisions(store, [decision])


@contextmanager
def _counting_reads() -> Iterator[list[bytes]]:
    """Relays all traffic to SeaweedFS, and notes each request for an input's content."""
    reads: list[bytes] = []
    target = "127.0.0.1", httpx.URL(os.environ["AWS_ENDPOINT_URL"]).port

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(target) as weed, suppress(ConnectionError):
                other = {self.request: weed, weed: self.request}
                while data := (source := select.select([*other], [], [])[0][0]).recv(1 << 20):
                    reads.extend(re.findall(rb"^GET /\w+/inputs/\S+", data))
                    other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield reads
        server.shutdown()


if __name__ == "__main__":
    print_rows(rows())
