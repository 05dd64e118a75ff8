"""A browser that is killed says nothing about the page that it showed."""

import psutil
import pytest

from pagemill.engine.devtools import Killed, PipedPage
from pagemill.engine.errors import Outage
from pagemill.engine.recipe import Splits, Synth
from pagemill.engine.synth.compile import open_compiler
from pagemill.engine.synth.html.pages import html_pages, open_reader
from pagemill.engine.synth.pages import synthetic_page


def kill_before(monkeypatch, *plan):
    """Each entry is a DevTools method, and which of Chromium's processes dies just before it."""
    call, waiting = PipedPage.call, list(plan)

    def killing(page, method, **params):
        if waiting and method == waiting[0][0]:
            wanted, top = waiting.pop(0)[1], psutil.Process(page._process.pid)
            for each in [top, *top.children(recursive=True)]:
                if wanted in " ".join(each.cmdline()):
                    each.kill()
        return call(page, method, **params)

    monkeypatch.setattr(PipedPage, "call", killing)
    return waiting


def test_a_seed_keeps_its_page_or_the_run_stops(monkeypatch):
    settings = Synth(languages=("en",), dpi=72)
    with open_compiler() as compiler:
        expected = synthetic_page(compiler, 1, settings, None)
        renderer = "Page.printToPDF", "--type=renderer"
        waiting = kill_before(monkeypatch, renderer, ("Target.createTarget", ""), renderer)
        assert synthetic_page(compiler, 1, settings, None) == expected and not waiting

        waiting += [("Page.printToPDF", "")] + [("Target.createTarget", "")] * 4
        with pytest.raises(Killed, match="run again"):
            synthetic_page(compiler, 1, settings, None)


def test_an_html_file_keeps_its_pages(monkeypatch, tmp_path):
    (path := tmp_path / "a.html").write_text("<p>The harbour board agreed.")
    with open_reader() as reader:
        expected = html_pages(reader, path, 72, Splits())
        waiting = kill_before(monkeypatch, ("Page.captureScreenshot", "--type=renderer"))
        assert html_pages(reader, path, 72, Splits()) == expected
    assert expected.records and not waiting


def test_a_page_that_crashes_by_itself_is_not_taken_for_killed():
    page = PipedPage("")
    with pytest.raises(Outage, match="crashed"):
        page.call("Page.crash")
    page.close()
