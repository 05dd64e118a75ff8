"""`status`, `forget` and `collect`, on stores that the real flow makes in this process."""

import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import ANY

import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageDraw, ImageFont

from pagemill.cli import main
from pagemill.engine.document import Block, Page, Reading
from pagemill.engine.errors import Outage, UserError
from pagemill.engine.identity import digest
from pagemill.engine.images import decode
from pagemill.engine.ingest import label_texts
from pagemill.engine.recipe import Recipe
from pagemill.engine.review.exporting import export_tasks
from pagemill.engine.review.importing import import_decisions
from pagemill.engine.samples.tasks import Tokens
from pagemill.engine.shards import Outcome, commit, finished, load, stage_folder
from pagemill.engine.store import FolderStore, Store, open_store
from pagemill.engine.synth.fonts import require_fonts
from pagemill.engine.upkeep.forgotten import note_descent
from pagemill.engine.upkeep.journal import visiting
from pagemill.flows.build import build
from pagemill.tasks import cluster, draw, release, samples, survey, task
from pagemill.tasks.jobs import IN_PLACE
from pagemill.tasks.report import report

SECRET = "Quillon Vasquez owes the harbour board eleven thousand pounds since the winter."
TEXTS = {  # by the width of the page that shows it
    1100: SECRET,
    1110: "Pilots will be told a month ahead of any change to the ferry times.",
    1120: "Fishing boats keep their berths but must leave by the southern mouth.",
}
ENCODER = SimpleNamespace(
    supervised=str.split,
    tokens=lambda size, prompt, target: Tokens(len(target.split()), 99),
    fingerprint="words",
)


@cache
def picture(width, **options):
    image, data = Image.new("RGB", (width, 120), "white"), io.BytesIO()
    font = ImageFont.truetype(require_fonts()["LiberationSans"].path, 28)
    ImageDraw.Draw(image).text((20, 40), TEXTS[width], "black", font)
    image.save(data, "PNG", **options)
    return data.getvalue()


def answer(image):
    text = TEXTS[decode(image).shape[1]]
    return f"<doctag><text><loc_5><loc_140><loc_495><loc_330>{text}</text></doctag>", "stop"


def zipped(**members):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return data.getvalue()


@pytest.fixture
def mill(tmp_path, monkeypatch, vllm, capsys, quick_retries):
    monkeypatch.setattr(task.StageTask, "__call__", lambda self, *a, **k: self.fn(*a, **k))
    monkeypatch.setitem(vars(cluster.RAY), "count", IN_PLACE.count)
    monkeypatch.setitem(vars(cluster.RAY), "run_jobs", IN_PLACE.run_jobs)
    monkeypatch.setattr(cluster, "run_jobs", IN_PLACE.run_jobs)
    monkeypatch.setitem(draw._UPRIGHT, "turn", draw._UPRIGHT["measure"])
    for module in (samples, release):
        monkeypatch.setattr(module, "open_encoder", lambda *_: nullcontext(ENCODER))
    (inputs := tmp_path / "in").mkdir()
    (student := tmp_path / "student").mkdir()
    (student / "config.json").write_text("{}")
    for name, width in (("secret", 1100), ("pilots", 1110)):
        (inputs / f"{name}.png").write_bytes(picture(width))
    vllm.answer = answer
    expert = {"adapter": "granite-docling", "url": vllm.url}
    expert["outage_seconds"] = 0.1
    vllm.model = ANY

    def run(until="release", **changes):
        settings = {
            "inputs": [inputs],
            "store": tmp_path / "store",
            "splits": {"probe": 0.0, "eval": 0.0},
            "experts": {n: expert | {"model": n} for n in "abc"},
            "synth": {"pages": 0},
            "degrade": {"weights": {"screenshot": 1.0}},
            "student": {"model": str(student)},
            "stage1": {"budget_tokens": 500},
        }
        done = build.fn(Recipe.model_validate(settings | changes), until)
        report(open_store(tmp_path / "store"), done)
        return done

    def command(*arguments, status=0):
        capsys.readouterr()
        assert main([*map(str, arguments), "--store", str(tmp_path / "store"), "--json"]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return SimpleNamespace(
        run=run,
        command=command,
        inputs=inputs,
        root=tmp_path / "store",
        store=lambda: open_store(tmp_path / "store"),
        secret=inputs / "secret.png",
        expert=expert,
    )


def leaves(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    else:
        yield value


def holders(root):
    """The objects that hold the secret's words, or its picture as drawn or as given."""
    found = set()
    for path in filter(Path.is_file, root.rglob("*")):
        data = path.read_bytes()
        for value in leaves(pq.read_table(path).to_pylist()) if data[:4] == b"PAR1" else [data]:
            text = value if isinstance(value, bytes) else str(value).encode()
            shown = text[:4] == b"\x89PNG" and decode(text).shape[:2] == (120, 1100)
            if shown or b"Quillon" in text or picture(1100) in text * (text[:2] == b"PK"):
                found.add(path.relative_to(root).as_posix())
    return {name for name in found if not name.startswith("releases/")}


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def images(root):
    tables = map(pq.read_table, root.glob("work/*/*/*/images.parquet"))
    return sum(map(len, tables))


def targets(root, run):
    shards = (root / "releases" / run.releases[0]).glob("*.parquet")
    return {text for shard in shards for text in pq.read_table(shard)["target"].to_pylist()}


def age(root, days):
    for path in root.rglob("*"):
        if path.name == "visit.json":
            visit = json.loads(path.read_text())
            path.write_text(json.dumps(visit | {"heard": visit["heard"] - days * 86400}))
        os.utime(path, (path.stat().st_mtime - days * 86400,) * 2)


def test_forget_leaves_nothing_of_a_document_and_all_of_the_others(mill, tmp_path):
    first = mill.run()
    export_tasks(mill.store(), tmp_path / "tasks", limit=2, audit=2)
    import_decisions(mill.store(), [tmp_path / "tasks/tasks.json"])
    places = {"/".join(name.split("/")[:2]) for name in holders(mill.root)}
    assert {"work/draw", "work/vote", "work/degrade", "work/samples", "review/imports"} < places
    before, pictures = contents(mill.root), images(mill.root)

    plan = mill.command("forget", mill.secret, "--dry-run")
    assert contents(mill.root) == before
    assert mill.command("forget", mill.secret) == plan | {"dry_run": False}
    assert plan["releases"] == [str(mill.root / "releases" / first.releases[0] / "manifest.json")]
    assert (holders(mill.root), images(mill.root)) == (set(), pictures / 2)
    assert all(
        path.read_bytes() == data for path, data in before.items() if "releases" in path.parts
    )
    assert mill.command("status")["reasons"]["rejected"] == {"forgotten": 1}
    assert export_tasks(mill.store(), tmp_path / "again", limit=2, audit=2).audit == 1

    mill.secret.rename(mill.inputs / "renamed.png")
    (mill.inputs / "saved anew.png").write_bytes(picture(1100, compress_level=1))
    second = mill.run()
    assert (second.expert_calls, second.pages["rejected"], holders(mill.root)) == (0, 2, set())
    assert (targets(mill.root, second), images(mill.root)) == ({TEXTS[1110]}, pictures / 2)
    assert mill.command("forget", mill.secret)["releases"] == plan["releases"]


def test_an_interrupted_forget_stops_runs_until_it_is_finished(mill, monkeypatch, tmp_path):
    mill.run()
    mill.secret.unlink()
    shutil.copytree(mill.root, tmp_path / "whole")
    replace = FolderStore.replace
    for allowed in (3, 9, 15):
        shutil.rmtree(mill.root)
        shutil.copytree(tmp_path / "whole", mill.root)
        budget = iter(range(allowed))

        def failing(store, name, data, budget=budget):
            if next(budget, None) is None:
                raise OSError("no space left")
            replace(store, name, data)

        with monkeypatch.context() as patch:
            patch.setattr(FolderStore, "replace", failing)
            assert "no space" in mill.command("forget", mill.secret, "--workers", 1, status=1)
        with pytest.raises(UserError, match="forget was interrupted"):
            mill.run()
        assert len(mill.command("forget", mill.secret)["releases"]) == 1
        assert holders(mill.root) == set()
    assert mill.run().expert_calls == 0


@pytest.mark.parametrize("nested", [False, True])
def test_a_member_of_an_archive_goes_with_its_label_and_stays_gone(mill, nested):
    mill.secret.unlink()
    inner = zipped(a_png=picture(1100), a_md=SECRET, b_png=picture(1120))
    (mill.inputs / "box.zip").write_bytes(zipped(inner_zip=inner) if nested else inner)
    mill.run("ingest")
    assert any(name.startswith("unpacked/") for name in holders(mill.root))
    mill.command("forget", mill.inputs / f"box.zip/{'inner.zip/' * nested}a.png")
    assert holders(mill.root) == set()
    shutil.rmtree(mill.root / "unpacked", ignore_errors=True)
    assert (mill.run("ingest").pages["pending"], holders(mill.root)) == (2, set())


def test_forget_follows_new_stages_quotations_and_checkpoints(mill):
    run, store = mill.run(), mill.store()
    page = mill.command("status", "secret.png")["rows"][0]["id"]
    first, second, other = (digest(n) for n in range(3))
    for stage, id, subject in (("later", second, first), ("new", first, page), ("new", other, "")):
        reading = Reading(id, subject, "", "", SECRET if subject else "kept", "stop")
        commit(store, stage_folder(stage, 1, None), Reading, {digest(id): Outcome([reading])})
    texts = {"passage": f"As noted, {SECRET[:64]}", "word": "Quillon", "plain": TEXTS[1120]}
    made = {
        digest(name): Outcome(
            [
                Page(
                    digest(text),
                    "",
                    "train",
                    "",
                    1,
                    "digital",
                    9,
                    9,
                    "",
                    blocks=(Block("", "text", text),),
                )
            ]
        )
        for name, text in texts.items()
    }
    commit(store, synth := stage_folder("synth", 1, None), Page, made)
    note_descent(store, [page], [digest("word")])
    record = {"device": "", "trained_parameters": 0, "frozen_parameters": 0, "steps": []}
    for id, trained, start in (("a", run.releases[0], "x"), ("b", "y", "a"), ("c", "y", "x")):
        facts = record | {"id": id, "release": trained, "start": start}
        store.create(f"checkpoints/{id}/training.json", json.dumps(facts).encode())

    assert [Path(each).name for each in mill.command("forget", mill.secret)["checkpoints"]] == [
        *"ab"
    ]
    assert holders(mill.root) == set()
    (left,) = finished(store, synth, made).values()
    assert load(store, Page, left.refs)[0].blocks[0].text == TEXTS[1120]
    assert len(store.names("work/new/*/*/index.parquet")) == 1


def test_upkeep_works_on_s3(mill, bucket, tmp_path):
    mill.run()
    remote = Store(bucket / "store")
    for path, data in contents(mill.root).items():
        remote.create(path.relative_to(mill.root).as_posix(), data)
    for command in (["forget", str(mill.secret)], ["collect", "--keep-days", "0"], ["status"]):
        assert main([*command, "--store", remote.url()]) == 0
    for name, _, _ in remote.listing(""):
        Store(tmp_path / "back").create(name, remote.read(name))
    assert (holders(tmp_path / "back"), images(tmp_path / "back")) == (set(), images(mill.root) / 2)


def test_forget_takes_an_object_and_a_store_with_archives_on_s3(mill, bucket):
    inputs, remote = Store(bucket / "in"), Store(bucket / "store")
    inputs.create("a.png", picture(1100))
    inputs.create("box.zip", zipped(copy_png=picture(1100), b_png=picture(1120)))
    settings = {
        "inputs": [inputs.url()],
        "store": remote.url(),
        "experts": {n: mill.expert | {"model": n} for n in "abc"},
    }
    build.fn(Recipe.model_validate(settings | {"student": {"model": "none"}}), "ingest")
    assert main(["forget", inputs.url("a.png"), "--store", remote.url()]) == 0
    assert [Path(name).name for name in remote.names("unpacked/*/members/*")] == ["b.png"]
    inputs.create("lines", text := b"one\n" + b"long" * 999 + b"\nlast")
    with inputs.open("lines") as file:
        assert list(file) == text.splitlines(keepends=True)


@pytest.mark.parametrize("form", ["markdown", "page folder", "omnidocbench"])
def test_a_label_is_read_once_for_each_change_and_goes_with_its_page(mill, monkeypatch, form):
    def write(other):
        labels = {"secret.png": SECRET, "pilots.png": other}
        rows = [{"file_name": name, "markdown": text} for name, text in labels.items()]
        pages = [
            {
                "page_info": {"image_path": name},
                "layout_dets": [
                    {
                        "category_type": "text_block",
                        "order": 1,
                        "text": text,
                        "poly": [0, 0, 9, 0, 9, 9, 0, 9],
                    }
                ],
            }
            for name, text in labels.items()
        ]
        files = {
            "markdown": {f"{name}.md": text for name, text in labels.items()},
            "page folder": {"metadata.jsonl": "\n".join(map(json.dumps, rows))},
            "omnidocbench": {"truth.json": json.dumps(pages)},
        }
        for name, text in files[form].items():
            (mill.inputs / name).write_text(text)

    def labelled():
        assert mill.run("ingest").given
        shards = mill.root.glob("work/pages/*/*/records.parquet")
        return {b[0]["text"] for each in shards for b in pq.read_table(each)["blocks"].to_pylist()}

    write("First words.")
    first, opened, open_file = labelled(), [], Path.open
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda p, *a, **k: opened.append(p) or open_file(p, *a, **k))
        assert labelled() == first == {SECRET, "First words."}
    assert mill.root / label_texts.LABELS in opened
    assert [path for path in opened if path.parent == mill.inputs] == []
    write("Other words.")
    assert "Other words." in labelled()

    mill.command("forget", mill.secret)
    assert holders(mill.root) == set()
    for _ in range(2):  # with the document among the inputs, and then with its label alone
        assert (SECRET in labelled(), holders(mill.root)) == (False, set())
        mill.secret.unlink(missing_ok=True)


def test_forget_still_finds_all_after_collect_has_taken_the_views_and_the_name(mill):
    (mill.inputs / "pilots.png").unlink()
    first = mill.run()
    mill.secret.unlink()
    (mill.inputs / "pilots.png").write_bytes(picture(1110))
    mill.run()
    age(mill.root, 20)
    assert {"degrade shards", "pages shards", "journals"} <= set(mill.command("collect")["kinds"])
    (listed,) = mill.command("forget", mill.secret)["releases"]
    assert (first.releases[0] in listed, holders(mill.root)) == (True, set())


def test_forgotten_html_stays_gone_under_another_name_and_at_another_size(mill, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "a.html").write_text(f"<!doctype html><p>{SECRET}</p>")
    synth = {"pages": 0, "html": [site]}
    assert mill.run("synth", synth=synth).made["pages from HTML"].kept == 1
    mill.secret.rename(tmp_path / "secret.png")
    mill.command("forget", (site / "a.html").rename(site / "b.html"), mill.secret)
    assert holders(mill.root) == set()
    again = mill.run("synth", synth=synth | {"dpi": 100})
    assert (again.made["pages from HTML"].refused, holders(mill.root)) == ({"forgotten": 1}, set())


def test_an_archive_that_changes_as_it_is_unpacked_is_not_kept(mill, monkeypatch):
    (box := mill.inputs / "box.zip").write_bytes(zipped(a_png=picture(1120)))
    unpack = survey.unpack
    monkeypatch.setattr(
        survey, "unpack", lambda *a: box.write_bytes(zipped(b_png=picture(1100))) and unpack(*a)
    )
    with pytest.raises(Outage, match="changed while"):
        mill.run("ingest")
    assert not mill.store().names("unpacked/*")


def test_upkeep_refuses_bad_names_and_a_living_run_but_not_a_dead_one(mill):
    mill.run("ingest")
    before = contents(mill.root)
    assert "is a folder" in mill.command("forget", mill.inputs, status=1)
    assert "neither a file nor" in mill.command("forget", mill.secret, "typo.pdf", status=1)
    assert contents(mill.root) == before
    with visiting(mill.store(), "run"):
        assert "at work on this store" in mill.command("forget", mill.secret, status=1)
        assert "at work on this store" in mill.command("collect", status=1)
        assert mill.command("status")["unfinished"]["state"] == "running"
    killed = f"""
import os
from pagemill.engine.store import open_store
from pagemill.engine.upkeep.journal import visiting
with visiting(open_store({str(mill.root)!r}), "run"):
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", killed], check=True)
    assert mill.command("status")["unfinished"]["state"] == "killed"
    assert mill.command("collect")["deleted"] == []


def test_status_places_every_page_of_a_run_that_did_not_finish(mill, vllm):
    (mill.inputs / "boats.png").write_bytes(picture(1120))
    (mill.inputs / "bro\x1bken.pdf").write_bytes(b"%PDF-1.7 and nothing more")
    vllm.answer = lambda image: 503 if decode(image).shape[1] == 1100 else answer(image)
    with pytest.raises(Outage):
        mill.run()
    status = mill.command("status")
    assert (status["run"], status["unfinished"]["stage"]) == (None, "annotate: a, b, c")
    assert status["reasons"]["pending"] == {"not voted": 2, "not read": 1}
    assert sum(status["reasons"]["rejected"].values()) == 1
    assert [r["source"] for r in mill.command("status", "--reason", "not read")["rows"]] == [
        str(mill.secret)
    ]

    vllm.answer = answer
    run, status = mill.run("vote"), mill.command("status", "--list")
    assert (status["run"], status["pages"], status["unfinished"]) == (run.id, run.pages, None)
    assert sum(row["pages"] for row in status["rows"]) == 4
    (row,) = mill.command("status", mill.secret, "--page", 1)["rows"]
    assert (row["outcome"], len(row["readings"])) == ("accept", 3)
    assert mill.command("status", row["id"])["rows"] == [row]
    assert "no page 2 of" in mill.command("status", mill.secret, "--page", 2, status=1)


def test_collect_takes_only_what_no_run_release_or_review_needs(mill, tmp_path):
    other = {n: mill.expert | {"model": n.upper()} for n in "abc"}
    mill.run("degrade", experts=other, seed=1)
    last, store = mill.run(), mill.store()
    abandoned = [f"{stage_folder('vote', 0, 0)}/{digest(0)}/records.parquet", "pools/.draft-1/a"]
    for name in abandoned:
        store.create(name, b"half")
    assert mill.command("collect")["deleted"] == []
    age(mill.root, 2)
    assert list(mill.command("collect", "--dry-run")["kinds"]) == ["drafts"]
    age(mill.root, 20)
    before = contents(mill.root)
    plan = mill.command("collect", "--dry-run")
    assert contents(mill.root) == before
    assert mill.command("collect") == plan | {"dry_run": False}
    assert set(plan["kinds"]) == {"drafts", "cases", "vote shards", "degrade shards"}
    assert plan["readings_kept"]["count"] == 3
    after = contents(mill.root)
    assert sum(len(data) for path, data in before.items() if path not in after) == plan["bytes"]

    assert (
        mill.command("collect", "--readings")["kinds"]["annotate-granite-docling shards"]["count"]
        == 3
    )
    shards, again = store.names("work/*/*/*/*"), mill.run()
    assert (again.releases, again.expert_calls) == (last.releases, 0)
    assert store.names("work/*/*/*/*") == shards
    assert export_tasks(store, tmp_path / "tasks", limit=2, audit=2).audit == 2


def test_collect_spares_every_shard_of_a_store_without_a_journal(mill):
    mill.run("vote")
    mill.run("vote", vote={"max_distance": 0.01})
    shutil.rmtree(mill.root / "journal")
    age(mill.root, 100)
    assert list(mill.command("collect", "--readings")["kinds"]) in ([], ["cases"])
