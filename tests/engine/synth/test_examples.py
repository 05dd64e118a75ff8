import os
import subprocess

import pypdfium2
import pytest

from pagemill.engine.synth.examples import write_examples


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "new"
    write_examples(folder)
    return folder


def test_the_report_is_one_a5_page_of_real_text(folder):
    with pypdfium2.PdfDocument(folder / "report.pdf") as document:
        [page] = document
        assert page.get_size() == pytest.approx((420, 595), abs=3)
        text = page.get_textpage().get_text_range()
    assert "Hill Farm 82 64" in text
    assert 500 <= len(text) <= 800


@pytest.mark.parametrize(
    ("name", "words"), [("scan.png", "old corn exchange"), ("photo.jpg", "thirty minutes")]
)
def test_the_captures_are_short_and_legible(folder, name, words):
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    text = subprocess.check_output(["tesseract", folder / name, "-"], env=environment, text=True)
    assert words in " ".join(text.split())
    assert 500 <= len(text) <= 800


def test_a_second_browser_writes_the_same_bytes(folder, tmp_path):
    write_examples(tmp_path)
    first, second = ({p.name: p.read_bytes() for p in f.iterdir()} for f in (folder, tmp_path))
    assert first == second
