"""Labels' formulas, typeset ahead so that a page needs no script to show them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from markupsafe import Markup

from pagemill.engine.browser import katex_assets, open_page
from pagemill.engine.errors import UserError
from pagemill.engine.judging.render_blocks import MACROS

Formula = tuple[str, bool]  # LaTeX, and whether it is displayed

MOST_FORMULAS = 600
_LONGEST = 2_000  # characters
_DEFINES = re.compile(r"\\g?def(?![a-zA-Z])")  # a few definitions can expand to gigabytes
# Without `trust`, KaTeX writes no link, picture, class or style that a formula asks for.
_TYPESET = """([formulas, macros]) => formulas.map(([latex, displayMode]) => {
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
        # A run that needed no browser is not lost for want of one here.
        with suppress(UserError), open_page() as page:
            done = zip(wanted, page.evaluate(_TYPESET, [wanted, MACROS]), strict=True)
            return Typeset({each: Markup(html) for each, html in done}, Markup(katex_assets()[1]))
    return Typeset()
