"""The system packages that a run needs. As a program, it prints what installs those it lacks."""

import sys
from collections.abc import Callable, Iterable
from functools import partial

from pagemill.engine.browser import chromium_version, require_katex
from pagemill.engine.errors import EXPECTED
from pagemill.engine.synth.fonts import require_fonts
from pagemill.engine.synth.text.wordnet import require_wordnet
from pagemill.engine.system import Missing, by_hand, install_command
from pagemill.flows.stages import Until, reaches
from pagemill.models.ocr import require_tesseract

Require = Callable[[], object]


def needs(until: Until, languages: Iterable[str]) -> dict[str, Require]:
    """`languages` are those of the recipe's Tesseract experts."""
    # Ingest turns pages with Tesseract's detector, and draws with these fonts where a PDF lacks
    # its own. Installed later, they would change pages whose readings were already paid for.
    wanted: dict[str, Require] = {
        "Tesseract": partial(require_tesseract, "+".join(["osd", *languages])),
        "fonts": require_fonts,
    }
    if reaches(until, "vote"):  # formulas are compared by their renderings
        wanted |= {"Chromium": chromium_version, "KaTeX": require_katex}
    if reaches(until, "synth"):
        wanted["WordNet"] = require_wordnet
    return wanted


def failure(require: Require) -> Exception | None:
    try:
        require()
    except EXPECTED as error:
        return error
    return None


if __name__ == "__main__":
    found = map(failure, needs("refine", ["eng"]).values())
    missing = [each for each in found if isinstance(each, Missing)]
    if rest := by_hand(missing):
        print("set-up: there is no apt or Homebrew here, so", rest, file=sys.stderr)
    print(install_command(missing))
