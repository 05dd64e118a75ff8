import json
import socket
from contextlib import closing
from pathlib import Path

import pytest

from pagemill.engine.browser import find_chromium, find_katex
from pagemill.engine.devtools import PipedPage
from pagemill.engine.errors import UserError

EMBED = """async (url) => {
  const image = Object.assign(new Image(), { src: url });
  const tries = await Promise.allSettled([fetch(url, { mode: "no-cors" }), image.decode()]);
  return tries.map((result) => result.status);
}"""


def program(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\nexit 1\n")
    path.chmod(0o755)
    return path


def test_the_page_comes_with_katex_and_its_fonts():
    with closing(PipedPage("")) as page:
        assert "mfrac" in page.evaluate(r"katex.renderToString('\\frac{a}{b}')")
        assert set(page.evaluate("[...document.fonts].map(font => font.status)")) == {"loaded"}


def test_the_page_reaches_neither_a_server_nor_a_file(tmp_path):
    picture = tmp_path / "picture.svg"
    picture.write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    with socket.create_server(("127.0.0.1", 0)) as server, closing(PipedPage("")) as page:
        urls = [picture.as_uri(), f"http://127.0.0.1:{server.getsockname()[1]}/"]
        for url in urls:
            assert page.evaluate(f"({EMBED})({json.dumps(url)})") == ["rejected", "rejected"]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_chromium_is_sought_in_the_variable_then_the_path_then_the_downloads(tmp_path, monkeypatch):
    monkeypatch.delenv("PAGEMILL_CHROMIUM", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    program(tmp_path / "bin/chromium")
    assert find_chromium() is None

    program(tmp_path / "chromium_headless_shell-999/chrome-linux/headless_shell")
    newest = program(tmp_path / "chromium_headless_shell-1260/linux64/chrome-headless-shell")
    assert find_chromium() == newest

    packaged = program(tmp_path / "bin/chromium-headless-shell")
    assert find_chromium() == packaged

    monkeypatch.setenv("PAGEMILL_CHROMIUM", str(newest))
    assert find_chromium() == newest


@pytest.mark.parametrize(
    ("variable", "find"), [("PAGEMILL_CHROMIUM", find_chromium), ("PAGEMILL_KATEX", find_katex)]
)
def test_a_wrong_variable_is_named_rather_than_ignored(variable, find, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, str(tmp_path / "absent"))
    assert find() is None
    with pytest.raises(UserError, match=variable):
        PipedPage("")


def test_a_browser_that_cannot_start_gets_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("PAGEMILL_CHROMIUM", str(program(tmp_path / "broken")))
    with pytest.raises(UserError, match=r"\A.* did not start .*\Z"):
        PipedPage("")
