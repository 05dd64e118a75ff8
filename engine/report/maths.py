"""Labels' formulas, typeset ahead so that a page needs no script to show them."""

import json
import re
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field

from markupsafe import Markup

from pagemill.engine.browser import katex_assets
from pagemill.engine.devtools import PipedPage
from pagemill.engine.errors import Outage, UserError
from pagemill.engine.judging.render_blocks import MACROS

Formula = tuple[str, bool]  # LaTeX, and whether it is displayed

MOST_FORMULAS = 600
_LONGEST = 2_000  # characters
_DEFINES = re.compile(r"\\g?def(?![a-zA-Z])")  # a few definitions can expand to gigabytes
# Without `trust`, KaTeX writes no link, picture, class or style that a formula asks for.
_TYPESET = """(formulas, macros) => formulas.map(([latex, displayMode]) => {
    const options = {displayMode, macros: {...macros}, output: "html", maxSize: 10, strict: false};
    try { return katex.renderToString(latex, options); } catch { return ""; }
})"""


@dataclass(frozen=True)
class Typeset:
    html: dict[Formula, Markup] = field(default_factory=dict)  # the others are shown as LaTeX
    style: Markup = field(default_factory=Markup)


def typeset(formulas: Iterable[Formula]) -> Typeset:
    plain = (each for each in formulas if len(each[0]) <= _LONGEST and not _DEFINES.search(each[0]))
    if wanted := list(dict.fromkeys(plain))[:MOST_FORMULAS]:
        # A finished run is not lost for want of a browser.
        with suppress(UserError, Outage), closing(PipedPage("")) as page:
            html = page.evaluate(f"({_TYPESET})(...{json.dumps([wanted, MACROS])})")
            return Typeset(
                dict(zip(wanted, map(Markup, html), strict=True)), Markup(katex_assets()[1])
            )
    return Typeset()
