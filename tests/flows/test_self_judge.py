"""The self-judge in a run and in its commands, with fake servers and real renderings."""

import json
import math
import sys
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageDraw, ImageFont
from prefect import Task

from pagemill.cli import main
from pagemill.engine.images import decode
from pagemill.engine.ingest.families import read_members
from pagemill.engine.judging.calibration import Calibration, identity
from pagemill.engine.judging.known import folder_pages
from pagemill.engine.judging.labels import CRITERIA
from pagemill.engine.judging.marks import Marks
from pagemill.engine.judging.settings import SelfJudge
from pagemill.engine.recipe import Recipe, Splits
from pagemill.engine.release import open_release, read_rows
from pagemill.engine.report.html import write_report
from pagemill.engine.review.exporting import export_tasks
from pagemill.engine.samples.labelled import load_labels
from pagemill.engine.store import open_store
from pagemill.engine.synth.fonts import require_fonts
from pagemill.flows.build import build
from pagemill.models.self_judge import request_settings
from pagemill.tasks.commands import trials
from pagemill.tasks.jobs import IN_PLACE
from pagemill.tasks.train_folder import stage_training, trainee

TRUTH = {  # by the width of the page that shows it
    1000: "The harbour board agreed to dredge the northern channel before winter.",
    1010: "Pilots will be told a month ahead of any change to the ferry times.",
    1020: "Fishing boats keep their berths but must leave by the southern mouth.",
}
RIGHT, SHARED_MISTAKE, DISPUTED = TRUTH
SHORT = "Pilots will be told of any change to the ferry times."
MEND = '"told of" should be "told a month ahead of"'


def reading(name, width):
    text = SHORT if width == SHARED_MISTAKE else TRUTH[width]
    if width == DISPUTED and name != "c":
        text = text.replace("keep their berths but " if name == "a" else "their berths but ", "")
    return f"<doctag><text><loc_10><loc_190><loc_490><loc_280>{text}</text></doctag>"


def serve_judge(server):
    """It doubts a block whose close-ups have much red, and gives the odds of its first token."""

    class Handler(server.RequestHandlerClass):
        def event(self, choice):
            if (word := choice["delta"].get("content")) in ("Yes", "No") and server.odds:
                token = {"token": word, "logprob": math.log(server.odds), "top_logprobs": []}
                choice["logprobs"] = {"content": [token]}
            super().event(choice)

    def answer(image):
        pixels = decode(image)[128:]
        if np.count_nonzero((pixels[..., 2] > 200) & (pixels[..., 0] < 90)) > 1500:
            return ["No", f"\nclass: ok\ncompleteness: ok\ncharacters: {MEND}"], "stop"
        names = {name for each in CRITERIA.values() for name in each}
        return ["Yes", *(f"\n{name}: ok" for name in sorted(names))], "stop"

    server.RequestHandlerClass, server.answer, server.odds = Handler, answer, 0.99
    return {"model": server.model, "revision": "1", "url": server.url, "side": 256}


@pytest.fixture
def mill(tmp_path, monkeypatch, vllm):
    monkeypatch.setattr(Task, "__call__", lambda task, *given, **named: task.fn(*given, **named))
    for name, module in list(sys.modules.items()):
        if name.startswith("pagemill.tasks.") and hasattr(module, "RAY"):
            monkeypatch.setattr(module, "RAY", IN_PLACE)
    (inputs := tmp_path / "in").mkdir()
    font = ImageFont.truetype(require_fonts()["LiberationSans"].path, 28)
    for width, text in TRUTH.items():
        image = Image.new("RGB", (width, 250), "white")
        ImageDraw.Draw(image).text((30, 100), text, "black", font)
        image.save(inputs / f"{width}.png")
    servers, experts = {name: type(vllm)() for name in "abc"}, {}
    for name, server in servers.items():
        server.model = name
        server.answer = lambda image, name=name: (reading(name, decode(image).shape[1]), "stop")
        server.start()
        experts[name] = {"adapter": "granite-docling", "model": name, "url": server.url}
    judge = serve_judge(vllm)

    def run(cap=None, **changes):
        recipe = Recipe(
            inputs=[inputs],
            store=tmp_path / "mill",
            experts=experts,
            student={"model": "unused"},
            ingest={"max_expert_calls": cap},
            self_judge=judge | changes,
        )
        done, store = build.fn(recipe, "vote"), open_store(recipe.store)
        rows = map(json.loads, store.read(done.ledger).splitlines())
        fates = {int(row["source"][-8:-4]): row["outcome"] for row in rows}
        texts = {block.text for page in load_labels(store, done.examples) for block in page.blocks}
        return SimpleNamespace(run=done, store=store, fates=fates, texts=texts, recipe=recipe)

    yield run
    for server in servers.values():
        server.stop()


def test_it_doubts_at_once_and_promotes_only_when_calibrated(mill, tmp_path):
    first = mill()
    assert first.fates == {RIGHT: "accept", SHARED_MISTAKE: "review", DISPUTED: "withhold"}
    assert first.texts == {TRUTH[RIGHT]}  # not even as a crop
    export_tasks(first.store, tmp_path / "people", limit=9, audit=0)
    tasks = [each["data"] for each in json.loads((tmp_path / "people/tasks.json").read_text())]
    (doubted,) = (each for each in tasks if each["route"] == "review")
    assert MEND in doubted["readings"]
    write_report(first.store, first.run)
    assert b"should be &#34;told a month ahead of" in first.store.read(first.run.report)

    judge = first.recipe.self_judge
    proof = Marks(**dict.fromkeys(Marks.model_fields, 0) | {"passed": 500, "rightly_passed": 500})
    marks, key = dict.fromkeys(CRITERIA, proof), identity(judge, request_settings(judge))
    path = tmp_path / "calibration.json"
    path.write_text(
        Calibration(judge=key, families=9, perturbed=marks, real=marks).model_dump_json()
    )
    second = mill(calibration=path)
    assert set(second.fates.values()) == {"accept"}
    assert second.texts == set(TRUTH.values())
    assert second.run.expert_calls == 0
    assert mill(calibration=path, min_confidence=0.95).fates == first.fates


def test_the_cap_holds_and_no_page_is_used_before_it_is_judged(mill, vllm):
    first = mill(cap=4)
    assert (first.run.expert_calls, len(vllm.requests), first.texts) == (4, 1, set())
    assert set(first.fates.values()) == {"pending"}
    second = mill(cap=1)  # what is read already comes before new pages
    assert (second.run.expert_calls, len(vllm.requests)) == (1, 2)


def test_low_confidence_goes_to_review(mill, vllm):
    vllm.odds = 0.7
    done = mill()
    assert (done.fates[RIGHT], done.texts) == ("review", set())


def test_a_block_that_is_printed_twice_is_doubted_twice(mill, tmp_path, monkeypatch):
    for path in (tmp_path / "in").iterdir():
        if path.stem != str(SHARED_MISTAKE):
            path.unlink()
    half = np.asarray(Image.open(path := tmp_path / f"in/{SHARED_MISTAKE}.png"))
    Image.fromarray(np.vstack([half, half])).save(path)
    boxes = (f"<loc_10><loc_{top}><loc_490><loc_{top + 45}>" for top in (95, 345))
    reply = f"<doctag>{''.join(f'<text>{box}{SHORT}</text>' for box in boxes)}</doctag>"
    monkeypatch.setitem(globals(), "reading", lambda *_: reply)
    done = mill()
    assert (done.run.self_judge.doubted, done.texts) == (2, set())


def test_a_page_taught_from_a_store_is_known_in_its_folder(mill, tmp_path, monkeypatch):
    member, *_ = read_members(mill(cap=1).store)[0]
    block = {"kind": "text", "markdown": "A", "outline": [[0, 0], [9, 0], [9, 9], [0, 9]]}
    rows = ({"file_name": f"{width}.png", "markdown": "A", "blocks": [block]} for width in TRUTH)
    (tmp_path / "in/metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pages = folder_pages(tmp_path / "in", Splits())
    manifest = SimpleNamespace(id="r", trains="self_judge", tokenizer="base")
    monkeypatch.setattr(trials, "open_release", lambda _: (None, manifest))
    for family, page in ((member.family, "a view"), ("its kin's", member.sheet)):
        table = pa.table({"family": [family], "page": [page]})
        monkeypatch.setattr(trials, "read_columns", lambda *_, table=table: table)
        assert len(trials.unseen_pages(pages, SelfJudge(), [tmp_path])) == len(pages) - 1


def test_pairs_are_verified_trained_on_and_calibrated_apart(tmp_path, capsys, tiny_student, vllm):
    def run(*arguments):
        status = main([*map(str, arguments), "--json"])
        out, error = capsys.readouterr()
        return error.splitlines()[-1] if status else json.loads(out)

    recipe, out = tmp_path / "recipe.toml", tmp_path / "judge"
    recipe.write_text(
        'extends = "small-judge"\n[splits]\neval = 0.4\n[synth]\npages = 5\ndpi = 100\n'
        f'[self_judge]\nmodel = "{tiny_student}"\npairs = 10\nmax_tokens = 2\n'
    )
    tuned = run("judge", "tune", "--recipe", recipe, "--out", out, "--held-out", 4)
    assert tuned["after"]["all"]["any"]["passed"] == 0  # a random model abstains
    assert run("verify", out / "pairs")["faults"] == []
    store, manifest = open_release(out / "pairs")
    rows = list(read_rows(store, manifest, ["family", "target"]))
    assert [row["target"].split()[0] for row in rows] == ["Yes", "No"] * (len(rows) // 2)
    pages = folder_pages(out / "pages", Splits(salt="local-104", probe=0.1, eval=0.4))
    held = {each.page.family for each in pages if each.page.split != "train"}
    assert held
    assert held.isdisjoint(row["family"] for row in rows)
    other = Recipe.model_construct(student=None)
    assert trainee(other, manifest).model == str(tiny_student)
    assert stage_training(other, manifest).lora

    calibrate = "calibrate", "--self-judge", "--perturbed-only", "--truth", out / "pages"
    calibrate += "--recipe", recipe, "--out", tmp_path / "calibration"
    recipe.write_text(f'extends = "local"\n[self_judge]\nmodel = "{out / "model"}"')
    assert "name it with --tuned-on" in run(*calibrate)
    served = "\n".join(f"{key} = {value!r}" for key, value in serve_judge(vllm).items())
    recipe.write_text(f'extends = "local"\n[self_judge]\n{served}')
    assert "only a tuned judge" in run(*calibrate)
    assert "set self_judge.min_precision" in run(*calibrate, "--precision", 0.9)
    assert "with --model" in run("judge", "pairs", out / "pages", "--recipe", recipe)
    vllm.odds = None
    assert "gives no logprobs" in run(*calibrate, "--tuned-on", out / "pairs")
    vllm.odds = 0.99
    recipe.write_text(f"{recipe.read_text()}\n[ingest]\nmax_expert_calls = 1\n")
    assert "pairs unanswered; run again" in run(*calibrate, "--tuned-on", out / "pairs")
    assert [pq.read_metadata(p).num_rows for p in tmp_path.glob("calibration/**/index.*")] == [1]
    recipe.write_text(recipe.read_text().replace("max_expert_calls = 1", ""))
    found = run(*calibrate, "--tuned-on", out / "pairs")
    assert found["families"] == len(pages) - len({row["family"] for row in rows})
    assert found["perturbed"]["text"]["rightly_passed"] > 0
    assert found["promotes"] == []  # so few pairs prove nothing
    recipe.write_text(recipe.read_text().replace("revision = '1'", ""))
    assert "self_judge.revision" in run(*calibrate, "--tuned-on", out / "pairs")
