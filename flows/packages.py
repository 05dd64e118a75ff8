"""The system packages that a run needs. As a program, it prints what installs those it lacks."""

import sys
from collections.abc import Callable, Collection
from functools import partial

from pagemill.engine.browser import chromium_version, require_katex
from pagemill.engine.errors import EXPECTED
from pagemill.engine.synth.fonts import require_fonts
from pagemill.engine.synth.text.wordnet import require_wordnet
from pagemill.engine.system import Missing, by_hand, install_command
from pagemill.models.ocr import require_tesseract

Require = Callable[[], object]


def needs(languages: Collection[str], *, typesets: bool, writes: bool) -> dict[str, Require]:
    """To read these languages with Tesseract, to typeset pages, and to write their text."""
    wanted: dict[str, Require] = {}
    if languages:
        wanted["Tesseract"] = partial(require_tesseract, "+".join(languages))
    if typesets:
        wanted |= {"fonts": require_fonts, "Chromium": chromium_version, "KaTeX": require_katex}
    if writes:
        wanted["WordNet"] = require_wordnet
    return wanted


def failure(require: Require) -> Exception | None:
    try:
        require()
    except EXPECTED as error:
        return error
    return None


if __name__ == "__main__":
    found = map(failure, needs(["eng", "osd"], typesets=True, writes=True).values())
    missing = [each for each in found if isinstance(each, Missing)]
    if rest := by_hand(missing):
        print("set-up: there is no apt or Homebrew here, so", rest, file=sys.stderr)
    print(install_command(missing))
