"""A night's decisions, around a build that hands over prepared releases."""

import json
from types import SimpleNamespace

import pyarrow as pa
import pytest
from markdown_it import MarkdownIt

from pagemill.engine.budget.publish import latest_release, publish
from pagemill.engine.ingest.selection import remember_chosen
from pagemill.engine.ledger import Fate, count_pages
from pagemill.engine.release import Lineage, Manifest, Shard
from pagemill.engine.report.summary import summary_text
from pagemill.engine.review.cases import write_cases
from pagemill.engine.run import Run, record_run, write_ledger
from pagemill.engine.schemas import to_parquet
from pagemill.flows import refresh as nightly
from pagemill.flows.start import open_recipe
from pagemill.tasks import handover
from pagemill.tasks.artifacts import as_text

RECIPE = open_recipe("local")


def release(store, pages):
    """One sample of 5 tokens for each page, which is a letter."""
    same = {"stream": "real", "collection": "in", "task": "page", "supervised_tokens": 5}
    rows = pa.Table.from_pylist([{"id": page, "page": page, **same} for page in pages])
    store.create(f"releases/{pages}/0.parquet", to_parquet(rows))
    size = {"rows": len(pages), "supervised_tokens": 5 * len(pages)}
    return Manifest(
        id=pages,
        stage=1,
        **dict.fromkeys(("tokenizer", "tokenizer_revision", "tokenizer_digest"), ""),
        **size,
        budget_tokens=99,
        shortfall=None,
        shares={},
        lineage=Lineage(pool=""),
        shards=[Shard(path="0.parquet", sha256="", **size)],
    )


@pytest.fixture
def night(store, monkeypatch):
    def night(pages, damaged="", accept=None):
        def build(recipe, latest, new_pages):
            night.caps = recipe.ingest.max_pages, new_pages
            fates = [Fate(page, 1, "accept", "given") for page in pages]
            fates += [Fate(page, None, "rejected", "corrupt") for page in damaged]
            run = Run(max_pages=1, pages=count_pages(len(fates), fates), releases=[pages])
            write_cases(store, [])
            write_ledger(store, run, fates)
            publish(store, release(store, pages), latest)
            return run

        monkeypatch.setattr(nightly, "build", SimpleNamespace(fn=build))
        return nightly.refresh(store, RECIPE, accept, handover.Trainer("train/main", "local"))

    def queue(deployment, parameters, **_):
        night.queued.append(parameters["release"])
        return SimpleNamespace(id="run")

    night.queued = []
    monkeypatch.setattr(nightly, "report", record_run)
    monkeypatch.setattr(handover, "run_deployment", queue)
    monkeypatch.setattr(handover, "_cancel_waiting", lambda *_: None)
    monkeypatch.setattr(handover, "checkpoint_id", lambda manifest, *_: f"of{manifest.id}")
    return night


def test_a_held_release_is_neither_latest_nor_trained_until_it_is_accepted(store, night):
    night("abc")
    held = night("bcde", damaged="uvwxyz")
    assert night("bcde", damaged="uvwxyz").night.held
    assert (latest_release(store, 1), night.queued) == ("abc", ["abc"])
    assert f"-p accept={held.id}" in summary_text(store, held)

    diff = night("bcde", damaged="uvwxyz", accept=held.id).night.diff
    assert (latest_release(store, 1), night.queued) == ("bcde", ["abc", "bcde"])
    kept = json.loads(store.read(diff.name))
    assert kept["page_ids"] == {"added": ["d", "e"], "removed": ["a"]}
    assert (kept["samples"]["kept"], kept["tokens"]["real: in"]) == (2, [15, 20])


def test_an_unchanged_night_trains_only_if_the_last_training_never_finished(store, night):
    night("abc")
    night("abc")
    store.create("checkpoints/ofabc/training.json", b"{}")
    assert "the same release" in summary_text(store, night("abc"))
    assert night.queued == ["abc", "abc"]


def test_each_night_may_add_max_pages_to_those_that_the_store_has(store, night):
    remember_chosen(store, map(str, range(100)))
    assert night("abc").max_pages == 4 and night.caps == (104, 4)


def test_an_artifact_shows_any_text_as_text():
    text = "a\n```\n<img src=x>\r![](x)\n\n# [b](c)"
    (token,) = MarkdownIt().parse(as_text(text))
    assert token.type == "code_block" and token.content.split() == text.split()
