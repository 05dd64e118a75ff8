import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from pagemill.engine.document import Block, Page
from pagemill.engine.errors import Rejected
from pagemill.engine.formats.page_folder import read_rows
from pagemill.engine.recipe import Splits, Synth
from pagemill.engine.synth import pages
from pagemill.engine.synth.compile import open_compiler
from pagemill.engine.synth.sources import split_sources
from pagemill.tasks.commands.synth import synthesise_to_folder

PAGEMILL = Path(sys.executable).with_name("pagemill")


def synth(out, *options):
    command = [PAGEMILL, "synth", "--out", out, "--dpi", "96", "--json", *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_pages_are_the_same_whatever_the_workers(tmp_path):
    folders = []
    for workers in ("1", "2"):
        done = synth(out := tmp_path / workers, "--pages", "16", "--workers", workers)
        assert json.loads(done.stdout)["pages"] == 16, done.stderr
        folders.append({path.name: path.read_bytes() for path in out.glob("[!.]*")})
    assert folders[0] == folders[1]
    rows = list(read_rows(out / "metadata.jsonl"))
    assert len(rows) == 16
    assert all(row.faithful_blocks and row.file_name in folders[0] for row in rows)


def test_a_rejected_seed_is_recorded_and_replaced(tmp_path, monkeypatch):
    bad, real = pages.page_seeds(0, 2)[1], pages.page_program

    def program(seed, *rest):
        if seed == bad:
            raise Rejected("overflow", "on purpose")
        return real(seed, *rest)

    monkeypatch.setattr(pages, "page_program", program)
    settings = Synth(pages=2, dpi=96, templates=("slide",), elements=("chart",))
    synthesise_to_folder(settings, 0, tmp_path, workers=1)
    rows = [json.loads(line) for line in (tmp_path / "metadata.jsonl").read_text().splitlines()]
    assert [row["attributes"]["template"] for row in rows] == ["slide", "slide"]
    assert any("<table>" in block["table"] for row in rows for block in row["blocks"])
    assert f"program {bad}" in (tmp_path / "rejects.jsonl").read_text()


@pytest.mark.parametrize("option", ["--template", "--language", "--corpus", "--family"])
def test_a_mistake_gets_one_line_and_no_folder(tmp_path, option):
    done = synth(tmp_path / "out", option, "nowhere")
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "nowhere" in line
    assert not (tmp_path / "out").exists()


def test_labels_serve_only_their_own_split():
    def page(split):
        block = Block("b0", "text", f"Of {split} there is one sentence, and {split} has no more.")
        return Page(split, split, split, "file", 1, "digital", 1, 1, "", blocks=(block,))

    sources = split_sources(Synth(labels=True), Splits(), [page("train"), page("eval")])
    texts = {split: str(corpus.passages) for split, (_, corpus) in sources.items()}
    assert "train" in texts["train"] and "eval" not in texts["train"]
    assert "eval" in texts["eval"] and "train" not in texts["eval"]
    assert texts["probe"] == "{}"


@pytest.mark.parametrize(
    ("licences", "carried"),
    [(["MIT", "MIT"], "MIT"), (["MIT", None], "MIT AND NOASSERTION"), ([None], None)],
)
def test_a_page_carries_the_licences_of_the_labels_that_it_quotes(licences, carried):
    block = Block("b0", "text", "This is the only sentence that these pages have.")
    page = Page("p", "f", "train", "file", 1, "digital", 1, 1, "", blocks=(block,))
    labelled = [replace(page, licence=each) for each in licences]
    with open_compiler() as compiler:
        for language, expected in (("en", carried), ("zh-Hans", None)):
            settings = Synth(dpi=96, templates=["contract"], languages=[language])
            source = split_sources(settings, Splits(), labelled)["train"]
            assert pages.synthetic_page(compiler, 1, *source).page.licence == expected
