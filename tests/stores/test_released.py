"""A store of each released format opens whole.

`format-1.tar.xz` is the store and the inputs of one whole run of commit efba7cd, with three fake
experts and a tiny random student, followed by `pagemill review export`.
"""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from pagemill.cli import main
from pagemill.engine.document import File, Likeness, Page, Reading, Sample, Sheet, Verdict
from pagemill.engine.shards import read_records
from pagemill.engine.store import open_store

RELEASES = ("92e4b170bd3efd87c3db6f1e", "b06f915b9202fb496be047df")
CHECKPOINT = "37af354a44e249e30d1a0db2"
PAGES = {"listed": 3, "accept": 2, "review": 1, "withhold": 0, "rejected": 0, "pending": 0}


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        for member in archive:
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            if member.isfile():
                (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return tmp_path / "store"


def summary(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("stage", "kind", "count"),
    [
        ("survey", File, 3),
        ("draw", Sheet, 3),
        ("compare", Likeness, 3),
        ("annotate-granite-docling", Reading, 9),
        ("vote", Verdict, 3),
        ("synth", Page, 8),
        ("samples", Sample, 66),
    ],
)
def test_every_record_is_read(old, stage, kind, count):
    store = open_store(old)
    names = store.names(f"work/{stage}/*/*/records.parquet")
    assert sum(len(read_records(store, kind, name)) for name in names) == count


def test_its_run_its_releases_and_its_review_queue_are_read(old, capsys):
    status = summary(capsys, "status", "--store", old)
    assert status["pages"] == PAGES
    assert tuple(Path(each).parent.name for each in status["releases"]) == RELEASES
    for release in status["releases"]:
        summary(capsys, "verify", release, "--model", old / "checkpoints" / CHECKPOINT)
    summary(capsys, "review", "export", "--store", old, "--out", old.with_name("review"))
    assert len(json.loads((old.with_name("review") / "tasks.json").read_text())) == 3


def test_a_run_in_it_pays_for_no_reading_again(old, vllm, other_vllm, module_vllm):
    lines = ['inputs = ["scans"]', 'store = "store"', 'student.model = "unused"']
    lines.append('splits = { probe = 0.1, eval = 0.1, salt = "local-104" }')
    for name, server in zip("abc", (vllm, other_vllm, module_vllm), strict=True):
        server.model = name
        expert = f'adapter = "granite-docling", model = "{name}", url = "{server.url}"'
        lines.append(f"experts.{name} = {{ {expert} }}")
    (recipe := old.with_name("recipe.toml")).write_text("\n".join(lines))
    command = [Path(sys.executable).with_name("pagemill"), "run", recipe, "--until", "vote"]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (json.loads(done.stdout)["expert_calls"], json.loads(done.stdout)["pages"]) == (0, PAGES)
