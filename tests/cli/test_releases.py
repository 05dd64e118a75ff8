"""A small release, written by the flow's task, then verified, exported and loaded."""

import hashlib
import json
import shutil
from collections import Counter
from io import BytesIO
from types import SimpleNamespace

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from PIL import Image

from pagemill.cli import main
from pagemill.engine.budget.settings import FirstBudget
from pagemill.engine.diagnosis.features import FEATURES
from pagemill.engine.document import Sample
from pagemill.engine.identity import sample_id
from pagemill.engine.recipe import Recipe, Student
from pagemill.engine.release import open_release, read_rows
from pagemill.engine.samples.pool import read_pool, write_pool
from pagemill.engine.shards import Outcome, commit, finished
from pagemill.engine.store import Store, prepare_store
from pagemill.models.encoding import Encoder
from pagemill.tasks import release

FOLDER = "work/samples/test"
PROMPT = "Convert this document image to Markdown."
AWKWARD = {3: "Write <image> or <video> here.", 4: "It ends with <end_of_utterance>."}
PAGES = 24


def make_page(encoder, number):
    size, png = (64 + number, 48), BytesIO()
    Image.new("L", size, 10 * number).save(png, "PNG")
    target = AWKWARD.get(number, f"Page {number}" + " word" * number)
    sample = Sample(
        sample_id(f"p{number}", png.getvalue(), PROMPT, target),
        f"p{number}",
        f"f{number}",
        "eval" if number == 0 else "train",
        "page",
        "real",
        PROMPT,
        target,
        *encoder.tokens(size, PROMPT, target),
        features=(0.0,) * len(FEATURES),
        collection="books" if number % 2 else "<b>|forms",
        licence="CC-BY-4.0" if number % 2 else None,
        capture="scan",
    )
    return Outcome([sample], {sample.id: png.getvalue()})


def ids_of(made, numbers):
    return sorted(make_page(made.encoder, number).records[0].id for number in numbers)


def fill_store(root, encoder, shard_size):
    store = prepare_store(root, {})
    for start in range(0, PAGES, shard_size):
        pages = {str(n): make_page(encoder, n) for n in range(start, start + shard_size)}
        commit(store, FOLDER, Sample, pages)
    return store


def run_here(workers, jobs, _):
    with workers.setup() as tool:
        return [workers.work(tool, job) for job in jobs]


def make_release(root, student):
    encoder = Encoder(student, Student(model=str(student)))
    store = fill_store(root, encoder, 4)
    pages = finished(store, FOLDER, set(map(str, range(PAGES))))
    stage = FirstBudget(max_repeats=2)
    recipe = Recipe.model_construct(student=Student(model=str(student)), stage1=stage)
    write_pool(store, pages)  # planning's own reads are not the writer's
    opened, really_open = Counter(), Store.open
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(release, "run_each", run_here)
        patch.setattr("pagemill.engine.budget.shuffle.SHARD_ROWS", 10)
        patch.setattr("pagemill.engine.budget.shuffle._SPILL_ROWS", 6)
        patch.setattr(Store, "open", lambda s, name: opened.update([name]) or really_open(s, name))
        id = release.release_stage_one.fn(store, recipe, pages)
    folder = store.path(f"releases/{id}")
    rows = list(read_rows(*open_release(folder)))
    return SimpleNamespace(store=store, folder=folder, rows=rows, opened=opened, encoder=encoder)


@pytest.fixture(scope="module")
def made(tmp_path_factory, tiny_student):
    return make_release(tmp_path_factory.mktemp("release") / "store", tiny_student)


@pytest.fixture
def pagemill(capsys):
    def run(*arguments):
        status = main([*map(str, arguments), "--json", "--workers", "1"])
        out, errors = capsys.readouterr()
        return status, json.loads(out) if out else errors.splitlines()[-1]

    return run


def test_writing_reads_each_source_shard_once_and_keeps_images_with_their_rows(made):
    assert {count for name, count in made.opened.items() if name.startswith(FOLDER)} == {1}
    assert Counter(row["page"] for row in made.rows) == {f"p{n}": 2 for n in range(1, PAGES)}
    for row in made.rows:
        assert Image.open(BytesIO(row["image"]["bytes"])).width == 64 + int(row["page"][1:])
    assert len(list(made.folder.glob("shard-*"))) == 5 and not made.store.names(".draft*")


def test_a_pool_holds_this_runs_pages_however_they_were_sharded(made, tmp_path):
    pools = []
    for store in (made.store, fill_store(tmp_path / "other", made.encoder, 12)):
        pool = write_pool(store, finished(store, FOLDER, {"1", "2", "9", "23"}))
        pools.append((pool, read_pool(store, pool)["id"].to_list()))
    assert pools[0] == pools[1] and pools[0][1] == ids_of(made, (1, 2, 9, 23))


def test_a_pool_of_many_parts_is_in_the_order_of_its_ids(made, tmp_path, monkeypatch):
    monkeypatch.setattr("pagemill.engine.samples.pool._PART_ROWS", 1)  # so some parts are empty
    monkeypatch.setattr("pagemill.engine.samples.pool._SHARDS_AT_ONCE", 2)
    store = fill_store(tmp_path / "other", made.encoder, 4)
    pool = write_pool(store, finished(store, FOLDER, {str(n) for n in range(1, PAGES)}))
    assert read_pool(store, pool)["id"].to_list() == ids_of(made, range(1, PAGES))
    assert store.names(f"pools/{pool}/*") == [f"pools/{pool}/{n:05}.parquet" for n in range(23)]


def test_the_card_gives_shares_licences_and_the_shortfall(made):
    card = (made.folder / "README.md").read_text()
    assert "| real | 40.00% | 100.00% |" in card and "cap on repeats" in card
    assert "| books | CC-BY-4.0 | 24 |" in card
    assert r"| \<b\>\|forms | not stated | 22 |" in card


def test_datasets_loads_a_release_as_it_is(made, tmp_path):
    from datasets import load_dataset

    loaded = load_dataset(str(made.folder), cache_dir=str(tmp_path))
    assert list(loaded) == ["train"]
    assert list(loaded["train"]["id"]) == [row["id"] for row in made.rows]
    assert loaded["train"][0]["image"].size == (64 + int(made.rows[0]["page"][1:]), 48)
    assert loaded["train"][0]["image"].mode == "RGB"  # though it is stored grey


def test_a_sound_release_verifies_from_its_store_and_as_a_copy(made, pagemill, tmp_path):
    copy = shutil.copytree(made.folder, tmp_path / "copy [1]")
    for path in (made.store.root, copy / "manifest.json"):
        status, summary = pagemill("verify", path)
        assert (status, summary["faults"], summary["rows"]) == (0, [], 46)
    assert "no release at" in pagemill("verify", tmp_path)[1]


def test_verify_names_each_fault(made, pagemill, tmp_path):
    root = shutil.copytree(made.store.root, tmp_path / "store")
    folder = root / "releases" / made.folder.name
    manifest = json.loads((folder / "manifest.json").read_text())
    shards = sorted(folder.glob("shard-*"))
    table = pq.read_table(shards[0])
    rows = table.to_pylist()
    rows[0]["target"] += " and more"
    rows[4]["page"] = "p0"
    rows[5]["licence"] = "CC0-1.0"
    rows[1]["split"], rows[2]["family"], rows[3]["image"]["bytes"] = "probe", "f0", b"not a PNG"
    pq.write_table(pa.Table.from_pylist(rows, table.schema), shards[0])
    manifest["shards"][0]["sha256"] = hashlib.sha256(shards[0].read_bytes()).hexdigest()
    manifest["shards"][1]["rows"] += 1
    manifest["task_shares"]["page"]["real"] = 0.5
    manifest["budget_tokens"] = 10
    (folder / "manifest.json").write_text(json.dumps(manifest))

    def faults():
        status, summary = pagemill("verify", folder)
        assert status == 1
        return {(fault["where"].split(" (")[0], fault["code"]) for fault in summary["faults"]}

    before = faults()
    assert before == {
        ("shard-00000.parquet row 0", "recount"),
        ("shard-00000.parquet row 0", "digest"),
        ("shard-00000.parquet row 4", "digest"),
        ("shard-00000.parquet row 1", "split"),
        ("shard-00000.parquet row 3", "image"),
        ("family f0", "split"),
        ("shard-00001.parquet", "total"),
        *(("manifest", code) for code in ("total", "share", "licence", "budget")),
    }
    shards[2].write_bytes(shards[2].read_bytes()[:-100])
    shards[3].rename(folder / "shard-00009.parquet")
    assert faults() - before == {
        ("shard-00002.parquet", "digest"),
        ("shard-00002.parquet", "unreadable"),
        ("shard-00003.parquet", "missing"),
        ("shard-00009.parquet", "listing"),
    }


def test_a_shard_that_datasets_would_not_load_is_a_fault(made, pagemill, tmp_path):
    copy = shutil.copytree(made.folder, tmp_path / "copy")
    (copy / "shard-00001.parquet").rename(copy / "moved.parquet")
    manifest = copy / "manifest.json"
    manifest.write_text(manifest.read_text().replace("shard-00001", "moved"))
    (fault,) = pagemill("verify", copy)[1]["faults"]
    assert (fault["where"], fault["code"]) == ("moved.parquet", "listing")


def test_another_tokenizer_is_refused(made, pagemill, tiny_student, tmp_path):
    other = shutil.copytree(tiny_student, tmp_path / "other")
    with (other / "chat_template.jinja").open("a") as template:
        template.write("{# changed #}")
    status, line = pagemill("verify", made.folder, "--model", other)
    assert status == 1 and "another tokenizer" in line


def test_trl_trains_a_step_with_loss_on_whole_targets_only(made, pagemill, tmp_path, monkeypatch):
    from datasets import load_dataset
    from trl import SFTTrainer
    from trl.scripts.sft import make_parser

    _, summary = pagemill("export", made.folder, "--format", "trl", "--out", tmp_path)
    assert (summary["rows"], summary["rejected"]) == (42, 4)
    monkeypatch.chdir(tmp_path)
    small = "--max_steps 1 --per_device_train_batch_size 2 --use_cpu true --bf16 false"
    script, settings, model, _ = make_parser().parse_args_and_config(
        ["--config", "config.yaml", *small.split(), "--save_strategy", "no"]
    )
    rows = load_dataset(script.dataset_name, cache_dir="cache")["train"]
    assert rows[0]["image"].mode == "RGB"
    trainer = SFTTrainer(model.model_name_or_path, settings, train_dataset=rows)
    assert settings.max_length is None
    target = next(row["target"] for row in made.rows if row["id"] == rows[0]["id"])
    labels = trainer.data_collator([rows[0]])["labels"][0]
    supervised = made.encoder.processor.decode(labels[labels >= 0])
    assert supervised.strip() == f"{target}<end_of_utterance>"
    assert trainer.train().training_loss > 0


@pytest.mark.parametrize(
    ("format", "limit"), [("swift", "max_length"), ("llamafactory", "cutoff_len")]
)
def test_messages_hold_one_image_tag_and_the_rest_are_listed(
    made, pagemill, tmp_path, format, limit
):
    command = "export", made.folder, "--format", format, "--out", tmp_path, "--template", "mine"
    assert pagemill(*command)[0] == 0
    kept = [row for row in made.rows if row["target"] not in AWKWARD.values()]
    exported = pl.read_parquet(tmp_path / "data").rows(named=True)
    assert [[turn["content"] for turn in row["messages"]] for row in exported] == [
        [f"<image>{PROMPT}", row["target"]] for row in kept
    ]
    assert [row["images"][0]["bytes"] for row in exported] == [r["image"]["bytes"] for r in kept]
    assert sorted(set(pl.read_ndjson(tmp_path / "rejects.jsonl")["id"])) == ids_of(made, AWKWARD)
    config = yaml.safe_load((tmp_path / "config.yaml").read_text())
    assert config[limit] > max(row["total_tokens"] for row in kept)
    assert "not an empty folder" in pagemill(*command)[1]


def test_a_failed_export_leaves_nothing(made, pagemill, tmp_path):
    copy, out = shutil.copytree(made.folder, tmp_path / "copy"), tmp_path / "out"
    assert "--template" in pagemill("export", copy, "--format", "llamafactory", "--out", out)[1]
    (copy / "shard-00003.parquet").write_bytes(b"")
    assert "damaged" in pagemill("export", copy, "--format", "trl", "--out", out)[1]
    assert list(tmp_path.iterdir()) == [copy]
