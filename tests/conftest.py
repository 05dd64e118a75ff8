"""Inputs and fakes that several test modules share."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

import pagemill.tasks  # noqa: F401 (before any test imports Prefect or Ray)
from pagemill.engine.store import prepare_store

settings.register_profile("pagemill", derandomize=True, deadline=None, database=None)
settings.load_profile("pagemill")

STUDENT = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture
def store(tmp_path):
    return prepare_store(tmp_path / "store", {})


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
    """Speaks vLLM's API. `answer` maps a request's image to a reply, or to an HTTP status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.model, self.key, self.requests = "served-model", None, []
        self.answer = lambda image: ("", "stop")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/v1/models":
            self.send(200, {"data": [{"id": self.server.model}]})
        else:
            self.send(404, {"detail": "Not Found"})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        url = body["messages"][0]["content"][0]["image_url"]["url"]
        answer = self.server.answer(base64.b64decode(url.partition(",")[2]))
        if isinstance(answer, int):
            self.send(answer, {"error": {"message": "refused by the fake", "code": answer}})
        else:
            choice = {"message": {"content": answer[0]}, "finish_reason": answer[1]}
            self.send(200, {"choices": [choice]})

    def send(self, status, body):
        if self.server.key and self.headers["Authorization"] != f"Bearer {self.server.key}":
            status, body = 401, {"error": "Unauthorized"}
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _serve():
    with FakeVllm() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


vllm = pytest.fixture(_serve, name="vllm")
module_vllm = pytest.fixture(_serve, name="module_vllm", scope="module")
