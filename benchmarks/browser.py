"""A Playwright page, for the tests and scripts that look at what Pagemill writes."""

from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

from pagemill.engine.browser import FLAGS, page_source, require_chromium


@contextmanager
def open_page(style_sheet: str = "") -> Iterator[Page]:
    """Empty, with `katex` defined and the fonts of both style sheets loaded."""
    markup, script = page_source(style_sheet)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=require_chromium(), args=FLAGS) as browser,
    ):
        page = browser.new_page(offline=True, service_workers="block")
        page.route("**/*", lambda route: route.abort())
        page.set_content(markup)
        page.evaluate(script)
        yield page
