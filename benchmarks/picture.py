"""The README's picture: one card of a report's gallery, for a synthetic page and its photograph.

python -m benchmarks.picture docs/output.jpg
"""

import tempfile
from argparse import ArgumentParser
from pathlib import Path

from benchmarks.browser import open_page
from pagemill.engine.degrade.pages import degrade_page
from pagemill.engine.degrade.shots import read_assets
from pagemill.engine.degrade.views import Rig
from pagemill.engine.document import Page
from pagemill.engine.recipe import Degrade, Synth
from pagemill.engine.report.html import write_report
from pagemill.engine.run import Run, write_ledger
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.shards import Outcome, commit, finished
from pagemill.engine.store import Store
from pagemill.engine.synth.compile import open_compiler
from pagemill.engine.synth.pages import synthetic_page

PAGE = Synth(templates=("textbook",), languages=("en",), elements=("table", "formula"))
PHOTO = Degrade(weights={"photo": 1.0})


def report_of(seed: int, view_seed: int, store: Store) -> str:
    with open_compiler() as compiler:
        made = synthetic_page(compiler, seed, PAGE, None)
    rig = Rig(read_assets((), ()), None, PHOTO.outline_points)
    pages = {
        "page": Outcome([made.page], {made.page.id: made.image}),
        "view": degrade_page(made.page, made.image, PHOTO, view_seed, rig),
    }
    commit(store, "work", Page, pages)
    refs = [ref for each in finished(store, "work", pages).values() for ref in each.refs]
    run = Run(max_pages=0, examples=[*map(Labelled, refs)])
    write_ledger(store, run, [])
    write_report(store, run)
    return store.read(run.report).decode()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=5)
    parser.add_argument("--view-seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report = report_of(options.seed, options.view_seed, Store(Path(folder)))
    with open_page() as page:
        page.set_viewport_size({"width": 1632, "height": 1200})
        page.set_content(report)
        page.add_style_tag(content="body { max-width: none } .example { border-radius: 0 }")
        page.evaluate("document.fonts.ready")
        page.locator(".example").screenshot(path=options.out, quality=86)


if __name__ == "__main__":
    main()
