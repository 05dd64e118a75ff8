"""The build flow and the Stage II release in this process, with fake servers and a tiny student."""

import sys
from types import SimpleNamespace

import polars as pl
import pytest
from PIL import Image, ImageDraw, ImageFont
from prefect import Task

from pagemill.engine.budget.offers import stage_two_pool
from pagemill.engine.diagnosis.findings import Diagnosis, Finding
from pagemill.engine.document import Page
from pagemill.engine.images import decode
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import read_manifest, read_rows
from pagemill.engine.review.studio import UNUSABLE
from pagemill.engine.shards import read_records
from pagemill.engine.store import open_store
from pagemill.engine.synth.fonts import require_fonts
from pagemill.flows.build import build
from pagemill.tasks.jobs import IN_PLACE
from pagemill.tasks.release import release_stage_two

TRUTH = {  # by the width of the page that shows it
    1000: "The harbour board agreed to dredge the northern channel before winter.",
    1010: "Pilots will be told a month ahead of any change to the ferry times.",
    1020: "Fishing boats keep their berths but must leave by the southern mouth.",
    1030: "Lamps along the quay are lit from dusk until the morning tide turns.",
}
AGREED, TWO_TO_ONE, JUDGED, HOPELESS = TRUTH
WRONG = {"a": "Nothing like it at all.", "b": "Quite some other words.", "c": "0123 4567 89"}


def reply(name, width):
    right = {AGREED: "abc", TWO_TO_ONE: "ab", JUDGED: "cj", HOPELESS: "j"}[width]
    text = TRUTH[width] if name in right else WRONG[name]
    if name == "a":  # the others write Markdown, which has no outlines
        return f"<doctag><text><loc_10><loc_190><loc_490><loc_280>{text}</text></doctag>"
    return text


@pytest.fixture
def mill(tmp_path, monkeypatch, vllm, tiny_student, desk):
    monkeypatch.setattr(Task, "__call__", lambda task, *given, **named: task.fn(*given, **named))
    for name, module in list(sys.modules.items()):
        if name.startswith("pagemill.tasks.") and hasattr(module, "RAY"):
            monkeypatch.setattr(module, "RAY", IN_PLACE)
    monkeypatch.setattr(
        "pagemill.tasks.release.run_each",
        lambda workers, jobs, _: [work(workers, job) for job in jobs],
    )

    def work(workers, job):
        with workers.setup() as tool:
            return workers.work(tool, job)

    (inputs := tmp_path / "in").mkdir()
    font = ImageFont.truetype(require_fonts()["LiberationSans"].path, 28)
    for width, text in TRUTH.items():
        image = Image.new("RGB", (width, 250), "white")
        ImageDraw.Draw(image).text((30, 100), text, "black", font)
        image.save(inputs / f"{width}.png")
    servers = {name: type(vllm)() for name in "abcj"}
    models = {}
    for name, server in servers.items():
        server.model = name
        server.answer = lambda image, name=name: (reply(name, decode(image).shape[1]), "stop")
        server.start()
        adapter = "granite-docling" if name == "a" else "markdown"
        models[name] = {"adapter": adapter, "model": name, "url": server.url}
    settings = {
        "inputs": [inputs],
        "store": tmp_path / "mill",
        "splits": {"probe": 0.0, "eval": 0.0},
        "judge": {"j": models.pop("j")},
        "experts": models,
        "synth": {"pages": 0},
        "student": {"model": str(tiny_student)},
        "diagnosis": {"clusters": 1},
        "stage2": {"budget_tokens": 1000},
    }

    def run(until="release", **changes):
        recipe = Recipe.model_validate(settings | changes)
        done = build.fn(recipe, until)
        desk.store = store = open_store(recipe.store)
        ledger = pl.read_ndjson(store.path(done.ledger)).select("source", "outcome", "reason")
        fates = {int(source[-8:-4]): (outcome, why) for source, outcome, why in ledger.rows()}
        targets = []
        for first in done.releases:
            flat = Finding(cluster=0, description="", families=0, error=0, shrunk=0, weight=1)
            found = Diagnosis(
                checkpoint="c", clusters=[flat], probe_samples=0, mined_samples=0, hard=[]
            )
            second = release_stage_two(store, recipe, first, stage_two_pool(store, first), found)
            for release in (first, second):
                rows = read_rows(store, read_manifest(store, release), ["task", "target"])
                targets.append({row["target"] for row in rows if row["task"] == "page"})
        return SimpleNamespace(run=done, fates=fates, targets=targets)

    yield SimpleNamespace(run=run, judge=servers["j"])
    for server in servers.values():
        server.stop()


def truths(*widths):
    return {TRUTH[width] for width in widths}


def test_disputes_take_their_routes_and_people_outrank_experts(mill, desk):
    first = mill.run()
    assert [first.fates[width][0] for width in TRUTH] == ["accept", "review", "accept", "withhold"]
    assert (first.fates[JUDGED][1], first.run.expert_calls) == ("judged", 14)
    assert first.targets == [truths(AGREED), truths(AGREED, JUDGED)]
    # The judge's verdict does not hide how far apart the experts were.
    far = {(each.first, each.second): each.bands[-1] for each in first.run.agreement.pairs}
    assert far == {("a", "b"): 2, ("a", "c"): 3, ("b", "c"): 3}
    assert not any(text in str(mill.judge.requests) for text in [*WRONG.values(), *TRUTH.values()])

    def drop_rivals(regions):
        for rival in set(regions) - {"block0"}:
            del regions[rival]

    def correct(regions):
        drop_rivals(regions)
        regions["block0"]["text"]["text"] = [TRUTH[HOPELESS]]

    tasks = {int(task["data"]["source"][-8:-4]): task for task in desk.export()}
    routes = [tasks[width]["data"]["route"] for width in TRUTH]
    assert routes == ["audit", "review", "audit", "withhold"]
    assert TRUTH[HOPELESS] in tasks[HOPELESS]["data"]["readings"]  # the judge's
    assert f"{WRONG['a']}  ← a" in tasks[HOPELESS]["data"]["readings"]
    desk.load(desk.answer(tasks[HOPELESS], correct))
    second = mill.run()
    assert (second.run.releases, second.run.expert_calls) == (first.run.releases, 0)
    assert second.targets[1] == truths(AGREED, JUDGED, HOPELESS)

    desk.load(
        desk.answer(tasks[TWO_TO_ONE], drop_rivals),
        desk.answer(tasks[AGREED], ruling=UNUSABLE),
        desk.answer(desk.answer(tasks[JUDGED]), correct, by=2),
    )
    third = mill.run(vote={"max_distance": 0.01})
    assert [third.fates[width] for width in TRUTH] == [
        ("rejected", "unusable"),
        ("accept", "reviewed"),
        ("review", "unsettled"),
        ("accept", "reviewed"),
    ]
    assert third.targets == [truths(TWO_TO_ONE), truths(TWO_TO_ONE, HOPELESS)]
    views = desk.store.names("work/degrade/*/*/records.parquet")
    origins = {page.origin for name in views for page in read_records(desk.store, Page, name)}
    assert origins == {"consensus", "judged", "reviewed"}


def test_the_judge_spends_what_the_experts_leave_of_the_cap(mill, desk):
    capped = mill.run("vote", ingest={"max_expert_calls": 12})
    assert (capped.run.expert_calls, capped.run.caps) == (12, ["max_expert_calls"])
    assert capped.fates[JUDGED] == capped.fates[HOPELESS] == ("pending", "max_expert_calls")
    assert [task["data"]["route"] for task in desk.export("--audit", 0)] == ["review"]
    more = mill.run("vote", ingest={"max_expert_calls": 1})
    assert (more.run.expert_calls, more.run.pages["pending"], len(mill.judge.requests)) == (1, 1, 1)
    assert mill.run("vote", judge={}).run.pages["withhold"] == 2
