import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

from pagemill.cli import main
from pagemill.engine.degrade.rows import open_original
from pagemill.engine.degrade.views import make_view
from pagemill.engine.formats.folder_images import list_pages
from pagemill.engine.formats.page_folder import read_rows
from pagemill.engine.geometry import Box

LINES = ("Harbour dues", "are paid once a season")


def write_page(path, scale=1.0):
    pixels = np.full((500, 640, 3), 255, np.uint8)
    for n, line in enumerate(LINES):
        cv2.putText(pixels, line, (60, 100 + 250 * n), cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0))
    cv2.imwrite(str(path), pixels)


def write_folder(folder, **changes):
    blocks = [
        {"id": f"b{n}", "kind": "text", "markdown": line}
        | {"outline": Box(55, 70 + 250 * n, 500, 112 + 250 * n).outline}
        for n, line in enumerate(LINES)
    ]
    folder.mkdir()
    with (folder / "metadata.jsonl").open("w") as metadata:
        for name in "ab":
            write_page(folder / f"{name}.png")
            row = {"file_name": f"{name}.png", "markdown": "\n\n".join(LINES), "blocks": blocks}
            row |= {"family": "f", "capture": "digital", "shelf": 7}
            print(json.dumps(row | (changes if name == "a" else {})), file=metadata)
    return folder


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def degrade(tmp_path, capsys):
    def run(folder, *options, status=0):
        out = tmp_path / "views"
        arguments = ["degrade", folder, "--out", out, "--json", "--workers", 1, *options]
        assert main(list(map(str, arguments))) == status
        summary = json.loads(capsys.readouterr().out)
        return summary, lines_of(out / "metadata.jsonl"), lines_of(out / "rejects.jsonl")

    return run


def test_views_keep_their_parents_columns_and_are_rebuilt_from_their_rows(tmp_path, degrade):
    folder = write_folder(tmp_path / "pages")
    summary, rows, _ = degrade(folder, "--views", 4)
    assert (summary["views"], summary["missing"]) == (8, 0)
    assert [row["parent"] for row in rows] == list("aaaabbbb")
    clean, _ = open_original(list_pages(folder)[0], next(read_rows(folder / "metadata.jsonl")))
    for row in rows:
        assert (row["family"], row["shelf"], len(row["control_points"])) == ("f", 7, 1024)
        assert row["markdown"] == "\n\n".join(block["markdown"] for block in row["blocks"])
        again = make_view(clean, row["capture"], row["seed"], row["parameters"]["severity"])
        assert again.image == (tmp_path / "views" / row["file_name"]).read_bytes()


def test_workers_change_no_byte_and_no_orchestrator_is_loaded(tmp_path):
    folder, made = write_folder(tmp_path / "pages"), []
    script = "import sys, pagemill.cli as c; c.main(); print({'ray', 'prefect'} & set(sys.modules))"
    for workers in "12":
        out = tmp_path / workers
        options = ["--out", out, "--views", "3", "--workers", workers]
        command = [sys.executable, "-c", script, "degrade", folder, *options]
        assert subprocess.run(command, capture_output=True, check=True).stdout.endswith(b"set()\n")
        made.append({path.name: path.read_bytes() for path in out.glob("[!.]*")})
    assert made[0] == made[1] and len(made[0]) == 8


def test_bad_images_and_refused_tries_are_recorded(tmp_path, degrade):
    (folder := tmp_path / "images").mkdir()
    write_page(folder / "good.png")
    write_page(folder / "tiny.png", scale=0.2)
    (folder / "torn.jpg").write_bytes(b"\xff\xd8\xff torn")
    summary, rows, rejects = degrade(folder, "--capture", "transmit", "--severity", 0.5)
    assert [(row["parent"], row["markdown"], row["blocks"]) for row in rows] == [("good", None, [])]
    assert rows[0]["parameters"]["severity"] == 0.5 and summary["missing"] == 2
    assert [each["reason"] for each in rejects] == ["illegible"] * 6 + ["unreadable"]
    assert len({each["detail"] for each in rejects}) == 7


def test_markdown_beside_an_image_is_its_label(tmp_path, degrade):
    (folder := tmp_path / "images").mkdir()
    write_page(folder / "dues.png")
    (folder / "dues.md").write_text("# Harbour dues\n")
    assert degrade(folder)[1][0]["markdown"] == "# Harbour dues"


def test_a_photo_is_transmitted_but_not_photographed(tmp_path, degrade):
    folder = write_folder(tmp_path / "pages", capture="photo")
    _, rows, rejects = degrade(folder, "--capture", "photo")
    assert [row["parent"] for row in rows] == ["b"] and rejects[0]["reason"] == "already_captured"
    assert {row["capture"] for row in degrade(folder, "--views", 3)[1][:3]} == {"transmit"}


def test_an_outline_off_the_image_refuses_its_page(tmp_path, degrade):
    block = {"kind": "text", "markdown": "x", "outline": Box(0, 0, 2000, 90).outline}
    _, rows, rejects = degrade(write_folder(tmp_path / "pages", blocks=[block]))
    assert [row["parent"] for row in rows] == ["b"] and rejects[0]["reason"] == "bad_label"


def test_ingest_keeps_the_rotation_of_a_views_blocks(tmp_path, degrade):
    _, rows, _ = degrade(write_folder(tmp_path / "pages"), "--capture", "photo", "--severity", 0.3)
    again = tmp_path / "again"
    options = [tmp_path / "views", "--out", again, "--keep-all", "--workers", 1]
    assert main(["ingest", *map(str, options)]) == 0
    before, after = (
        sorted(block["rotation"] for row in each for block in row["blocks"])
        for each in (rows, lines_of(again / "metadata.jsonl"))
    )
    assert any(before) and after == before


def test_views_never_replace_their_pages(tmp_path, degrade, capsys):
    degrade(write_folder(tmp_path / "pages"))
    views = tmp_path / "views"
    before = sorted(views.iterdir())
    assert main(["degrade", str(views), "--out", str(views)]) == 1
    assert "another folder" in capsys.readouterr().err and sorted(views.iterdir()) == before


def test_real_flat_pages_are_photographed_and_real_photos_are_not(tmp_path, degrade, shared):
    (folder := tmp_path / "images").mkdir()
    flat = {"id_note_42", "nl_newspaper_14", "zh_slide_45"}
    for name in (*flat, "de_book_12_outdoor_light_top"):
        image = shared / "benchmarks/mdpbench/pages" / f"{name}.jpg"
        (folder / image.name).write_bytes(image.read_bytes())
    assert {row["parent"] for row in degrade(folder, "--capture", "photo")[1]} == flat
