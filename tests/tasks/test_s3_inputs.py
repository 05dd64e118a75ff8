import errno
import io
import json
import os
import time
import zipfile

import pytest

from pagemill.cli import main
from pagemill.engine.errors import Outage, UserError
from pagemill.engine.ingest import listing, surveyed
from pagemill.engine.ingest.admitted import markdown_of
from pagemill.engine.ingest.listing import list_files
from pagemill.engine.ingest.pages import Leaf, draw_leaves
from pagemill.engine.recipe import Ingest
from pagemill.engine.store import Store
from pagemill.tasks.jobs import IN_PLACE
from pagemill.tasks.pool import local_pool
from pagemill.tasks.survey import survey_source


@pytest.fixture
def png(page):
    def encode(seed):
        page(seed, 3).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    return encode


def put(place, files):
    for name, data in files.items():
        Store(place).replace(name, data)


def survey(store, *inputs):
    return survey_source(IN_PLACE, store, Ingest(), "inputs", list_files(inputs), True)


@pytest.mark.parametrize(
    "given", ["", "a.pdf", "x", "*.pdf", "**/*.pdf", "[bx]*", "**", "y[1].pdf"]
)
def test_a_bucket_is_listed_as_a_folder_is(bucket, tmp_path, given):
    names = "a.pdf b.png x/y/c.pdf x/.d.pdf x-z/e.pdf __MACOSX/f.pdf y[1].pdf"
    files = dict.fromkeys(f"{names} s/a.pdf s/pagemill.json s/work/g.pdf t.pdf".split(), b"")
    found = []
    for top in (bucket, tmp_path):
        put(top, files)
        found.append([each.source.removeprefix(str(top)) for each in list_files([top / given])])
    assert found[0] == found[1] != []


@pytest.mark.parametrize(("name", "message"), [("no", "no object"), ("*.pdf", "nothing matches")])
def test_an_input_with_no_objects_is_the_users_to_mend(bucket, name, message):
    with pytest.raises(UserError, match=message):
        listing.check_inputs([bucket / name])


def test_objects_and_members_keep_their_labels_and_are_read_once(bucket, moto, png):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("in/c.png", png(3))
        archive.writestr("in/c.md", "member")
    files = {"a.png": png(1), "a.md": b"one\r\ntwo", "set/b.png": png(2), "bad.pdf": b"%PDF-"}
    files["set/metadata.jsonl"] = b'{"file_name": "b.png", "markdown": "row"}'
    put(top := bucket / "in", files | {"c.json": b"{}", "z.zip": packed.getvalue()})
    store = Store(bucket / "store")
    found = survey(store, top)
    leaves = [Leaf(each, 1) for each in found.documents]
    assert {leaf.document.listed.source: markdown_of(leaf) for leaf in leaves} == {
        top / "a.png": "one\ntwo",
        top / "set/b.png": "row",
        top / "z.zip/in/c.png": "member",
    }
    assert [each.source for each in found.rejects] == [top / "bad.pdf", top / "c.json"]
    assert all(each.records for each in draw_leaves(leaves, 150, [], None))
    assert survey(store, top / "*.png").documents[0].label.path == top / "a.md"

    moto.requests.clear()
    assert survey(store, top) == found
    assert not [path for _, path in moto.requests if path.endswith((".png", ".zip", ".json"))]
    put(top, {"a.png": png(4)})
    with pytest.raises(Outage, match="changed while"):
        list(draw_leaves(leaves[:1], 150, [], None))
    assert survey(store, top).documents[0].file.content != found.documents[0].file.content


@pytest.mark.parametrize("fault", [(503, "SlowDown"), (403, "AccessDenied")])
def test_an_outage_rejects_no_file_and_no_label(bucket, moto, store, png, fault):
    put(bucket, {"a.png": png(1), "a.md": b"label"})

    def down(request):
        return request["PATH_INFO"].endswith((".png", ".md")) and fault

    moto.fault = down
    with pytest.raises(Outage):
        survey(store, bucket)
    moto.fault = lambda request: None
    (document,) = survey(store, bucket).documents
    moto.fault = down
    for read in (markdown_of, lambda leaf: list(draw_leaves([leaf], 150, [], None))):
        with pytest.raises(Outage):
            read(Leaf(document, 1))


def test_a_mount_that_fails_once_does_not_reject_a_file_for_good(tmp_path, store, png, monkeypatch):
    def stale(path):
        raise OSError(errno.ESTALE, "Stale file handle")

    put(top := tmp_path / "in", {"a.png": png(1)})
    with monkeypatch.context() as patch:
        patch.setattr("pagemill.engine.ingest.decode.is_regular", stale)
        assert [each.reason for each in survey(store, top).rejects] == ["unreadable"]
    assert len(survey(store, top).documents) == 1


def test_the_surveys_tables_are_merged_and_lose_nothing(tmp_path, store, png, monkeypatch):
    monkeypatch.setattr(surveyed, "_MOST_PARTS", 2)
    for number in range(4):
        put(tmp_path / "in", {f"{number}.png": png(number)})
        found = survey(store, tmp_path / "in")
    assert len(store.names("surveyed/*/*")) <= 2
    store.delete(store.names("work/*/*/*/*"))
    monkeypatch.delattr("pagemill.tasks.survey.survey_file")
    assert survey(store, tmp_path / "in") == found


def test_a_file_is_not_read_within_the_tick_of_its_stamp(tmp_path, store, png, monkeypatch):
    """On a clock of whole seconds, the last write of a tick leaves the stamp as it was."""
    put(top := tmp_path / "in", {"a.png": png(1)})
    stopped = os.stat_result((0o100644, *[0] * 9), {"st_mtime_ns": 10**9, "st_ctime_ns": 10**9})
    monkeypatch.setattr(listing, "_status", lambda path: stopped)
    monkeypatch.setattr("time.sleep", lambda tick: tick >= 1 and put(top, {"a.png": b"other"}))
    assert [each.reason for each in survey(store, top / "a.png").rejects] == ["unsupported"]


def test_a_slow_s3_is_not_a_file_that_hangs(bucket, moto, store, png, monkeypatch):
    put(bucket, {"a.png": png(1)})
    monkeypatch.setattr("pagemill.tasks.survey.SURVEY_SECONDS", 1.5)
    moto.fault = lambda request: time.sleep(3 * request["PATH_INFO"].endswith(".png"))
    found = survey_source(local_pool(1), store, Ingest(), "inputs", list_files([bucket]), False)
    assert (len(found.documents), found.rejects) == (1, [])


def test_ingest_and_estimate_take_a_bucket(bucket, tmp_path, png, capsys):
    put(bucket, {"a.png": png(1), "copy.png": png(1), "b.png": png(2)})
    options = "--workers", "1", "--json"
    assert main(["ingest", bucket, "--out", str(tmp_path / "out"), "--keep-all", *options]) == 0
    assert json.loads(capsys.readouterr().out)["pages"] == 3
    assert main(["estimate", "local", "--input", bucket, *options]) == 0
    assert json.loads(capsys.readouterr().out)["duplicates"] == 1
