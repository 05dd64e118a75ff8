"""The page that a family is writing. One call makes a block's HTML and its target together."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from importlib.resources import files
from random import Random

from pagemill.engine.document import Block, Cell, Kind
from pagemill.engine.formats.markdown import block_markdown
from pagemill.engine.synth import styles
from pagemill.engine.synth.drawn import Drawn
from pagemill.engine.synth.markup import Run, code_html, join_runs, table_html
from pagemill.engine.synth.parts import NOTHING, Part, element, join, stack
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import Face, Paper, Rules, Style
from pagemill.engine.synth.text import Writer

_TEMPLATE = (files("pagemill.engine.synth") / "templates" / "page.css").read_text("utf-8")
_RULES = re.findall(r"^((?:\.([\w-]+))?.*})$", _TEMPLATE, re.MULTILINE)  # with their first class
_CLASSES = re.compile(r' class="([^"]*)"')


class Draft:
    """`look` names classes of `templates/page.css` or of `add_css`; `css` is an inline style."""

    style: Style

    def __init__(
        self, rng: Random, writer: Writer, template: str, columns: int, needs: frozenset[Kind]
    ) -> None:
        self.rng = rng
        self.writer = writer
        self.template = template
        self.columns = columns
        self.needs = set(needs)  # kinds that must be on the page, and are not yet
        self.chinese = styles.is_chinese(writer.language)
        self.space = "" if self.chinese else " "  # between sentences
        self.colon = "：" if self.chinese else ": "
        self._made = 0
        self._css: list[str] = []
        self.first_number = rng.choice((1, 1, 2, 3, 4, 6))  # of each series, such as the tables
        self.counts: Counter[str] = Counter()

    def set_style(
        self,
        papers: Sequence[Paper] = (styles.A4, styles.LETTER),
        margin: tuple[int, int] = (56, 88),
        size: tuple[float, float] = (13, 15),
        faces: Sequence[Face] = ("serif", "sans"),
        title_faces: Sequence[Face] = ("serif", "sans"),
        accents: Sequence[str] = styles.SOBER,
        tints: Sequence[str] = styles.WHITE,
        rules: Sequence[Rules] = styles.RULES,
        leading: tuple[float, float] = (1.25, 1.5),
        bookish: float = 0.5,
    ) -> Style:
        """Draws from each choice and range. `bookish` is the chance of justifying and indenting."""
        self.style = styles.draw_style(
            self.rng,
            self.writer.language,
            *(papers, margin, size, faces, title_faces, accents, tints, rules, leading, bookish),
        )
        return self.style

    def add_css(self, rules: str) -> None:
        self._css.append(rules)

    @property
    def width(self) -> int:
        """Inside the margins, as is `height`."""
        return self.style.width - 2 * self.style.margin

    @property
    def height(self) -> int:
        return self.style.height - 2 * self.style.margin

    def column_width(self, columns: int | None = None, width: float | None = None) -> float:
        gap = self.style.gap
        return ((width or self.width) + gap) / (columns or self.columns) - gap

    def chance(self, probability: float, *kinds: Kind) -> bool:
        """True that often, and always if the page still needs one of the kinds."""
        return self.rng.random() < probability or not self.needs.isdisjoint(kinds)

    def next_number(self, series: str) -> int:
        self.counts[series] += 1
        return self.first_number + self.counts[series] - 1

    def labelled(self, term: str) -> str:
        """A fixed word and its colon."""
        return self.writer.term(term) + self.colon

    def text(
        self,
        *runs: str | Run,
        kind: Kind = "text",
        look: str = "",
        css: str = "",
        keep: bool = False,
    ) -> Part:
        """A block of words. With `keep`, a flow drops it if it drops the block that follows."""
        run = join_runs(runs)
        block = Block("", kind, run.text.strip())
        # The target's spelling decides, so that the two cannot disagree about a bullet.
        if kind == "list" and block_markdown(block).startswith("- "):
            look += " bullet"
        return self._add(block, run.html, look, css, "data-keep" * keep) if block.text else NOTHING

    def paragraph(self, *runs: str | Run, look: str = "", css: str = "") -> Part:
        return self.text(*runs, look=f"prose {look}", css=css)

    def title(self, *runs: str | Run, size: float = 1.15, look: str = "", css: str = "") -> Part:
        # In steps, since the browser loads a font anew for each size that it has not met.
        css = f"font-size:{round(20 * size) / 20}em;{css}"
        return self.text(*runs, kind="title", look=look, css=css, keep=True)

    def item(self, *runs: str | Run, look: str = "", css: str = "") -> Part:
        """One item of a list. It gets a bullet unless it starts with a number such as `2.`."""
        return self.text(*runs, kind="list", look=look, css=css)

    def formula(self, latex: str, look: str = "", css: str = "") -> Part:
        html = f'<div data-maths="display">{escape(latex)}</div>'
        return self._add(Block("", "formula", latex), html, look, css)

    def table(
        self,
        cells: Sequence[Cell],
        rules: Rules | None = None,
        head: int | None = None,
        look: str = "",
        css: str = "",
    ) -> Part:
        block = Block("", "table", cells=tuple(sorted(cells, key=lambda c: (c.row, c.column))))
        return self._add(block, table_html(cells, head), f"{rules or self.style.rules} {look}", css)

    def code(
        self, language: str, source: str, theme: str = "default", look: str = "", css: str = ""
    ) -> Part:
        block = Block("", "code", source.strip("\n"), language=language)
        return self._add(block, code_html(language, block.text, theme), look, css)

    def picture(
        self, drawn: Drawn, width: float, height: float, look: str = "", css: str = ""
    ) -> Part:
        """A figure, chart or seal that was drawn at this size. A seal goes over what is there."""
        over = drawn.block.kind == "seal"
        css = f"width:{width:.0f}px;height:{height:.0f}px;{css}"
        part = self._add(drawn.block, drawn.html, f"picture {look}", css, "data-over" * over)
        return part if over else replace(part, pictured=height)

    def body(self, *parts: Part, look: str = "", css: str = "") -> Part:
        """A stack that fills the page inside its margins."""
        return stack(*parts, look=f"body {look}", css=css)

    def finish(self, *parts: Part) -> Program:
        whole = join(*parts)
        # The browser parses and matches each page's rules afresh, so unused ones are left out.
        used = set(" ".join(_CLASSES.findall(whole.html)).split())
        rules = (rule for rule, name in _RULES if name in used or not name)
        root = styles.style_css(self.style, self.writer.language, self.writer.direction)
        attributes = {
            "template": self.template,
            "language": self.writer.language,
            "columns": str(self.columns),
        }
        css = "\n".join((root, *rules, *self._css))
        return Program(
            whole.blocks, whole.html, css, self.style.width, self.style.height, attributes
        )

    def _add(self, block: Block, html: str, look: str, css: str, marks: str = "") -> Part:
        block = replace(block, id=f"b{self._made}")
        self._made += 1
        self.needs.discard(block.kind)
        marks = f'data-block="{block.id}" {marks}'.strip()
        return Part(element(html, f"{block.kind} {look}", css, marks), (block,))
