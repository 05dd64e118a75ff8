import os

import pytest

from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.ingest.decode import survey
from pagemill.engine.ingest.listing import check_inputs, list_files, stamp


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def names(*inputs):
    return [each.path.name for each in list_files(inputs)]


def test_listing_passes_over_litter_stores_and_rings_of_links(tmp_path, store):
    touch(tmp_path, "a.pdf", "deep/b.pdf", ".DS_Store", "Thumbs.db", "store/c.pdf")
    (tmp_path / "deep/ring").symlink_to(tmp_path)
    assert names(tmp_path, tmp_path / "a.pdf") == ["a.pdf", "b.pdf"]


def test_patterns_reach_files_and_folders_but_not_litter_or_stores(tmp_path, store, monkeypatch):
    touch(tmp_path, "a.pdf", "b.png", "x/y/c.pdf", "x/.d.pdf", "__MACOSX/e.pdf", "store/f.pdf")
    monkeypatch.chdir(tmp_path)
    assert names("*.pdf") == ["a.pdf"]
    assert names("**/*.pdf") == ["a.pdf", "c.pdf"]
    assert names(tmp_path / "[bx]*") == ["b.png", "c.pdf"]
    assert names("**") == ["a.pdf", "b.png", "c.pdf"]


def test_a_pattern_does_not_follow_a_ring_of_links(tmp_path):
    touch(tmp_path, "x/a.pdf")
    (tmp_path / "x/ring").symlink_to(tmp_path)
    assert names(tmp_path / "**/*.pdf") == ["a.pdf"]


def test_a_path_that_exists_is_not_a_pattern(tmp_path):
    touch(tmp_path, "a[1].pdf", "a1.pdf", "scans [2024]/b.pdf")
    assert names(tmp_path / "a[1].pdf") == ["a[1].pdf"]
    assert names(tmp_path / "scans [2024]/*.pdf") == ["b.pdf"]


def test_a_name_that_is_not_utf8_has_a_source_that_is(tmp_path):
    touch(tmp_path, os.fsdecode(b"caf\xe9.pdf"))
    assert list_files([tmp_path])[0].source == f"{tmp_path}/caf\\xe9.pdf"


def test_a_stamp_changes_with_the_file(tmp_path):
    touch(tmp_path, "a.pdf")
    (listed,) = list_files([tmp_path])
    assert stamp(listed.path) == listed.stamp
    listed.path.write_text("more")
    assert stamp(listed.path) != listed.stamp


def test_a_pipe_and_a_broken_link_are_rejected_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.pdf")
    (tmp_path / "gone.pdf").symlink_to(tmp_path / "nowhere")
    listing = list_files([tmp_path])
    assert len(listing) == 2
    for listed in listing:
        with pytest.raises(Rejected, match="unreadable"):
            survey(listed)


@pytest.mark.parametrize(
    ("name", "message"),
    [("nowhere", "no file or folder"), ("", "no files in"), ("*.pdf", "nothing matches")],
)
def test_an_input_with_no_files_is_the_users_to_mend(tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        check_inputs([tmp_path / name])
