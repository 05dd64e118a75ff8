"""Tables, formulas, listings and fonts."""

import ast
import re
from collections import Counter
from decimal import Decimal
from itertools import product
from random import Random

import pytest

from benchmarks.browser import open_page
from pagemill.engine.consensus.convention import conform
from pagemill.engine.document import Block
from pagemill.engine.errors import UserError
from pagemill.engine.synth import fonts
from pagemill.engine.synth.chemistry import draw_reaction
from pagemill.engine.synth.formulas import draw_formula
from pagemill.engine.synth.listings import draw_listing
from pagemill.engine.synth.tables import draw_cells
from pagemill.engine.synth.text import corpus_of, writer


@pytest.mark.parametrize("kind", ["data", "financial", "text", "maths"])
def test_cells_tile_their_grid(kind):
    rng = Random(0)
    page = writer(rng, "en")
    for rows, columns, _ in product((1, 2, 5, 11, 14, 23, 60), (1, 2, 3, 5, 9), range(3)):
        cells = draw_cells(rng, page, rows, columns, kind)
        places = Counter(
            (cell.row + down, cell.column + across)
            for cell in cells
            for down, across in product(range(cell.rowspan), range(cell.colspan))
        )
        height, width = cells[0].rowspan + rows, cells[0].colspan + columns
        assert places == Counter(product(range(height), range(width)))
        assert {cell.row for cell in cells} == set(range(height))


def test_a_table_may_need_more_labels_than_there_are_words():
    page = writer(Random(0), "en", corpus_of(["The end of the road."]))
    cells = draw_cells(page.rng, page, 80, 30)
    assert max(cell.row for cell in cells) >= 80


def test_statements_add_up():
    for seed in range(60):
        rng = Random(seed)
        cells = draw_cells(rng, writer(rng, "en"), rng.randint(2, 40), 2, "financial")
        labels = {cell.row: cell.text for cell in cells if cell.column == 0}
        section = whole = 0
        for cell in (cell for cell in cells if cell.column == 2 and cell.row >= cells[0].rowspan):
            amount = Decimal(re.sub(r"[^\d.]", "", cell.text) or 0)
            amount *= -1 if cell.text.startswith(("(", "-")) else 1
            if labels[cell.row] == "Subtotal":
                assert amount == section
                section = 0
            elif labels[cell.row] != "Total":
                section, whole = section + amount, whole + amount
        assert (labels[cell.row], amount) == ("Total", whole)


def atoms(side):
    counts = Counter()
    for times, formula in re.findall(r"(\d*)\\mathrm\{([^+ ]*)\}", side):
        formula = re.sub(r"\((\w+)\)(\d)", lambda m: m[1] * int(m[2]), re.sub("[_{}]", "", formula))
        for element, count in re.findall(r"([A-Z][a-z]?)(\d*)", formula):
            counts[element] += int(times or 1) * int(count or 1)
    return counts


def test_reactions_are_balanced():
    for seed in range(300):
        left, _, right = draw_reaction(Random(seed)).split()
        assert atoms(left) == atoms(right) != Counter()


def test_listings_keep_to_their_length_and_python_parses():
    drawn = [(seed % 30 + 1, *draw_listing(Random(seed), seed % 30 + 1)) for seed in range(500)]
    assert len({language for _, language, _ in drawn}) >= 5
    for lines, language, source in drawn:
        assert source and len(source.split("\n")) <= lines
        assert source.count("{") == source.count("}")
        if language == "python":
            ast.parse(source)


def test_the_browser_loads_every_font_and_renders_every_formula():
    formulas = [
        draw_formula(Random(seed), kind) for seed in range(500) for kind in (None, "inline")
    ]
    blocks = tuple(Block("1", "formula", formula) for formula in formulas)
    assert conform(blocks) == blocks
    with open_page(fonts.font_sheet()) as page:
        assert page.evaluate("[...document.fonts].every(font => font.status === 'loaded')")
        page.evaluate("all => all.forEach(f => katex.renderToString(f, {strict: true}))", formulas)


def test_only_named_fonts_with_ink_count():
    assert fonts.lacking(fonts.pick_font(Random(0), "en"), "a 中\ue123") == {"中", "\ue123"}
    assert fonts.lacking("serif", "a") == {"a"}
    # Micro Hei maps this sign to an empty glyph, which hides that of the font behind it.
    assert fonts.lacking("'Pagemill Micro Hei', 'Pagemill DejaVu Sans'", "℃") == {"℃"}


def test_a_missing_font_is_named_with_its_package(monkeypatch):
    rest = {name: face for name, face in fonts.require_fonts().items() if name != "PTSans-Bold"}
    monkeypatch.setattr(fonts, "_installed", lambda: rest)
    with pytest.raises(UserError, match=r"\(PT Sans\): run `.* install .*font[\w-]+`"):
        fonts.require_fonts()
