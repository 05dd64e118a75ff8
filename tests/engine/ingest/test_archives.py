import gzip
import io
import random
import tarfile
import zipfile

import pytest

from pagemill.engine.errors import Rejected
from pagemill.engine.ingest import archives
from pagemill.engine.ingest.decode import ARCHIVES, survey
from pagemill.engine.ingest.listing import list_files, list_unpacked

pytestmark = pytest.mark.filterwarnings("ignore:Duplicate name")


def zipped(members, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(members, compression=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname = tarfile.SYMTYPE, data
                archive.addfile(member)
            else:
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def unpacked(folder, data):
    """The members' bytes and the rejects' reasons, by their names within the archive."""
    (folder / "bundle").write_bytes(data)
    (into := folder / "into").mkdir()
    (archive,) = list_files([folder / "bundle"])
    file = survey(archive)
    assert (file.format in ARCHIVES, file.pages) == (True, 0)
    rejects = archives.unpack(archive, file.format, into)
    assert sorted(path.name for path in folder.iterdir()) == ["bundle", "into"]
    start = len(archive.source) + 1
    members = {each.source[start:]: each.path.read_bytes() for each in list_unpacked(archive, into)}
    return members, {each.source[start:]: each.reason for each in rejects}


@pytest.mark.parametrize("kind", ["zip", "", "gz", "bz2", "xz"])
def test_members_keep_their_paths_and_litter_is_left(tmp_path, kind):
    members = {"inner/b.pdf": b"%PDF-1.7", "报告.png": b"2", "more.zip": zipped([("c", b"3")])}
    every = [*members.items(), ("__MACOSX/inner/._b.pdf", b"4")]
    data = zipped(every) if kind == "zip" else tarred(every, kind)
    assert unpacked(tmp_path, data) == (members, {})


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_no_member_is_lost_or_written_outside(tmp_path, pack):
    names = ["a.pdf", "a.pdf", "a.pdf/b", "d/e", "d", "../up", f"{tmp_path}/root", "..\\win", ".."]
    names += ["長" * 200 + end for end in ("1.pdf", "2.pdf")] + ["deep/" * 1500 + "f"]
    contents = [str(number).encode() for number in range(len(names))]
    members, rejects = unpacked(tmp_path, pack(zip(names, contents, strict=True)))
    assert (sorted(members.values()), rejects) == (sorted(contents), {})
    assert (members["a.pdf"], members["a (2).pdf"], members["up"]) == (b"0", b"1", b"5")


def test_names_in_unstated_encodings(tmp_path):
    data = zipped([("XX.pdf", b"1"), ("Y.pdf", b"2")])
    data = data.replace(b"XX.pdf", "é.pdf".encode()).replace(b"Y.pdf", "ü.pdf".encode("cp437"))
    assert unpacked(tmp_path, data) == ({"é.pdf": b"1", "ü.pdf": b"2"}, {})


def test_a_tar_name_that_is_not_utf8_is_one_name(tmp_path):
    assert unpacked(tmp_path, tarred([("caf\udce9.pdf", b"1")])) == ({"caf\\xe9.pdf": b"1"}, {})


def test_a_link_is_not_made(tmp_path):
    data = tarred([("out", str(tmp_path)), ("out/a", b"1")])
    assert unpacked(tmp_path, data) == ({"out/a": b"1"}, {"out": "unsupported"})


def test_an_encrypted_or_damaged_member_costs_only_itself(tmp_path):
    data = bytearray(zipped([("locked", b"1"), ("bad", b"before"), ("good", b"3")]))
    data[data.index(b"PK\1\2") + 8] |= 1
    members, rejects = unpacked(tmp_path, data.replace(b"before", b"after!"))
    assert (members, rejects) == ({"good": b"3"}, {"locked": "encrypted", "bad": "unreadable"})


@pytest.mark.parametrize("damage", ["cut", "cut gzip", "header"])
def test_a_damaged_tar_gives_what_precedes_the_damage_and_says_so(tmp_path, damage):
    data = tarred([("a", b"1"), ("b", random.Random(0).randbytes(200_000)), ("c", b"3")])
    damaged = {
        "cut": data[:100_000],
        "cut gzip": gzip.compress(data)[:100_000],
        "header": data[:1024] + b"?" * 512 + data[1536:],
    }
    members, rejects = unpacked(tmp_path, damaged[damage])
    assert (members, rejects[""]) == ({"a": b"1"}, "unreadable")


@pytest.mark.parametrize("kind", ["zip", "tar"])
@pytest.mark.parametrize(
    ("limit", "value", "detail"),
    [("MAX_MEMBERS", 1, "members"), ("MAX_BYTES", 1000, "GiB"), ("RATIO_FREE_BYTES", 0, "times")],
)
def test_an_archive_past_a_limit_is_refused(tmp_path, monkeypatch, kind, limit, value, detail):
    monkeypatch.setattr(archives, limit, value)
    members = [("a", b"1"), ("b", bytes(1 << 20))]
    data = zipped(members, zipfile.ZIP_DEFLATED) if kind == "zip" else tarred(members, "gz")
    with pytest.raises(Rejected, match=f"too_large.*{detail}"):
        unpacked(tmp_path, data)
    assert not (tmp_path / "into/b").exists()


@pytest.mark.parametrize("part", ["[Content_Types].xml", "mimetype"])
def test_an_office_document_is_not_an_archive(tmp_path, part):
    with pytest.raises(Rejected, match="unsupported"):
        unpacked(tmp_path, zipped([(part, b""), ("media/logo.png", b"1")]))


def test_an_empty_archive_is_accounted_for(tmp_path):
    with pytest.raises(Rejected, match="no files"):
        unpacked(tmp_path, zipped([]))
