import pytest

from pagemill.engine.errors import Outage, UserError
from pagemill.engine.experts import Expert
from pagemill.models import client


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0)


def expert(vllm, **changes):
    return Expert(**{"adapter": "granite-docling", "model": vllm.model, "url": vllm.url} | changes)


def ask(vllm, *images, **changes):
    with client.connect(expert(vllm, **changes)) as connection:
        return client.ask_all(connection, expert(vllm, **changes), images, "Read this.")


def test_replies_keep_their_order_and_stop_reason(vllm):
    vllm.answer = lambda image: (image.decode(), "length" if image == b"b" else "stop")
    assert ask(vllm, b"a", b"b", b"c") == [("a", "stop"), ("b", "length"), ("c", "stop")]
    request = vllm.requests[0]
    assert (request["temperature"], request["skip_special_tokens"]) == (0, False)


def test_a_passing_fault_is_retried_and_an_outage_is_never_a_reply(vllm):
    answers = iter([503, 429, ("half", "abort"), ("whole", "stop")])
    vllm.answer = lambda image: next(answers)
    assert ask(vllm, b"a") == [("whole", "stop")]
    vllm.answer = lambda image: 500
    with pytest.raises(Outage, match="HTTP 500"):
        ask(vllm, b"a")


def test_a_refusal_is_the_pages_fault_only_if_other_images_work(vllm):
    vllm.answer = lambda image: 400 if image == b"bad" else ("fine", "stop")
    assert [stop for _, stop in ask(vllm, b"bad", b"good")] == ["refused", "stop"]
    vllm.answer = lambda image: 400
    with pytest.raises(UserError, match="refused by the fake"):
        ask(vllm, b"good")


def test_the_key_comes_from_the_environment(vllm, monkeypatch):
    vllm.key = "hunter2"
    with pytest.raises(UserError, match=r"HTTP 401.*api_key_env"):
        client.check_server(expert(vllm))
    with pytest.raises(UserError, match="PAGEMILL_TEST_KEY is not set"):
        client.check_server(expert(vllm, api_key_env="PAGEMILL_TEST_KEY"))
    monkeypatch.setenv("PAGEMILL_TEST_KEY", "hunter2")
    assert ask(vllm, b"a", api_key_env="PAGEMILL_TEST_KEY") == [("", "stop")]


def test_a_wrong_model_or_path_is_named_before_any_page_is_sent(vllm):
    with pytest.raises(UserError, match="serves served-model, not other"):
        client.check_server(expert(vllm, model="other"))
    with pytest.raises(UserError, match="ends in /v1"):
        client.check_server(expert(vllm, url=vllm.url.removesuffix("/v1")))
    assert vllm.requests == []


def test_a_server_on_this_machine_is_not_reached_through_a_proxy(vllm, module_vllm, monkeypatch):
    monkeypatch.setenv("http_proxy", module_vllm.url)
    ask(vllm, b"a")
    assert (len(vllm.requests), module_vllm.requests) == (1, [])
