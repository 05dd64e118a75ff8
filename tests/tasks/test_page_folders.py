"""`pagemill ingest` and `pagemill estimate`."""

import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from pagemill.cli import main


@pytest.fixture
def files(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def ingest(tmp_path, capsys):
    def run(*arguments, out="out"):
        status = main(["ingest", *map(str, arguments), "--out", str(tmp_path / out), "--json"])
        printed, error = capsys.readouterr()
        if status:
            return error
        rows, rejects = (
            [json.loads(line) for line in (tmp_path / out / name).read_text().splitlines()]
            for name in ("metadata.jsonl", "rejects.jsonl")
        )
        assert json.loads(printed)["pages"] == len(rows) == len([*(tmp_path / out).glob("*.png")])
        reasons = [(each["source"].rpartition("/")[2], each["reason"]) for each in rejects]
        return {row["id"]: row for row in rows}, reasons

    return run


def test_a_label_that_lost_a_character_is_refused_unless_all_are_kept(ingest, files, page):
    page(1).save(files / "a.png")
    (files / "a.md").write_text("Using \ufffd we can write")
    assert ingest(files) == ({}, [("a.png", "bad_label")])
    assert list(ingest(files, "--keep-all", out="all")[0]) == ["a"]


def test_pages_come_out_upright_and_distinct_unless_all_are_kept(ingest, files, page, tmp_path):
    page(1).save(files / "a.png")
    page(1).save(files / "b.bmp")
    page(2).rotate(90, expand=True).save(files / "sideways.png")
    page(3, lines=0).save(files / "blank.png")
    (files / "broken.pdf").write_bytes(b"%PDF-1.7")
    rows, rejects = ingest(files)
    assert list(rows) == ["a", "sideways"]
    assert rejects == [("b.bmp", "duplicate"), ("blank.png", "blank"), ("broken.pdf", "unreadable")]
    assert np.array_equal(Image.open(tmp_path / "out/sideways.png").convert("L"), page(2))
    assert (rows["a"]["source"], rows["a"]["page"]) == (str(files / "a.png"), 1)
    assert (rows["a"]["markdown"], rows["a"]["blocks"]) == (None, [])

    rows, rejects = ingest(files, "--keep-all")
    assert (list(rows), len(rejects)) == (["a", "b", "blank", "sideways"], 1)
    assert Image.open(tmp_path / "out/sideways.png").size == (800, 640)


def test_namesakes_and_pages_get_ids_of_their_own(ingest, files, page):
    (files / "old").mkdir()
    for name in ("scan.png", "old/scan.png", "SCAN.jpg"):
        page(1).save(files / name)
    page(1).save(files / "book.pdf", save_all=True, append_images=[page(2)])
    rows, _ = ingest(files, "--keep-all")
    assert len({id.casefold() for id in rows}) == 5
    assert rows["book_p0002"]["page"] == 2


def test_an_output_is_replaced_only_while_nobody_has_touched_it(ingest, files, page, tmp_path):
    page(1).save(files / "a.png")
    assert ingest(files, "--keep-all", out="in/out") == ingest(files, "--keep-all", out="in/out")
    assert "both an input and the output" in ingest(files / "out", files / "a.png", out="in/out")
    (tmp_path / "junk.txt").write_text("not a page")
    assert "left as it was" in ingest(tmp_path / "junk.txt", out="in/out")
    metadata = files / "out/metadata.jsonl"
    metadata.write_text(edited := metadata.read_text().replace("null", '"A label"', 1))
    assert "would be lost" in ingest(files, out="in/out")
    assert "would be lost" in ingest(files, out="in")
    assert metadata.read_text() == edited


def test_archives_nest_to_a_limit_and_bring_their_labels(ingest, files, page):
    page(1).save(image := BytesIO(), "PNG")
    with zipfile.ZipFile(files / "0.zip", "w") as archive:
        archive.writestr("deep/a.png", image.getvalue())
        archive.writestr("deep/a.md", "Dues")
    for depth in range(1, 5):
        with tarfile.open(files / f"{depth}.tgz", "w:gz") as archive:
            inner = next(files.glob(f"{depth - 1}.*"))
            archive.add(inner, inner.name)
    rows, _ = ingest(files / "1.tgz", "--keep-all")
    assert (rows["a"]["source"], rows["a"]["markdown"]) == (
        f"{files}/1.tgz/0.zip/deep/a.png",
        "Dues",
    )
    assert ingest(files / "4.tgz", "--keep-all", out="deep") == ({}, [("0.zip", "too_deep")])


def test_markdown_beside_a_file_is_its_label_however_it_was_saved(ingest, files, page):
    for name in ("plain", "notepad", "olmocr", "wide", "legacy", "empty"):
        page(name).save(files / f"{name}.png")
    page(1).save(files / "book.pdf", save_all=True, append_images=[page(2)])
    page(3).save(files / "whole.pdf", save_all=True, append_images=[page(4)])
    label = "# Düës\n\nPaid once."
    for name, data in {
        "plain.md": label.encode(),
        "notepad.png.MD": label.replace("\n", "\r\n").encode("utf-8-sig"),
        "olmocr.md": f"---\nprimary_language: en\ntags:\n  - a\n---\n{label}\n".encode(),
        "wide.md": label.encode("utf-16"),
        "legacy.md": label.encode("cp1252"),
        "empty.md": b"\n",
        "book.md": b"First\n\fSecond\n",
        "whole.md": b"Both pages in one",
    }.items():
        (files / name).write_bytes(data)
    rows, rejects = ingest(files, "--keep-all")
    assert {id: row["markdown"] for id, row in rows.items()} == {
        **dict.fromkeys(["plain", "notepad", "olmocr", "wide"], label),
        "book_p0001": "First",
        "book_p0002": "Second",
    }
    assert [block["kind"] for block in rows["plain"]["blocks"]] == ["title", "text"]
    assert rejects == [
        (n, "bad_label") for n in ("empty.png", "legacy.png", "whole.pdf", "whole.pdf")
    ]
    assert ingest(files / "pl*.png", "--keep-all")[0]["plain"]["markdown"] == label
    rows, _ = ingest(files, "--keep-all", "--no-labels")
    assert (len(rows), {row["markdown"] for row in rows.values()}) == (10, {None})


def test_notes_named_after_a_pdf_are_not_its_label(ingest, files):
    from pagemill.engine.synth.examples import write_examples

    write_examples(files)
    rows, _ = ingest(files / "report.pdf", "--keep-all")
    (files / "report.md").write_text(rows["report"]["text_layer"])
    assert ingest(files / "report.*", "--keep-all")[0]["report"]["blocks"]
    (files / "report.md").write_text("Ask about the figures in this one before Friday.")
    assert ingest(files / "report.*", "--keep-all", out="notes") == (
        {},
        [("report.pdf", "bad_label")],
    )


def test_annotations_become_a_page_folder_that_reads_back_the_same(ingest, files, page, tmp_path):
    def annotated(name, **size):
        title = {"category_type": "title", "order": 1, "text": "Dues"}
        text = {"category_type": "text_block", "order": 2, "text": "Paid once."}
        blocks = [text, title | {"poly": [100, 100, 500, 100, 500, 200, 100, 200]}]
        return {"layout_dets": blocks, "page_info": {"image_path": f"{name}.jpg", **size}}

    (files / "images").mkdir()
    page(1).save(files / "images/fits.png")
    page(2).save(files / "images/photo.jpg")
    pages = [annotated("fits", width=1280, height=1600), annotated("photo"), annotated("lost")]
    (files / "set.json").write_text(json.dumps(pages))
    page(3).save(tmp_path / "fits.png")  # a namesake among the other inputs
    rows, _ = ingest(files / "set.json", tmp_path / "fits.png")
    assert [row["source"] for row in rows.values() if not row["markdown"]] == [
        f"{tmp_path}/fits.png"
    ]
    rows, rejects = ingest(files / "set.json")
    assert rejects == [("set.json", "bad_label")]
    assert rows["fits"]["markdown"] == rows["photo"]["markdown"] == "# Dues\n\nPaid once."
    assert rows["fits"]["blocks"][0]["outline"] == [[50, 50], [250, 50], [250, 100], [50, 100]]
    assert rows["photo"]["blocks"][0]["outline"] == []

    again, rejects = ingest(tmp_path / "out", out="again")
    assert rejects == []
    for id, row in rows.items():
        assert (again[id]["markdown"], again[id]["blocks"]) == (row["markdown"], row["blocks"])


def test_a_page_folder_keeps_a_documents_pages_in_one_family(ingest, files, page, tmp_path):
    page(1).save(files / "book.pdf", save_all=True, append_images=[page(2)])
    page(3).save(files / "other.png")
    ingest(files)
    rows, _ = ingest(tmp_path / "out", out="again")
    assert rows["book_p0001"]["family"] == rows["book_p0002"]["family"] != rows["other"]["family"]


def test_a_label_file_cannot_name_what_lies_outside_its_folder(ingest, files, page, tmp_path):
    page(1).save(tmp_path / "private.png")
    rows = [{"file_name": name} for name in ("../private.png", str(tmp_path / "private.png"))]
    (files / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert ingest(files) == ({}, [("metadata.jsonl", "bad_label")] * 2)
    (files / "metadata.jsonl").write_text('{"file_name": "a.png"}\n{"file_name": ')
    assert "at line 2, column 15" in ingest(files)


def test_all_four_turns_of_a_real_scan_come_out_upright(ingest, shared):
    rows, _ = ingest(shared / "awkward-inputs/cardinal.pdf")
    assert [row["turned"] for row in rows.values()] == [0, 270, 180, 90]


def test_the_estimate_counts_copies_and_follows_its_assumptions(files, page, capsys):
    page(1).save(files / "book.pdf", save_all=True, append_images=[page(2), page(3, lines=0)])
    page(4).save(files / "labelled.png")
    (files / "labelled.md").write_text("Dues")
    for n in range(6):
        page(10 + n).save(files / f"{n}.png")
        shutil.copy(files / f"{n}.png", files / f"copy of {n}.png")

    def estimate(*options):
        assert main(["estimate", "local", "--input", str(files), "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)

    found = estimate("--pages-per-gpu-second", "0.001", "--gpu-hour-price", "9")
    counts = [found[name] for name in ("files", "pages", "duplicates", "unusable", "given")]
    assert counts == [14, 16, 6, 1, 1]
    assert (found["selected_pages"], found["expert_calls"]) == (4, 12)
    assert found["cost"] == pytest.approx(4 / 0.001 / 3600 * 9)
    assert found["everything"]["pages"] == 8 and found["everything"]["storage_bytes"] > 0
    sampled = estimate("--sample-files", "5")
    assert sampled["sampled_files"] == 5 and 4 <= sampled["duplicates"] <= 7


@pytest.mark.parametrize(("cap", "calls", "on_gpu"), [(99, 14, 6), (13, 13, 5), (12, 12, 4)])
def test_the_estimate_pays_for_a_judge_but_no_witness(files, page, capsys, cap, calls, on_gpu):
    for n in range(4):
        page(n).save(files / f"{n}.png")
    (recipe := files.parent / "mine.toml").write_text(
        f"""extends = "local"
        ingest.max_expert_calls = {cap}
        estimate = {{ judged_share = 0.5, pages_per_gpu_second = 1 }}
        experts.layer.adapter = "text-layer"
        judge.big = {{ adapter = "granite-docling", model = "big" }}"""
    )
    assert main(["estimate", str(recipe), "--input", str(files), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["selected_pages"], found["expert_calls"]) == (4, calls)
    assert (round(found["gpu_hours"] * 3600), found["everything"]["expert_calls"]) == (on_gpu, 14)


def test_ingest_starts_neither_prefect_nor_ray(files, page, tmp_path):
    page(1).save(files / "a.png")
    script = (
        "import sys; from pagemill.cli import main\n"
        f"main(['ingest', '{files}', '--out', '{tmp_path}/out'])\n"
        "print({'prefect', 'ray', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")
