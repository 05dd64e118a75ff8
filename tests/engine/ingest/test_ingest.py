import json
import os

import numpy as np
import pytest
from PIL import Image, ImageDraw

from pagemill.engine.document import File
from pagemill.engine.errors import Outage, Rejected, UserError
from pagemill.engine.images import grey
from pagemill.engine.ingest.decode import LONGEST_SIDE, read_page, survey
from pagemill.engine.ingest.listing import Listed, check_inputs, list_files
from pagemill.engine.ingest.pages import Leaf, in_turn, ingest_page
from pagemill.engine.recipe import Splits


def sheet(text="Minutes of the meeting"):
    image = Image.new("RGB", (300, 200), "white")
    ImageDraw.Draw(image).text((10, 10), text, fill="black", font_size=22)
    return image


def read(path, number=1):
    return read_page(path, survey(*list_files([path])).format, number, 72)[0]


def leaves(path):
    (listed,) = list_files([path])
    file = survey(listed)
    return [Leaf(listed, file, number + 1) for number in range(file.pages)]


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP", "BMP", "JPEG", "PDF"])
def test_a_file_is_read_by_its_content(tmp_path, format):
    sheet().save(tmp_path / "scan.dat", format, quality=95)
    pixels = read(tmp_path / "scan.dat")
    assert np.abs(pixels.astype(int) - np.asarray(sheet())).mean() < 2


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_an_orientation_tag_is_applied_once(tmp_path, format):
    exif = Image.Exif()
    exif[0x0112] = 6
    sheet().transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a", format, exif=exif)
    assert np.abs(read(tmp_path / "a").astype(int) - np.asarray(sheet())).mean() < 2


def test_deep_greys_and_transparency_look_as_in_a_viewer(tmp_path):
    Image.fromarray(np.full((20, 20), 32896, np.uint16)).save(tmp_path / "deep.png")
    Image.new("RGBA", (20, 20), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    assert (read(tmp_path / "deep.png") == 128).all()
    assert (read(tmp_path / "clear.png") == 255).all()


def test_a_fax_gets_square_pixels(tmp_path):
    sheet().convert("1").save(tmp_path / "fax.tif", dpi=(204, 98), compression="group3")
    assert read(tmp_path / "fax.tif").shape[:2] == (416, 300)


def test_a_huge_page_is_scaled_down(tmp_path):
    sheet().save(tmp_path / "poster.pdf", resolution=2)
    assert LONGEST_SIDE - 2 < max(read(tmp_path / "poster.pdf").shape) <= LONGEST_SIDE


@pytest.mark.parametrize("name", ["book.tiff", "book.pdf"])
def test_a_documents_pages_share_a_family_and_a_blank_one_is_rejected(tmp_path, name):
    sheet().save(tmp_path / name, save_all=True, append_images=[sheet(""), sheet("Appendix")])
    first, blank, last = (ingest_page(leaf, 72, Splits()) for leaf in leaves(tmp_path / name))
    assert [(each.page, each.reason) for each in blank.rejects] == [(2, "blank")]
    a, b = first.records[0], last.records[0]
    assert (a.family, a.split, a.number, b.number) == (b.family, b.split, 1, 3)
    assert a.id != b.id


@pytest.mark.parametrize(
    ("data", "reason"),
    [(b"", "unreadable"), (b"%PDF-1.7\n%%EOF", "unreadable"), (b"some notes", "unsupported")],
)
def test_a_bad_file_is_rejected_with_its_reason(tmp_path, data, reason):
    (tmp_path / "a.pdf").write_bytes(data)
    with pytest.raises(Rejected) as why:
        read(tmp_path / "a.pdf")
    assert why.value.reason == reason


def test_half_an_image_is_not_a_page(tmp_path):
    sheet().save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:-600])
    (reject,) = ingest_page(*leaves(path), 72, Splits()).rejects
    assert (reject.reason, "truncated" in reject.detail) == ("unreadable", True)


def test_a_file_that_changes_under_the_reader_commits_nothing(tmp_path):
    sheet().save(path := tmp_path / "a.png")
    (leaf,) = leaves(path)
    sheet("Other words entirely").save(path)
    with pytest.raises(Outage, match="changed"):
        ingest_page(leaf, 72, Splits())


def test_listing_passes_over_litter_stores_and_rings_of_links(tmp_path, store):
    (tmp_path / "deep").mkdir()
    for name in ("a.pdf", "deep/b.pdf", ".DS_Store", "Thumbs.db"):
        (tmp_path / name).touch()
    (tmp_path / "deep/ring").symlink_to(tmp_path)
    listed = list_files([tmp_path, tmp_path / "a.pdf"])
    assert [each.path.name for each in listed] == ["a.pdf", "b.pdf"]


def test_a_pipe_and_a_broken_link_are_rejected_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.pdf")
    (tmp_path / "gone.pdf").symlink_to(tmp_path / "nowhere")
    listing = list_files([tmp_path])
    assert len(listing) == 2
    for listed in listing:
        with pytest.raises(Rejected, match="unreadable"):
            survey(listed)


def test_a_missing_or_empty_folder_is_the_users_to_mend(tmp_path):
    with pytest.raises(UserError, match="no file or folder"):
        check_inputs([tmp_path / "nowhere"])
    with pytest.raises(UserError, match="no files in"):
        check_inputs([tmp_path])


def test_a_cap_takes_from_every_document_whatever_the_listing_order(tmp_path):
    sizes = {"a": 500, "b": 1, "c": 2}
    files = [(Listed(tmp_path / n, n), File(n, n, "PDF", pages)) for n, pages in sizes.items()]
    order = [(leaf.file.content, leaf.number) for leaf in in_turn(files)]
    assert sorted(name for name, _ in order[:5]) == list("aabcc")
    assert len(set(order)) == len(order) == 503
    assert order == [(leaf.file.content, leaf.number) for leaf in in_turn(files[::-1])]


def test_awkward_files_look_as_they_do_in_a_viewer(shared):
    folder = shared / "awkward-inputs"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if reason := "unsupported" if name.endswith(".heic") else expected.get("reject"):
            with pytest.raises(Rejected, match=reason):
                read(folder / name)
            continue
        pages = [read(folder / name, leaf.number) for leaf in leaves(folder / name)]
        aspects = [page.shape[1] / page.shape[0] for page in pages]
        assert aspects == pytest.approx(expected["aspect"], rel=0.02), name
        if "luma3x3" in expected:
            luma = np.asarray(Image.fromarray(grey(pages[0])).resize((3, 3), Image.Resampling.BOX))
            assert np.abs(luma - np.array(expected["luma3x3"])).max() <= 8, name
