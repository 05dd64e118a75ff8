"""Inputs and fakes that several test modules share."""

import base64
import json
import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import settings

import pagemill.models  # before any test imports transformers or TRL
import pagemill.tasks  # noqa: F401 (before any test imports Prefect or Ray)
from pagemill.engine import s3
from pagemill.engine.s3_path import S3Path
from pagemill.engine.store import prepare_store

settings.register_profile("pagemill", derandomize=True, deadline=None, database=None)
settings.load_profile("pagemill")

STUDENT = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture
def store(tmp_path):
    return prepare_store(tmp_path / "store", {})


@pytest.fixture(scope="session")
def moto():
    """A mock S3 server. It notes each request, and a `fault` may answer one in its place."""
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import WSGIRequestHandler, make_server

    class Quiet(WSGIRequestHandler):
        def log(self, *_):
            pass

    def serve(request, respond):
        server.requests.append((request["REQUEST_METHOD"], request["PATH_INFO"]))
        if not (fault := server.fault(request)):
            return mock(request, respond)
        request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        respond(f"{fault[0]} Fault", [("Content-Type", "application/xml")])
        return [f"<Error><Code>{fault[1]}</Code></Error>".encode()]

    mock = DomainDispatcherApplication(create_backend_app)
    server = make_server("127.0.0.1", 0, serve, threaded=True, request_handler=Quiet)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.shutdown()


@pytest.fixture
def bucket(moto, monkeypatch, tmp_path):
    """The URL of a new bucket, with this process and its children set up to reach it."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{moto.server_port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "PAGEMILL_CACHE": str(tmp_path / ".cache"),
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(s3, "PAUSE_SECONDS", 0.001)
    moto.requests, moto.fault = [], lambda request: None
    s3.client().create_bucket(Bucket=(name := uuid4().hex))
    return S3Path(f"s3://{name}")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def tiny_student(tmp_path_factory):
    """The real student's architecture, tokenizer and template, with a few random weights."""
    import torch
    from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

    from pagemill.models.weights import fetch_weights

    real = fetch_weights(STUDENT, None).path
    config = AutoConfig.from_pretrained(real)
    small = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
    config.vision_config.update(small | {"num_attention_heads": 2})
    config.text_config.update(
        small | {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 16}
    )
    torch.manual_seed(0)
    model = AutoModelForImageTextToText.from_config(config, dtype=torch.float32)
    model.generation_config.eos_token_id = 49279
    folder = tmp_path_factory.mktemp("student")
    model.save_pretrained(folder)
    options = {"do_image_splitting": False, "size": {"longest_edge": 512}}
    AutoProcessor.from_pretrained(real, **options).save_pretrained(folder)
    return folder


class FakeVllm(ThreadingHTTPServer):
    """Speaks vLLM's API.

    `answer` maps a request's image to an HTTP status, or to a reply and its stop reason. It may
    block. A reply may be an iterable of pieces, which are streamed as they come.
    """

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.model, self.key, self.requests = "served-model", None, []
        self.answer = lambda image: ("", "stop")
        self.complaint, self.headers, self.streams = "refused by the fake", {}, True
        self.metrics, self.greetings = lambda: "", iter(())  # the statuses of the next GETs
        self.released = threading.Event()  # for an answer that stalls until the test ends

    def start(self):
        if self.socket.fileno() < 0:  # a restart, on the same port
            self.socket = socket.create_server(self.server_address, backlog=256)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.socket.close()

    def handle_error(self, *_):
        if not isinstance(sys.exception(), ConnectionError):  # clients may hang up
            super().handle_error(*_)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        models = {"data": [{"id": self.server.model}]}
        found = {"/v1/models": models, "/health": {}, "/metrics": self.server.metrics()}
        status = next(self.server.greetings, 200 if self.path in found else 404)
        self.send(status, found.get(self.path, "Not Found"))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        if "file" in body:  # a pipeline service
            answer = self.server.answer(base64.b64decode(body["file"]))
            return self.send(answer, "") if isinstance(answer, int) else self.send(200, answer[0])
        if body["model"] != self.server.model:
            return self.send(404, {"error": {"message": f"{body['model']} does not exist"}})
        parts = body["messages"][-1]["content"]
        url = next((part["image_url"]["url"] for part in parts if "image_url" in part), "")
        answer = self.server.answer(base64.b64decode(url.partition(",")[2]))
        if isinstance(answer, int):
            return self.send(answer, {"error": {"message": self.server.complaint, "code": answer}})
        text, stop = answer
        if not self.server.streams:
            whole = {"message": {"content": text}, "finish_reason": stop}
            return self.send(200, {"choices": [whole]})
        if self.send(200, ""):
            self.event({"delta": {"role": "assistant", "content": ""}})
            for piece in [text] if isinstance(text, str) else text:
                self.event({"delta": {"content": piece}})
            self.event({"delta": {}, "finish_reason": stop})
            self.wfile.write(b"data: [DONE]\n\n")
        return None

    def event(self, choice):
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def send(self, status, body):
        if self.server.key and self.headers["Authorization"] != f"Bearer {self.server.key}":
            status, body = 401, {"error": "Unauthorized"}
        self.send_response(status)
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())
        return status == 200

    def log_message(self, *_):
        pass


def _serve():
    with FakeVllm() as server:
        server.start()
        yield server
        server.released.set()
        server.stop()


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("pagemill.models.replicas.FIRST_WAIT_SECONDS", 0.005)
    monkeypatch.setattr("pagemill.models.replicas.LONGEST_WAIT_SECONDS", 0.05)


other_vllm = pytest.fixture(_serve, name="other_vllm")
vllm = pytest.fixture(_serve, name="vllm")
module_vllm = pytest.fixture(_serve, name="module_vllm", scope="module")
