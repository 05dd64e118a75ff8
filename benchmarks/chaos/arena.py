"""A store with servers of its own: fake experts, the S3 proxy and the director's socket."""

import json
import os
import socketserver
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.chaos import corpus
from benchmarks.chaos.director import Director
from benchmarks.chaos.disk import small_disk
from benchmarks.chaos.plan import Fault
from benchmarks.chaos.processes import Run
from benchmarks.chaos.proxy import Proxy
from benchmarks.seaweed import BUCKET
from pagemill.engine.s3_path import Location, S3Path
from pagemill.engine.store import Store
from tests.conftest import FakeVllm

_HOOK = Path(__file__).with_name("hook")


@contextmanager
def arena(folder: Path, until: str, faults: Sequence[Fault], **given: Any) -> Iterator[Director]:
    """`folder` holds the inputs and the student. The faults say which kind of store it is."""
    own = Path(tempfile.mkdtemp(prefix="store-", dir=folder))
    (own / "disk").mkdir()
    store: Location = own / "disk/store"
    inputs: Location = folder / "inputs"
    if is_on_s3 := any(each.medium == "s3" for each in faults):
        store, inputs = (S3Path(f"s3://{BUCKET}/{own.name}/{name}") for name in ("store", "inputs"))
        for path in (folder / "inputs").iterdir():
            Store(inputs).create(path.name, path.read_bytes())
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(_HOOK), os.environ.get("PYTHONPATH")])),
        "CHAOS_STORE": str(store),
        "CHAOS_DIRECTOR": str(own / "socket"),
        "TMPDIR": str(folder),  # a killed run cannot remove its own
        "PAGEMILL_CACHE": str(own / "cache"),
        "RAY_ADDRESS": "local",
        "AWS_MAX_ATTEMPTS": "5",  # so that an outage ends a run sooner
    }
    recipe = own / "recipe.toml"
    arguments = [str(recipe), "--input", str(inputs), "--store", str(store), "--until", until]
    launch = partial(Run, arguments, environment, own)
    director = Director(launch, store, inputs, waiting=list(faults), **given)

    class Listener(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            if message := self.request.recv(4096):
                director.before_step(*json.loads(message))

    with ExitStack() as stack:
        _serve(stack, socketserver.ThreadingUnixStreamServer(str(own / "socket"), Listener))
        experts = [_serve(stack, FakeVllm()) for _ in range(corpus.EXPERTS)]
        for rank, expert in enumerate(experts):
            expert.model, expert.answer = f"e{rank}", partial(_answer, director, rank)
        recipe.write_text(corpus.recipe_text(folder, [each.url for each in experts]))
        if is_on_s3:
            proxy = Proxy(os.environ["AWS_ENDPOINT_URL"], director.before_request)
            environment["AWS_ENDPOINT_URL"] = _serve(stack, proxy).url
        if any(each.kind == "full-disk" for each in faults):
            stack.enter_context(small_disk(own / "disk"))
        yield director


def _serve(stack: ExitStack, server: Any) -> Any:
    server.daemon_threads = True
    stack.enter_context(server)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return server


def _answer(director: Director, rank: int, image: bytes) -> object:
    text = corpus.reading(rank, image)

    def broken_off() -> Iterator[str]:
        yield text[: len(text) // 2]
        raise ConnectionAbortedError

    if fault := director.before_reply():
        return 503 if fault.variant % 2 else (broken_off(), "stop")
    return text, "stop"
