import asyncio
import itertools
import threading
import time

import numpy as np
import pytest

from pagemill.engine.errors import Outage, UserError
from pagemill.engine.experts import Expert
from pagemill.engine.images import decode, encode_png
from pagemill.models.checkup import require_expert
from pagemill.models.client import open_client
from pagemill.models.completions import Failure, parse_completion, parse_result
from pagemill.models.connection import addresses
from pagemill.models.questions import Question

pytestmark = pytest.mark.usefixtures("quick_retries")
BAD, GOOD = (encode_png(np.full((400, 300, 3), shade, np.uint8)) for shade in (0, 200))


def expert(vllm, **changes):
    return Expert(**{"adapter": "granite-docling", "model": vllm.model, "url": vllm.url} | changes)


def ask(vllm, *images, **changes):
    async def run():
        async with open_client(expert(vllm, **changes)) as client:
            return await asyncio.gather(*(client.ask(Question(each, "Read.")) for each in images))

    return asyncio.run(run())


def echo(image):
    return image.decode(), "stop"


def slowly(pieces, pause):
    for piece in pieces:
        time.sleep(pause)
        yield piece


@pytest.mark.parametrize("streams", [True, False])
def test_replies_keep_their_text_and_stop_reason(vllm, streams):
    vllm.streams = streams
    vllm.answer = lambda image: (image.decode(), "length" if image == b"b" else "stop")
    text = "é\u2028\ndata: x"
    assert ask(vllm, text.encode(), b"b", b"") == [(text, "stop"), ("b", "length"), ("", "stop")]


def test_a_question_is_sent_as_its_adapter_put_it(vllm):
    async def run():
        async with open_client(expert(vllm)) as client:
            await client.ask(Question(b"\xff\xd8", "Read.", "Be exact.", True, {"top_k": 1}))
            return await client.post("layout-parsing", b"page", "file", {"fileType": 1})

    vllm.answer = lambda image: ("{}", "stop")
    assert asyncio.run(run()) == ("{}", "stop")
    (system, user), options = vllm.requests[0]["messages"], vllm.requests[0]
    assert (system["content"], user["content"][0]["text"]) == ("Be exact.", "Read.")
    assert user["content"][1]["image_url"]["url"].startswith("data:image/jpeg")
    assert (options["top_k"], vllm.requests[1]) == (1, {"fileType": 1, "file": "cGFnZQ=="})


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b'data: {"choices": [{"delta": {"content": "half"}}]}\n\n', 0),
        (b'data: {"choices": [{"delta": {"content": "ha', 0),
        (b'data: {"error": {"message": "dead", "code": 500}}\n\ndata: [DONE]\n\n', 500),
        (b'{"object": "error", "message": "bad image", "code": 400}', 400),
        (b"<html>Bad gateway</html>", 0),
    ],
)
def test_a_broken_stream_is_no_reply(body, status):
    with pytest.raises(Failure) as failure:
        parse_completion(body)
    assert failure.value.status == status


def test_a_passing_fault_is_retried_and_an_outage_is_never_a_reply(vllm):
    answers = iter([503, 429, 500, ("half", "abort"), ("whole", "stop")])
    vllm.answer = lambda image: next(answers)
    assert ask(vllm, b"a") == [("whole", "stop")]
    vllm.answer = lambda image: 500
    with pytest.raises(Outage, match="HTTP 500"):
        ask(vllm, BAD, GOOD, outage_seconds=0.7)


@pytest.mark.parametrize("status", [400, 500])
def test_a_failure_is_the_pages_fault_only_if_other_images_work(vllm, status):
    vllm.answer = lambda image: status if image == BAD else ("fine", "stop")
    assert [stop for _, stop in ask(vllm, BAD, GOOD)] == ["refused", "stop"]
    vllm.answer = lambda image: status
    with pytest.raises(
        UserError if status == 400 else Outage, match=f"{status}: refused by the fake"
    ):
        ask(vllm, GOOD, outage_seconds=0.3)


def test_one_stray_refusal_is_not_held_against_a_page(vllm):
    vllm.answer = lambda image: 400 if len(vllm.requests) == 1 else ("fine", "stop")
    assert ask(vllm, GOOD) == [("fine", "stop")]


@pytest.mark.parametrize(("status", "error"), [(400, UserError), (500, Outage)])
def test_a_server_too_small_for_pages_blames_none(vllm, status, error):
    vllm.complaint = "longer than the maximum model length"
    vllm.answer = lambda image: status if len(decode(image)) > 300 else ("fine", "stop")
    with pytest.raises(error, match=vllm.complaint):
        ask(vllm, GOOD, outage_seconds=0.5)


@pytest.mark.parametrize("body", [b"<html>Starting</html>", b'{"errorCode": 503, "errorMsg": "x"}'])
def test_a_pipelines_failure_under_200_is_no_reply(body):
    with pytest.raises(Failure) as failure:
        parse_result(body)
    assert failure.value.is_passing


def test_other_servers_words_for_the_end_are_known_and_their_absence_is_refused():
    whole = b'{"choices": [{"message": {"content": "a"}%s}]}'
    assert parse_completion(whole % b', "finish_reason": "eos_token"') == ("a", "stop")
    with pytest.raises(Failure, match="no finish_reason") as failure:
        parse_completion(whole % b"")
    assert not failure.value.is_passing


@pytest.mark.parametrize(
    ("adapter", "given", "used"),
    [
        ("dots", "", "/v1"),
        ("dots", "/v1/", "/v1"),
        ("dots", "/api/v4", "/api/v4"),
        ("dots", "/chat/completions", ""),
        ("paddleocr-vl", "/v1", ""),
        ("paddleocr-vl", "/layout-parsing", ""),
    ],
)
def test_an_address_may_be_given_in_any_usual_form(adapter, given, used):
    host = "http://127.0.0.1:1"
    assert addresses(Expert(adapter=adapter, url=host + given)) == [host + used]


def test_a_limit_above_the_context_is_left_to_the_server(vllm):
    vllm.complaint = "This model's maximum context length is 4096 tokens."
    vllm.answer = lambda image: 400 if "max_tokens" in vllm.requests[-1] else echo(image)
    assert ask(vllm, b"a") == [("a", "stop")]


def test_each_replica_gets_its_slots_and_no_more(vllm, other_vllm):
    full, running, most = threading.Barrier(6, timeout=20), [], []

    def answer(image):
        running.append(image)
        most.append(len(running))
        full.wait()
        running.remove(image)
        return echo(image)

    vllm.answer = other_vllm.answer = answer
    ask(vllm, *(b"%d" % n for n in range(18)), url=[vllm.url, other_vllm.url], concurrency=3)
    assert (max(most), len(vllm.requests), len(other_vllm.requests)) == (6, 9, 9)


@pytest.mark.parametrize("fault", ["down", "failing", "stalled"])
def test_a_dead_replica_is_routed_round(vllm, other_vllm, fault):
    vllm.answer = lambda image: (str(len(decode(image))), "stop")
    other_vllm.answer = lambda image: 500 if fault == "failing" else other_vllm.released.wait()
    if fault == "down":
        other_vllm.stop()
    settings = {"url": [other_vllm.url, vllm.url], "concurrency": 4, "stall_seconds": 1}
    require_expert(expert(vllm, **settings))
    replies = ask(
        vllm, *(encode_png(np.zeros((n, 9, 3), np.uint8)) for n in range(1, 41)), **settings
    )
    assert replies == [(str(n), "stop") for n in range(1, 41)]


def test_a_stall_before_or_after_the_first_token_is_retried(vllm):
    def stalls_midway():
        yield "half"
        vllm.released.wait()

    answers = iter([vllm.released.wait, lambda: (stalls_midway(), "stop"), lambda: ("all", "stop")])
    vllm.answer = lambda image: next(answers)()
    assert ask(vllm, b"a", stall_seconds=0.5) == [("all", "stop")]
    vllm.answer = lambda image: vllm.released.wait()
    with pytest.raises(Outage, match="stalled"):
        ask(vllm, b"a", stall_seconds=0.1, outage_seconds=0.2)


def test_a_long_reply_and_the_queue_behind_it_are_no_stall(vllm):
    one_slot = threading.Lock()

    def generate():
        with one_slot:
            yield from slowly("x" * 30, 0.04)

    vllm.answer = lambda image: (generate(), "stop")
    assert ask(vllm, b"a", b"b", b"c", stall_seconds=1) == [("x" * 30, "stop")] * 3
    assert len(vllm.requests) == 3


def test_a_queue_of_other_clients_is_no_stall(vllm):
    tokens = itertools.count()
    vllm.metrics = lambda: (
        f'vllm:generation_tokens_total{{engine="0"}} {next(tokens)}.0\n'
        'vllm:num_requests_waiting{engine="0"} 7.0\n'
    )
    vllm.answer = lambda image: (slowly("x", 2.5), "stop")
    assert (ask(vllm, b"a", stall_seconds=1), len(vllm.requests)) == ([("x", "stop")], 1)


def test_a_lost_request_is_noticed_while_others_flow(vllm):
    seen, found = [], threading.Event()

    def answer(image):
        if image == b"lost":
            seen.append(image)
            (vllm.released.wait if len(seen) == 1 else found.set)()
        return slowly("x", 0.05), "stop"

    async def run():
        async with open_client(expert(vllm, stall_seconds=0.4)) as client:
            lost = asyncio.create_task(client.ask(Question(b"lost", "")))
            async with asyncio.timeout(30):
                while not found.is_set():
                    await client.ask(Question(b"other", ""))
            return await lost

    vllm.answer = answer
    assert asyncio.run(run()) == ("x", "stop")


def test_the_key_comes_from_the_environment_and_is_never_repeated(vllm, monkeypatch):
    vllm.key = "hunter2"
    with pytest.raises(UserError, match=r"HTTP 401.*api_key_env"):
        require_expert(expert(vllm))
    with pytest.raises(UserError, match="PAGEMILL_TEST_KEY is not set"):
        require_expert(expert(vllm, api_key_env="PAGEMILL_TEST_KEY"))
    with pytest.raises(UserError, match="not the key") as error:
        require_expert(expert(vllm, api_key_env="hunter2"))
    assert "hunter2" not in str(error.value)

    monkeypatch.setenv("PAGEMILL_TEST_KEY", "hunter2")
    vllm.complaint = "bad request from Bearer hunter2"
    vllm.answer = lambda image: 400 if image == b"bad" else ("fine", "stop")
    ((text, stop),) = ask(vllm, b"bad", api_key_env="PAGEMILL_TEST_KEY")
    assert (stop, "hunter2" in text, "<key>" in text) == ("refused", False, True)


def test_a_wrong_model_or_path_is_named_and_not_retried(vllm):
    with pytest.raises(UserError, match="serves served-model, not other"):
        require_expert(expert(vllm, model="other"))
    assert vllm.requests == []
    with pytest.raises(UserError, match="404: other does not exist"):
        ask(vllm, b"a", model="other")
    assert len(vllm.requests) == 1


def test_no_proxy_or_redirect_takes_a_page_elsewhere(vllm, other_vllm, monkeypatch):
    monkeypatch.setenv("http_proxy", other_vllm.url)
    monkeypatch.setenv("no_proxy", "")
    vllm.answer, vllm.headers = lambda image: 307, {"Location": f"{other_vllm.url}/x"}
    with pytest.raises(UserError, match="a redirect"):
        ask(vllm, b"a")
    assert (len(vllm.requests), other_vllm.requests) == (1, [])
