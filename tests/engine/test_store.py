from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from random import Random

import pyarrow.parquet as pq
import pytest

from pagemill.engine import schemas
from pagemill.engine.document import Block, Cell, File, Page, Reject
from pagemill.engine.errors import UserError
from pagemill.engine.identity import split_of
from pagemill.engine.shards import (
    Outcome,
    column,
    commit,
    finished,
    load,
    load_images,
    stage_folder,
)
from pagemill.engine.store import open_store, prepare_store

FOLDER = stage_folder("test", 1, {})


def files(*names):
    return {n: Outcome([File(n, f"content {n}", "PDF", 1)], {n: n.encode() * 10}) for n in names}


def test_one_of_many_racing_writers_wins_whole(store):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: store.create("a/b", bytes([n]) * 100_000), range(8)))
    first = store.read("a/b")
    store.create("a/b", b"later")
    assert store.read("a/b") == first == first[:1] * 100_000
    assert store.names("a/*") == ["a/b"]


def test_a_folder_appears_whole_or_not_at_all(store):
    with pytest.raises(ZeroDivisionError), store.create_folder("checkpoints/a") as folder:
        (folder / "weights").write_text("half")
        raise ZeroDivisionError
    assert store.names("checkpoints/*") == []


def test_a_store_refuses_other_splits_and_newer_formats(tmp_path):
    prepare_store(tmp_path, {"eval": 0.1})
    with pytest.raises(UserError, match="held-out"):
        prepare_store(tmp_path, {"eval": 0.2})
    (tmp_path / "pagemill.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="upgrade"):
        open_store(tmp_path)


def test_splits_follow_their_shares():
    splits = [split_of(str(n), salt="s", probe=0.2, eval=0.1) for n in range(5000)]
    assert splits.count("probe") == pytest.approx(1000, rel=0.1)
    assert splits.count("eval") == pytest.approx(500, rel=0.1)


def test_every_field_has_a_column():
    for kind, schema in schemas.SCHEMAS.items():
        assert schema.names == [field.name for field in fields(kind)]


def test_a_page_comes_back_as_it_went_in(store):
    table = Block("b0", "table", cells=(Cell(0, 0, "表 <a>", 2, 3),), outline=((0.1, 2.0), (3, 4)))
    page = Page("p", "f", "eval", "a.pdf", 2, "scan", 9, 8, "x", "q", "exact", (table,), True)
    commit(store, FOLDER, Page, {"item": Outcome([page])})
    assert load(store, Page, finished(store, FOLDER, {"item"})["item"].refs) == [page]


def test_records_and_images_come_in_the_order_asked_across_shards(store, monkeypatch):
    monkeypatch.setattr(schemas, "ROW_GROUP_BYTES", 20)
    commit(store, FOLDER, File, files(*"abcde"))
    commit(store, FOLDER, File, files(*"fg"))
    done = finished(store, FOLDER, set("abcdefg"))
    refs = [done[name].refs[0] for name in "gaeaf"]
    assert [file.id for file in load(store, File, refs)] == list("gaeaf")
    assert load_images(store, refs) == [name.encode() * 10 for name in "gaeaf"]
    assert column(store, File, refs, "content")[2] == "content e"
    assert pq.read_metadata(store.path(f"{refs[1].shard}/images.parquet")).num_row_groups == 3


def test_a_rejected_item_is_done_but_an_unfinished_shard_is_not(store):
    reject = Reject("a.pdf", None, "unreadable", "why")
    commit(store, FOLDER, File, {"bad": Outcome(rejects=[reject])})
    commit(store, FOLDER, File, files("a"))
    store.path(finished(store, FOLDER, {"a"})["a"].refs[0].shard + "/index.parquet").unlink()
    done = finished(store, FOLDER, {"a", "bad", "new"})
    assert {item: each.rejects for item, each in done.items()} == {"bad": (reject,)}
    assert finished(store, stage_folder("test", 1, {"dpi": 2}), {"bad"}) == {}


def test_work_that_is_done_again_with_other_ids_takes_nothing_from_the_first_try(store):
    commit(store, FOLDER, File, {"item": files("old")["old"]})
    store.delete(store.names(f"{FOLDER}/*/index.parquet"))
    commit(store, FOLDER, File, {"item": files("new")["new"]})
    refs = finished(store, FOLDER, {"item"})["item"].refs
    assert (load(store, File, refs)[0].id, load_images(store, refs)) == ("new", [b"new" * 10])


def test_the_users_own_folder_is_not_made_a_store(tmp_path):
    (tmp_path / "a.pdf").touch()
    with pytest.raises(UserError, match="not empty"):
        prepare_store(tmp_path, {})


def test_an_image_that_several_records_show_is_stored_once(store):
    image = Random(0).randbytes(1_500_000)
    outcomes = {name: replace(each, images={name: image}) for name, each in files(*"abc").items()}
    commit(store, FOLDER, File, outcomes)
    refs = [done.refs[0] for done in finished(store, FOLDER, set("abc")).values()]
    assert load_images(store, refs) == [image] * 3
    assert len(store.read(f"{refs[0].shard}/images.parquet")) < 1.1 * len(image)
