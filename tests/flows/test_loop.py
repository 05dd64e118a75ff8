"""The whole loop through the command line, on real Prefect, Ray, Chromium and OCR.

To keep it quick, the vision-language expert is a fake server and the student is tiny.
"""

import hashlib
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from PIL import Image, ImageDraw, ImageFont
from safetensors.numpy import load_file
from transformers import AutoTokenizer

from benchmarks.browser import open_page
from pagemill.engine.images import decode
from pagemill.engine.synth.fonts import require_fonts

SENTENCES = {  # by the width of the page that shows it
    1000: "The harbour board agreed to dredge the northern channel before winter.",
    1010: "Pilots will be told a month ahead of any change to the ferry times.",
    1020: "Fishing boats keep their berths but must leave by the southern mouth.",
}
HOSTILE = "<img src=x onerror=alert(1)> & 'notes'.pdf"


def draw(path, width):
    image = Image.new("RGB", (width, 250), "white")
    font = ImageFont.truetype(require_fonts()["LiberationSans"].path, 28)
    ImageDraw.Draw(image).text((30, 100), SENTENCES[width], "black", font)
    image.save(path)


def answer(image):
    width = decode(image).shape[1]
    text = SENTENCES[width] + ("<script>alert(1)</script>" if width == 1010 else "")
    return f"<doctag><text><loc_10><loc_190><loc_490><loc_280>{text}</text></doctag>", "stop"


def pagemill(*arguments):
    command = [Path(sys.executable).with_name("pagemill"), *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


@pytest.fixture(scope="module")
def loop(tmp_path_factory, module_vllm, tiny_student):
    folder = tmp_path_factory.mktemp("loop")
    (inputs := folder / "my scans").mkdir()
    draw(inputs / "right.png", 1000)
    draw(inputs / "same again.png", 1000)
    draw(inputs / "wrong.png", 1010)
    (inputs / HOSTILE).write_bytes(b"%PDF-1.7 and nothing more")
    module_vllm.answer = answer
    (recipe := folder / "recipe.toml").write_text(
        f"""
        extends = "local"
        inputs = ["my scans"]
        store = "store"
        synth.pages = 16
        experts.granite-docling = {{ model = "{module_vllm.model}", url = "{module_vllm.url}" }}
        student.model = "{tiny_student}"
        stage1.budget_tokens = 3000
        stage2.budget_tokens = 1500
        diagnosis.max_tokens = 64
        """
    )
    summary, log = pagemill("run", recipe)
    return SimpleNamespace(
        summary=summary, log=log, recipe=recipe, inputs=inputs, store=folder / "store"
    )


def read_release(path):
    manifest = json.loads(Path(path).read_text())
    shards = [Path(path).parent / shard["path"] for shard in manifest["shards"]]
    digests = [hashlib.sha256(shard.read_bytes()).hexdigest() for shard in shards]
    assert digests == [shard["sha256"] for shard in manifest["shards"]]
    return manifest, pl.read_parquet(shards)


def test_every_input_is_accounted_for_and_nothing_else_is_printed(loop):
    counts = {"accept": 1, "review": 1, "withhold": 0, "rejected": 2, "pending": 0}
    assert loop.summary["pages"] == {"listed": 4, **counts}
    assert loop.summary["expert_calls"] == 6
    assert [line for line in loop.log.splitlines() if line[0] not in "✓…"] == []


def test_releases_recount_and_hold_no_held_out_family(loop):
    samples = pl.read_parquet(loop.store / "work/samples/*/*/records.parquet")
    held_out = set(samples.filter(pl.col("split") != "train")["family"])
    assert len(loop.summary["releases"]) == 2 and held_out
    for path in loop.summary["releases"]:
        manifest, rows = read_release(path)
        tokenizer = AutoTokenizer.from_pretrained(manifest["tokenizer"])
        recount = [len(tokenizer.encode(f" {each}<end_of_utterance>")) for each in rows["target"]]
        assert recount == rows["supervised_tokens"].to_list()
        assert 0 <= manifest["budget_tokens"] - sum(recount) < samples["supervised_tokens"].max()
        assert not held_out & set(rows["family"])
        assert decode(rows["image"][0]["bytes"]).size
        assert set(rows["collection"]) <= {"inputs", "synthetic"}
    assert set(samples.filter(stream="real")["target"]) == {SENTENCES[1000]}


def test_stage_two_replays_the_first_release_with_hard_examples(loop):
    (first, _), (second, _) = map(read_release, loop.summary["releases"])
    assert second["lineage"]["parent"] == first["id"]
    roles = {group.split()[-1] for group, share in second["shares"].items() if share["real"]}
    assert roles == {"hard", "replay"}
    assert [score["samples"] for score in loop.summary["eval"]] == [3, 3]


def test_the_vision_encoder_learns_in_stage_one_only(loop, tiny_student):
    folders = [tiny_student, *loop.summary["checkpoints"]]
    start, first, second = (load_file(Path(each, "model.safetensors")) for each in folders)

    def moved(before, after):
        return {
            name.removeprefix("model.").split(".")[0]
            for name in before
            if (before[name] != after[name]).any()
        }

    assert moved(start, first) == {"vision_model", "connector", "text_model", "lm_head"}
    assert moved(first, second) == {"text_model", "lm_head"}


def test_the_report_shows_names_and_replies_as_text(loop):
    with open_page() as page:
        page.set_content(Path(loop.summary["report"]).read_text())
        assert page.locator("script, img").count() == 0
        assert HOSTILE in page.inner_text("#inputs")
        assert "<script>alert(1)</script>" in page.inner_text(".block.doubted")
        assert page.locator(".example svg polygon").count() > 20


def test_a_second_run_repeats_nothing_and_a_new_file_costs_only_itself(loop, module_vllm):
    def written():
        paths = (
            path for path in loop.store.rglob("*") if path.suffix in (".parquet", ".safetensors")
        )
        journal = loop.store / "journal"  # each run keeps its own
        return {path: path.stat().st_mtime_ns for path in paths if journal not in path.parents}

    before = written()
    again, _ = pagemill("run", loop.recipe)
    assert again == loop.summary | {"expert_calls": 0, "report": again["report"]}
    assert (written(), len(module_vllm.requests)) == (before, 2)
    status, _ = pagemill("status", "--store", loop.store)
    assert (status["releases"], status["finished_items"]["vote"]) == (again["releases"], 2)

    draw(loop.inputs / "new.png", 1020)
    (loop.inputs / "right.png").rename(loop.inputs / "moved.png")
    loop.recipe.write_text(loop.recipe.read_text() + "vote.max_distance = 0.04\n")
    grown, _ = pagemill("run", loop.recipe, "--until", "vote")
    assert (grown["expert_calls"], grown["pages"]["accept"], grown["releases"]) == (3, 2, [])


def test_a_big_input_is_sampled_down_and_the_rest_is_pending(tmp_path):
    pages = [Image.new("L", (200, 200), "white") for _ in range(30)]
    for number, page in enumerate(pages):
        ImageDraw.Draw(page).text((20, 80), f"Page {number}", "black", font_size=30)
    pages[0].save(tmp_path / "book.pdf", save_all=True, append_images=pages[1:])
    arguments = ["--input", tmp_path / "book.pdf", "--store", tmp_path / "s", "--until", "ingest"]
    summary, _ = pagemill("run", "local", *arguments)
    assert (summary["pages"]["listed"], summary["pages"]["pending"]) == (30, 30)
    assert "sampled down to 4 pages" in Path(summary["report"]).read_text()
    ledger = pl.read_ndjson(Path(summary["report"]).with_name("inputs.jsonl"))
    assert ledger.filter(reason="max_pages")["pages"].sum() == 26
