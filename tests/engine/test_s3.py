import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pagemill.engine import s3
from pagemill.engine.errors import Outage, UserError
from pagemill.engine.s3_path import location
from pagemill.engine.schemas import to_parquet
from pagemill.engine.store import Store, open_store, prepare_store


@pytest.fixture
def remote(bucket):
    return Store(bucket / "store")


@pytest.fixture(params=["store", "remote"])
def either(request):
    return request.getfixturevalue(request.param)


def fill(store, name, text):
    with store.create_folder(name) as folder:
        (folder / "deep").mkdir()
        for file in ("a", "deep/b"):
            (folder / file).write_text(text)


def failing(times, method, fault):
    turns = count()
    return lambda r: fault if r["REQUEST_METHOD"] == method and next(turns) < times else None


def test_both_stores_keep_the_same_promises(either):
    store = pickle.loads(pickle.dumps(either))
    for name in ("x/1/index", "x/1/other", "x/2/index", "x-y/3/index", "x/é +%/index"):
        store.create(name, b"first")
    store.create("x/1/index", b"later")
    store.replace("x/2/index", iter([b"la", b"ter"]))
    store.create("empty", b"")
    assert (store.read("x/1/index"), store.read("x/2/index", 1, 4)) == (b"first", b"ate")
    assert store.open("empty").read() == b""
    assert store.names("x/*/index") == ["x/1/index", "x/2/index", "x/é +%/index"]
    assert store.names("x/[12]") == ["x/1", "x/2"]
    assert sorted(each[:2] for each in store.listing("x/1")) == [("x/1/index", 5), ("x/1/other", 5)]
    store.delete(["x/2/index", "never"])
    assert [store.exists(each) for each in ("x", "x/1", "x/2", "x/1/ind")] == [1, 1, 0, 0]
    with pytest.raises(FileNotFoundError):
        store.read("x/2/index")


def test_racing_folders_do_not_mix(either):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda text: fill(either, "c/one", text), "123"))
    folder = either.fetch("c/one")
    assert sorted(path.name for path in folder.iterdir()) == ["a", "deep"]
    assert (folder / "a").read_text() == (folder / "deep/b").read_text()
    assert not [name for name, _, _ in either.listing("") if ".draft-" in name]


def test_a_folder_that_was_cut_short_is_unseen_until_the_next_writer_ends_it(remote, moto):
    moto.fault = lambda r: r["PATH_INFO"].endswith("one/deep/b") and (500, "InternalError")
    with pytest.raises(Outage):
        fill(remote, "c/one", "first")
    assert (remote.exists("c/one"), remote.names("c/*"), remote.names("c/one/*")) == (0, [], [])
    moto.fault = lambda r: None
    fill(remote, "c/one", "second")
    assert remote.read("c/one/a") == remote.read("c/one/deep/b") == b"first"


def test_a_fetched_copy_follows_its_object(remote):
    remote.create("a", b"1")
    assert remote.fetch("a").read_bytes() == b"1"
    remote.replace("a", b"2")
    assert remote.fetch("a").read_bytes() == b"2"


def test_listings_are_paged_and_lazy(remote, moto):
    for name in "abcde":
        remote.create(name, b"")
    moto.requests.clear()
    found = s3.scan(f"{remote.root}/", page=2)
    assert (next(found).url[-1], len(moto.requests)) == ("a", 1)
    assert [each.url[-1] for each in found] == list("bcde")


def test_a_large_object_goes_in_parts_and_is_created_once(remote, moto, monkeypatch):
    monkeypatch.setattr(s3, "PART_BYTES", 5 << 20)
    data = os.urandom(6 << 20)
    remote.create("big", data)
    remote.create("big", data[::-1])
    assert remote.read("big") == data
    assert s3.head(remote.url("big")).etag.endswith("-2")
    assert "Uploads" not in s3.client().list_multipart_uploads(Bucket=remote.root.parent.name)


def test_an_upload_in_parts_that_s3_has_ended_is_lost_only_to_a_winner(remote, moto, monkeypatch):
    monkeypatch.setattr(s3, "PART_BYTES", 1)
    remote.create("won", b"1")
    ends = lambda r: r["REQUEST_METHOD"] == "POST" and "uploadId" in r["QUERY_STRING"]  # noqa: E731
    for fault in ((409, "ConditionalRequestConflict"), (404, "NoSuchUpload")):
        moto.fault = lambda r, fault=fault: ends(r) and fault
        remote.create("won", b"22")
        for write, name in ((remote.create, "new"), (remote.replace, "won")):
            with pytest.raises(Outage, match="run again"):
                write(name, b"22")
    assert remote.read("won") == b"1"


def test_a_bucket_that_lists_in_no_order_is_refused():
    with pytest.raises(ValueError, match="general purpose bucket"):
        location("s3://fast--usw2-az1--x-s3/store")


def test_a_narrow_column_is_read_without_the_images(remote, moto):
    table = pa.table({"id": ["a", "b"], "image": [os.urandom(2 << 20) for _ in "ab"]})
    remote.create("t", to_parquet(table))
    moto.requests.clear()
    with remote.open("t") as file:
        assert pq.ParquetFile(file).read(["id"])["id"].to_pylist() == ["a", "b"]
        assert sum(len(block) for _, block in file.blocks) <= 1 << 20
        assert len(moto.requests) == 2
        moto.fault = lambda r: (503, "SlowDown")
        with pytest.raises(Outage):
            pq.ParquetFile(file).read()
        moto.fault = lambda r: None
        assert pq.ParquetFile(file).read() == table


@pytest.mark.parametrize(
    "fault", [(503, "SlowDown"), (409, "ConditionalRequestConflict"), (403, "AccessDenied")]
)
def test_a_passing_fault_is_retried(remote, moto, monkeypatch, fault):
    monkeypatch.delenv("AWS_MAX_ATTEMPTS")
    moto.fault = failing(1, "PUT", fault)
    remote.create("a", b"kept")
    assert remote.read("a") == b"kept"


@pytest.mark.parametrize("fault", [(503, "SlowDown"), (403, "AccessDenied")])
def test_an_outage_is_not_an_absence(remote, moto, fault):
    moto.fault = lambda request: fault
    for ask in (remote.exists, remote.read, remote.names, remote.fetch):
        with pytest.raises(Outage, match=str(fault[0])):
            ask("a")


def test_a_store_that_ignores_conditions_is_refused(bucket, moto):
    moto.fault = lambda request: request.pop("HTTP_IF_NONE_MATCH", None) and None
    with pytest.raises(UserError, match="ignores conditional writes"):
        prepare_store(bucket / "store", {})
    assert not list(Store(bucket).listing(""))


def test_a_store_needs_a_bucket_and_a_prefix_of_its_own(bucket):
    Store(bucket).create("mine/a.pdf", b"")
    with pytest.raises(UserError, match="not empty"):
        prepare_store(bucket / "mine", {})
    with pytest.raises(Outage, match="no bucket"):
        prepare_store(f"{bucket}x/store", {})
    assert prepare_store(f"{bucket}/store/", {}) == open_store(bucket / "store")


def test_no_metadata_address_is_asked_for_credentials_unless_the_user_says_so(
    bucket, moto, monkeypatch
):
    mock = os.environ["AWS_ENDPOINT_URL"]
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", mock)
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{mock}/role")
    monkeypatch.setenv("AWS_DEFAULTS_MODE", "auto")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
        monkeypatch.delenv(name)
    moto.requests, moto.fault = [], lambda request: (404, "None")
    with pytest.raises(Outage, match="no credentials"):
        Store(bucket).read("a")
    assert not moto.requests
    monkeypatch.delenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
    with pytest.raises(Outage, match="no credentials"):
        Store(bucket).read("a")
    assert ("PUT", "/latest/api/token") in moto.requests
