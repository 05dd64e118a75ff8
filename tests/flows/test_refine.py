"""Rounds of Stage II in this process. The experts are fakes, and so is the student's learning."""

import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import polars as pl
import pytest
from PIL import Image, ImageDraw, ImageFont
from prefect import Task

from pagemill.engine.diagnosis.findings import Diagnosis, Finding
from pagemill.engine.diagnosis.stored import clustered_pool, clusters_of
from pagemill.engine.diagnosis.support import orders
from pagemill.engine.document import Sample
from pagemill.engine.images import decode
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import read_manifest, read_rows
from pagemill.engine.run import Night, Run, latest_run, record_run
from pagemill.engine.samples.pool import refs_of
from pagemill.engine.shards import load
from pagemill.engine.store import open_store
from pagemill.engine.synth.fonts import require_fonts
from pagemill.engine.upkeep.whereabouts import by_reason, latest_account
from pagemill.flows.build import build
from pagemill.flows.label import Spending
from pagemill.flows.refine import refine
from pagemill.flows.support import Intake, add_support
from pagemill.tasks.jobs import IN_PLACE

LETTERS = "abcdefghiklmnoprstuvw"
WIDTH = 400  # and one more for each page, by which the fakes know it


def text_of(image):
    return text(decode(image).shape[1] - WIDTH)


def text(number):
    random = Random(number)
    return " ".join("".join(random.choices(LETTERS, k=random.randint(3, 6))) for _ in range(5))


def is_dark(image):
    return decode(image).mean() < 200


@pytest.fixture
def settings(tmp_path, monkeypatch, vllm, tiny_student):
    def run_each(workers, jobs, _):
        with workers.setup() as tool:
            return [workers.work(tool, job) for job in jobs]

    monkeypatch.setattr(Task, "__call__", lambda task, *given, **named: task.fn(*given, **named))
    monkeypatch.setattr("pagemill.tasks.release.run_each", run_each)
    for name, module in list(sys.modules.items()):
        if name.startswith("pagemill.tasks.") and hasattr(module, "RAY"):
            monkeypatch.setattr(module, "RAY", IN_PLACE)
    servers = {name: type(vllm)() for name in "abc"}
    for name, server in servers.items():
        server.model, server.answer = name, lambda image: (text_of(image), "stop")
        server.start()
    yield {
        "store": tmp_path / "store",
        "splits": {"probe": 0.0, "eval": 0.0},
        "experts": {
            n: {"adapter": "markdown", "model": n, "url": s.url} for n, s in servers.items()
        },
        "student": {"model": str(tiny_student)},
        "stage1": {"budget_tokens": 2000},
        "stage2": {"budget_tokens": 1000},
    }
    for server in servers.values():
        server.stop()


def draw(folder, numbers):
    folder.mkdir()
    font = ImageFont.truetype(require_fonts()["LiberationSans"].path, 20)
    for number in numbers:
        image = Image.new("L", (WIDTH + number, 200), 150 if number % 2 else 255)
        ImageDraw.Draw(image).text((20, 30 + number), text(number), "black", font)
        image.save(folder / f"{number}.png")
        if folder.name != "train":
            (folder / f"{number}.md").write_text(text(number))
    return [folder]


def test_rounds_add_pending_pages_like_the_weak_ones_and_report_a_paired_gain(
    settings, tmp_path, monkeypatch
):
    @contextmanager
    def student(path, *_):
        def read(image):  # only the last checkpoint has learnt the dark pages
            return "" if is_dark(image) and path.name != "after2" else text_of(image)

        yield lambda images, _: [(read(image), "stop") for image in images]

    names = iter(["after1", "after2"])
    monkeypatch.setattr("pagemill.tasks.diagnose.open_student", student)
    monkeypatch.setattr("pagemill.flows.refine.train", lambda *_: next(names))
    held = {"probe": range(20), "eval": range(20, 28), "train": range(28, 70)}
    recipe = Recipe.model_validate(
        settings
        | {
            "sources": {s: {"paths": draw(tmp_path / s, n), "split": s} for s, n in held.items()},
            "ingest": {"max_pages": 28},
            "synth": {"pages": 0},
            "degrade": {"views": 0},
            "diagnosis": {"clusters": 2, "rounds": 2, "support_real_pages": 2},
        }
    )
    run = build.fn(recipe)
    store, calls = open_store(recipe.store), run.expert_calls
    pending = run.pages["pending"]
    refine.fn(recipe, run.releases[0], "before", run).add_to(run)

    first, *later = ([*read_rows(store, read_manifest(store, r), None)] for r in run.releases)
    for number, (each, rows) in enumerate(zip(run.rounds, later, strict=True), 1):
        (weak,) = [found for found in each.diagnosis.clusters if found.weight > 1]
        assert (weak.action, "dark" in weak.description) == ("support", True)
        assert [(found.cluster, found.samples) for found in each.support] == [(weak.cluster, 2)]
        new = {r["id"]: r for r in rows if r["id"] not in {r["id"] for r in first}}
        assert len(new) == 2 * number and all(is_dark(r["image"]["bytes"]) for r in new.values())
        assert {row["target"] for row in rows} <= set(map(text, held["train"]))
        dark = sum(row["supervised_tokens"] for row in rows if is_dark(row["image"]["bytes"]))
        assert weak.planned_tokens == dark > weak.base_tokens
        report = Path(store.url(each.report)).read_text()
        assert weak.description in report and "error 1.000 the reply is empty" in report
    assert run.expert_calls - calls == 3 * 4
    assert [score.gain and score.gain.clear for score in run.scores] == [None, False, True]
    assert Run.model_validate_json(run.model_dump_json()) == run
    assert run.pages["pending"] == pending - 4
    assert by_reason(latest_account(store).rows)["pending"] == {"max_pages": pending - 4}

    # By itself it tells the latest run. Four calls pay for one of the three pages not yet read.
    run.night = Night(started=datetime.now(UTC))  # so that `max_pages` is not a total
    record_run(store, run)
    monkeypatch.setattr("pagemill.flows.refine.train", lambda *_: "after1")
    capped = {
        "ingest": recipe.ingest.model_copy(update={"max_expert_calls": 4, "max_pages": 1}),
        "diagnosis": recipe.diagnosis.model_copy(update={"rounds": 1, "support_real_pages": 7}),
    }
    assert refine.fn(recipe.model_copy(update=capped), run.releases[0], "before").expert_calls == 3
    assert latest_run(store).pages["pending"] == pending - 5
    assert by_reason(latest_account(store).rows)["pending"]["max_expert_calls"] == 2


def test_synthetic_support_is_degraded_like_the_members_and_kept_only_where_it_lands(
    settings, tmp_path
):
    recipe = Recipe.model_validate(
        settings
        | {
            "inputs": draw(tmp_path / "train", [0]),
            "synth": {"pages": 2, "templates": ["receipt"], "languages": ["en"]},
            "degrade": {"weights": {"scan": 1.0}},
            "samples": {"max_crops": 2},
            "diagnosis": {"clusters": 2},
        }
    )
    run, store = build.fn(recipe), open_store(recipe.store)
    first = read_manifest(store, run.releases[0])
    clusters, pool = clusters_of(store, recipe, first), first.lineage.pool
    offered = clustered_pool(store, pool, clusters, first)
    weak = offered.filter(stream="degraded")["cluster"].mode().min()
    finding = Finding(cluster=weak, description="", weight=2, action="support", wanted_tokens=9000)
    found = Diagnosis(checkpoint="", clusters=[finding], probe_samples=0, mined_samples=0, hard=[])
    members = {weak: load(store, Sample, refs_of(offered.filter(cluster=weak)))}
    wanted = orders(found, members, 3, recipe.synth, recipe.degrade)

    grown, (made,) = add_support(store, recipe, Intake(Spending(None)), pool, wanted, clusters, 1)
    added = clustered_pool(store, grown, clusters, first).filter("added")
    assert made.tried["synthetic"] == 3 and made.landed["degraded"] > 0
    assert (made.samples, made.tokens) == (len(added), added["supervised_tokens"].sum())
    assert added.select("cluster", "split", "resolved").unique().rows() == [(weak, "train", False)]
    assert added.filter(pl.col("family").is_in(offered["family"].implode())).is_empty()
