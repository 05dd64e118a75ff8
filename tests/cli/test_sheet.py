import json

import pytest
from PIL import Image

from pagemill.cli import main


@pytest.fixture
def folder(tmp_path):
    pages = [
        ("article", "en", "scan", "red"),
        ("article", "zh-Hans", "photo", "blue"),
        ("memo", "en", "scan", "red"),
    ]
    with (tmp_path / "metadata.jsonl").open("w") as file:
        for number, (template, language, capture, colour) in enumerate(pages):
            Image.new("RGB", (60, 80), colour).save(tmp_path / f"{number}.png")
            row = {
                "file_name": f"{number}.png",
                "capture": capture,
                "attributes": {"template": template, "language": language, "columns": "2"},
                "blocks": [{"kind": "table", "markdown": ""}] * 2,
            }
            print(json.dumps(row), file=file)
    return tmp_path


def test_coverage_counts_pages_and_keeps_empty_cells(folder, capsys):
    assert main(["sheet", str(folder), "--out", str(folder / "new/sheet.jpg"), "--json"]) == 0
    counts = json.loads(capsys.readouterr().out)["coverage"]
    assert counts["language"]["article"] == {"en": 1, "zh-Hans": 1, "zh-Hant": 0, "mixed": 0}
    assert (counts["element"]["article"]["table"], counts["element"]["memo"]["seal"]) == (2, 0)
    assert counts["pages"]["slide"] == {"pages": 0}
    assert Image.open(folder / "new/sheet.jpg").format == "JPEG"


def test_any_field_groups_the_sheet(folder, capsys):
    out = folder / "sheet.png"
    assert main(["sheet", str(folder), "--by", "capture", "--each", "1", "--out", str(out)]) == 0
    assert "| scan | 2 | 2 | 0 |" in capsys.readouterr().out
    sheet = Image.open(out)
    middles = [sheet.getpixel((sheet.width * n // 4, sheet.height // 2)) for n in (1, 3)]
    assert middles == [(0, 0, 255), (255, 0, 0)]


@pytest.mark.parametrize(
    ("by", "out", "message"),
    [
        ("colour", "sheet.jpg", "no page has a field called colour"),
        ("capture", "sheet.txt", "name a .jpg or .png"),
        ("capture", "0.png", "is one of the pages"),
    ],
)
def test_a_mistake_gets_one_line(folder, capsys, by, out, message):
    assert main(["sheet", str(folder), "--by", by, "--out", str(folder / out)]) == 1
    assert message in capsys.readouterr().err


def test_a_damaged_page_is_named(folder, capsys):
    (folder / "1.png").write_bytes(b"not a picture")
    assert main(["sheet", str(folder), "--out", str(folder / "sheet.jpg")]) == 1
    assert "1.png" in capsys.readouterr().err
