"""The flow's stage against fake servers. Served experts and the witness need no Ray."""

import threading
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from pagemill.engine.document import Page, Reading
from pagemill.engine.errors import Outage, UserError
from pagemill.engine.experts import Expert
from pagemill.engine.images import decode, encode_png
from pagemill.engine.shards import Outcome, commit, finished, load, read_records
from pagemill.tasks import annotate as stage
from pagemill.tasks.ingest import InputPage

pytestmark = pytest.mark.usefixtures("quick_retries")
annotate = stage.annotate.fn
PAGE = Page("", "family", "train", "a.pdf", 1, "digital", 40, 40, "")


def make_pages(store, changes, folder="work/pages/a"):
    """Page `n` is `40 + n` pixels wide."""
    outcomes = {
        str(n): Outcome(
            [replace(PAGE, id=str(n), **change)],
            {str(n): encode_png(np.zeros((40, 40 + n, 3), np.uint8))},
        )
        for n, change in enumerate(changes)
    }
    commit(store, folder, Page, outcomes)
    return [done.refs[0] for done in finished(store, folder, outcomes).values()]


def number(image):
    return decode(image).shape[1] - 40


def expert(vllm, **changes):
    return Expert(adapter="markdown", url=vllm.url, **{"model": vllm.model} | changes)


def stored(store):
    names = store.names("work/annotate-*/*/*/records.parquet")
    readings = [each for name in names for each in read_records(store, Reading, name)]
    return sorted((int(each.subject), each.reply, each.stop) for each in readings)


def test_errors_stalls_and_a_restart_lose_and_double_nothing(store, vllm, monkeypatch):
    monkeypatch.setattr(stage, "SHARD_PAGES", 16)
    pages, asked = make_pages(store, [{}] * 150), Counter()

    def restart():
        vllm.stop()
        threading.Timer(0.5, vllm.start).start()
        raise ConnectionResetError

    def answer(image):
        asked[n := number(image)] += 1
        if asked[n] == 1 and n == 70:
            restart()
        if asked[n] == 1 and n % 50 == 3:
            vllm.released.wait()
        return (500, 502, 503)[n % 3] if asked[n] == 1 and n % 4 == 0 else (f"page {n}", "stop")

    vllm.answer = answer
    experts = {"a": expert(vllm, concurrency=8, stall_seconds=1)}
    (result,) = annotate(store, experts, pages)
    assert stored(store) == [(n, f"page {n}", "stop") for n in range(150)]
    assert [each.subject for each in load(store, Reading, result.refs)] == [p.id for p in pages]
    assert (result.computed, annotate(store, experts, pages)[0].computed) == (150, 0)


def test_an_outage_keeps_whole_replies_and_nothing_else(store, vllm):
    pages, experts = make_pages(store, [{}] * 10), {"a": expert(vllm, outage_seconds=1)}
    vllm.answer = lambda image: ("whole", "stop") if number(image) < 6 else ("half", "abort")
    with pytest.raises(Outage):
        annotate(store, experts, pages)
    assert stored(store) == [(n, "whole", "stop") for n in range(6)]
    vllm.answer, vllm.requests = lambda image: ("whole", "stop"), []
    assert (annotate(store, experts, pages)[0].computed, len(vllm.requests)) == (4, 4)


@pytest.mark.parametrize("midway", [False, True])
def test_a_page_that_always_stalls_is_named_and_stops_no_run(store, vllm, capsys, midway):
    def stall():
        yield from ["half"] * midway
        vllm.released.wait()

    pages = make_pages(store, [{"number": n + 1} for n in range(3)])
    vllm.answer = lambda image: (
        stall() if decode(image).shape[:2] == (40, 41) else "whole",
        "stop",
    )
    experts = {"a": expert(vllm, stall_seconds=0.5, outage_seconds=0.8)}
    annotate(store, experts, pages)
    assert [stop for _, _, stop in stored(store)] == ["stop", "refused", "stop"]
    assert "cannot read page 2 of a.pdf: it stalled" in capsys.readouterr().err
    assert annotate(store, experts, pages)[0].computed == 0


def test_a_server_that_stalls_midway_on_every_image_blames_no_page(store, vllm):
    def stall():
        yield "half"
        vllm.released.wait()

    vllm.answer = lambda image: (stall(), "stop")
    experts = {"a": expert(vllm, stall_seconds=0.1, outage_seconds=1)}
    with pytest.raises(Outage, match="stalled"):
        annotate(store, experts, make_pages(store, [{}]))
    assert stored(store) == []


def test_served_experts_run_together_and_a_mistake_stops_them_all(store, vllm, other_vllm):
    pages, both = make_pages(store, [{}]), threading.Barrier(2, timeout=20)
    other_vllm.model = "other"
    vllm.answer = other_vllm.answer = lambda image: (f"{both.wait()}", "stop")
    annotate(store, {"a": expert(vllm), "b": expert(other_vllm)}, pages)
    assert [reply for _, reply, _ in stored(store)] == ["0", "1"]

    vllm.answer = lambda image: vllm.released.wait()
    with pytest.raises(UserError, match="wrong does not exist"):
        annotate(store, {"a": expert(vllm, max_tokens=9), "b": expert(vllm, model="wrong")}, pages)


def test_the_text_layer_is_free_and_absent_where_it_cannot_be_trusted(store):
    def read(pages):
        (result,) = annotate(store, {"layer": Expert(adapter="text-layer")}, pages)
        assert result.computed == 0
        return [(each.reply, each.stop) for each in load(store, Reading, result.refs)]

    hidden = {"text": "a guess", "flags": ("hidden_text",)}
    pages = make_pages(store, [{"text": "Rain"}, {}, hidden, {"text": "\ue001\ue002\ufffd a"}])
    assert read(pages) == [("Rain", "stop")] + [("", "absent")] * 3
    assert read(make_pages(store, [{"text": "Snow"}], "work/pages/b")) == [("Snow", "stop")]


def test_the_cap_counts_neither_the_text_layer_nor_finished_pages(store, vllm):
    pages = make_pages(store, [{}] * 5)
    experts = {"a": expert(vllm), "layer": Expert(adapter="text-layer")}
    annotate(store, {"a": experts["a"]}, pages[:1])
    paid, fates = stage.afford.fn(store, experts, [InputPage(ref, "a.pdf", 1) for ref in pages], 2)
    assert (len(paid), len(fates)) == (3, 2)
