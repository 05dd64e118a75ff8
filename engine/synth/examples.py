"""Three short sample documents, so that a first run needs no input.

Their words are written out rather than drawn from the grammar, so no synthetic page repeats them.
"""

from html import escape
from itertools import count
from pathlib import Path
from random import Random
from typing import Literal

from pagemill.engine.degrade.shots import Parameters
from pagemill.engine.degrade.views import make_view, original
from pagemill.engine.document import Block, Cell, ViewCapture
from pagemill.engine.images import decode, encode_png
from pagemill.engine.synth.compile import Compiler, compile_page, open_compiler, print_pdf
from pagemill.engine.synth.fonts import pick_font
from pagemill.engine.synth.markup import table_html
from pagemill.engine.synth.programs import Program

_DPI = 150
_SEVERITY = 0.2
_A5 = 559, 794
_CSS = """
& { padding: 56px; color: #111; }
div { margin-bottom: 0.6em; }
.title { font-size: 1.5em; font-weight: bold; line-height: 1.25; }
table { min-width: 75%; margin: auto; border-collapse: collapse; border-block: 2px solid; }
td { padding: 0.2em 0.5em; }
.th { font-weight: bold; border-bottom: 1px solid; }
td + td { text-align: right; }
"""

_RAINFALL = (
    ("Station", "April", "May"),
    ("Hill Farm", "82", "64"),
    ("Old Mill", "71", "58"),
    ("Harbour", "49", "37"),
)
_REPORT = (
    Block("title", "title", "Spring rainfall in the valley"),
    Block(
        "summary",
        "text",
        "Volunteers read three rain gauges every morning from the start of April to the end "
        "of May. Both months were wetter than usual, and the high ground received far more "
        "rain than the coast. The table gives each total in millimetres.",
    ),
    Block(
        "totals",
        "table",
        cells=tuple(
            Cell(row, column, text)
            for row, texts in enumerate(_RAINFALL)
            for column, text in enumerate(texts)
        ),
    ),
    Block(
        "outlook",
        "text",
        "The reservoir is now full for the first time in four years, so the council does not "
        "expect to limit the use of water this summer. Readings will continue until the "
        "autumn, when a fourth gauge will be placed beside the school.",
    ),
)
_NOTICE = (
    Block("title", "title", "The library is moving"),
    Block(
        "move",
        "text",
        "The town library will close on Friday while its books are carried across the square "
        "to the old corn exchange. The new rooms are brighter and twice as large, with a lift "
        "to the upper floor and a quiet corner for study.",
    ),
    Block(
        "loans",
        "text",
        "Please keep any books that you have borrowed until we open again in three weeks. "
        "No fines will be charged during the move, and every reservation will hold its place "
        "in the queue.",
    ),
    Block(
        "help",
        "text",
        "We still need people to pack boxes and label shelves. If you can spare a morning, "
        "leave your name at the front desk.",
    ),
)
_RECIPE = (
    Block("title", "title", "A plain country loaf"),
    Block(
        "mix",
        "text",
        "Stir the flour, salt and yeast together in a wide bowl, then add warm water until no "
        "dry patches remain. Cover the dough with a damp cloth and leave it overnight in a "
        "cool kitchen.",
    ),
    Block(
        "shape",
        "text",
        "In the morning, fold the edges towards the middle and turn the ball over. Let it "
        "rest for an hour while a heavy pot grows hot in the oven.",
    ),
    Block(
        "bake",
        "text",
        "Bake the loaf for thirty minutes under the lid and fifteen more without it. The bread "
        "is ready when the crust is dark and the base sounds hollow. Wait until it has cooled "
        "before you cut the first slice.",
    ),
)


def write_examples(folder: Path) -> None:
    with open_compiler() as compiler:
        documents = {
            "report.pdf": print_pdf(compiler, _program(_REPORT, "serif")),
            "scan.png": encode_png(decode(_capture(compiler, _program(_NOTICE, "serif"), "scan"))),
            "photo.jpg": _capture(compiler, _program(_RECIPE, "sans"), "photo"),
        }
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in documents.items():
        (folder / name).write_bytes(content)


def _program(blocks: tuple[Block, ...], look: Literal["serif", "sans"]) -> Program:
    html = "".join(
        f'<div data-block="{block.id}" class="{block.kind}">'
        f"{table_html(block.cells, None) if block.cells else escape(block.text)}</div>"
        for block in blocks
    )
    font = f"& {{ font: 20px/1.4 {pick_font(Random(1), 'en', look)}; }}"
    return Program(blocks, html, font + _CSS, *_A5)


def _capture(compiler: Compiler, program: Program, capture: ViewCapture) -> bytes:
    page = compile_page(compiler, program, _DPI)
    clean = original(decode(page.image), page.blocks)
    views = (make_view(clean, capture, seed, _SEVERITY) for seed in count(1))
    return next(view.image for view in views if capture != "photo" or _is_easy(view.parameters))


def _is_easy(photo: Parameters) -> bool:
    """Upright and evenly lit, so that a first run's readers agree on it."""
    level = abs(float(photo["roll"])) < 1 and abs(float(photo["yaw"])) < 4
    return level and photo["sheet"] in ("flat", "bent") and photo["shadow"] == "none"
