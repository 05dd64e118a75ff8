import os
import re
import subprocess
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from statistics import median

import numpy as np
import pytest

from pagemill.engine.document import FURNITURE, Block, Cell
from pagemill.engine.errors import Rejected
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.geometry import bounds, share_inside
from pagemill.engine.images import decode, grey
from pagemill.engine.synth.compile import compile_page, open_compiler, toolchain
from pagemill.engine.synth.programs import Program, page_program
from pagemill.engine.synth.styles import A6, Style

STYLE = Style(*A6, margin=36, font_size=15, font="Liberation Sans", title_font="Liberation Sans")
SEEDS = range(20)


@pytest.fixture(scope="module")
def compiler():
    with open_compiler() as compiler:
        yield compiler


@pytest.fixture(scope="module")
def pages(compiler):
    pages = {}
    for seed in SEEDS:
        with suppress(Rejected):
            pages[seed] = compile_page(compiler, page_program(seed), 96)
    return pages


def program_of(*blocks: Block) -> Program:
    return Program(tuple(replace(b, id=f"b{i}") for i, b in enumerate(blocks)), STYLE)


def text(content: str, kind="text") -> Block:
    return Block("", kind, content)


def read(image: bytes) -> str:
    return subprocess.run(
        ["tesseract", "-", "-", "--psm", "6"],
        input=image,
        capture_output=True,
        check=True,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
    ).stdout.decode()


def region(block: Block) -> tuple[slice, slice]:
    left, top, right, bottom = map(int, bounds(block.outline))
    return slice(top, bottom), slice(left, right)


def test_few_pages_are_rejected_and_the_rest_are_filled(pages):
    assert len(pages) >= 0.95 * len(SEEDS)
    depths = [
        max(bounds(b.outline).bottom for b in page.blocks if b.kind not in FURNITURE) / page.height
        for page in pages.values()
    ]
    assert median(depths) > 0.8
    assert min(depths) > 0.6


def test_the_target_is_the_programs(pages):
    for seed, page in pages.items():
        assert write_markdown(page.blocks) == write_markdown(page_program(seed).blocks)


def test_outlines_hold_all_the_ink_and_touch_it_on_every_side(pages):
    for page in pages.values():
        levels = grey(decode(page.image)).astype(int)
        assert levels.shape == (page.height, page.width)
        ink = abs(levels - np.median(levels)) > 8
        for block in page.blocks:
            inside = ink[region(block)]
            assert all(edge.any() for edge in (inside[0], inside[-1], inside[:, 0], inside[:, -1]))
            inside[:] = False
        assert not ink.any()


def test_outlines_are_apart_and_in_reading_order(pages):
    for page in pages.values():
        boxes = [bounds(block.outline) for block in page.blocks]
        for earlier, later in combinations(boxes, 2):
            assert share_inside(earlier, later) == 0
            assert later.top >= earlier.bottom or later.left >= earlier.right


def test_hiding_a_block_changes_only_its_outline(compiler):
    cells = (Cell(0, 0, "Sum", colspan=2), Cell(1, 0, "$x^{2}$"), Cell(1, 1, "4"))
    program = program_of(
        text("Heading", "title"),
        text(r"\sum_{i=1}^{N} \frac{a}{b} \tag{3}", "formula"),
        Block("", "table", cells=cells),
        text("A bullet", "list"),
    )
    page = compile_page(compiler, program, 150)
    for block in page.blocks:
        element = compiler.page.locator(f"[data-block={block.id}]")
        element.evaluate("element => element.style.visibility = 'hidden'")
        change = grey(decode(compiler.page.screenshot())).astype(int) - grey(decode(page.image))
        element.evaluate("element => element.style.visibility = ''")
        assert change[region(block)].max() > 100
        change[region(block)] = 0
        assert abs(change).max() <= 8


def test_a_page_does_not_depend_on_what_came_before(compiler, pages):
    compile_page(compiler, program_of(text("Another size")), 200)
    for seed in list(pages)[2::-1]:
        assert compile_page(compiler, page_program(seed), 96) == pages[seed]


def test_tesseract_finds_the_targets_words(compiler, pages):
    plain = [seed for seed in pages if page_program(seed).style.rules in ("none", "booktabs")]
    for seed in plain[:3]:
        page = compile_page(compiler, page_program(seed), 150)
        target = write_markdown([block for block in page.blocks if block.kind != "formula"])
        prose = re.sub(r"<[^>]+>", " ", INLINE_MATHS.sub(" ", target))
        wanted, found = (Counter(re.findall(r"\w{3,}", t)) for t in (prose, read(page.image)))
        assert (wanted & found).total() >= 0.95 * wanted.total()


def test_markup_and_prices_stay_text_and_numbers_are_printed_once(compiler):
    lines = ["<b>bold</b> &amp; <script>", "From $5 to $6", "7. Seventh item", "Page 12"]
    blocks = map(text, lines, ["text", "text", "list", "page_number"])
    page = compile_page(compiler, program_of(*blocks), 200)
    assert [line for line in read(page.image).splitlines() if line] == lines


@pytest.mark.parametrize(
    ("reason", "blocks"),
    [
        ("overflow", [text("A line.")] * 40),
        ("overflow", [text("A long paragraph. " * 200)]),
        ("overflow", [text("w" * 60)]),
        ("overflow", [text("+".join("x" * 40), "formula")]),
        ("overflow", [Block("", "table", cells=tuple(Cell(0, i, "wide") for i in range(12)))]),
        ("overlap", [text("+".join("x" * 11) + r"\tag{100}", "formula")]),
        ("overlap", [text("One header", "header"), text("Another", "header")]),
        ("maths_error", [text(r"\frac{1}{", "formula")]),
        ("maths_error", [text(r"Inline $\nonsense$ maths")]),
        ("maths_error", [text(r"\includegraphics{plot.png}", "formula")]),
        ("missing_glyph", [text("Snow 雪")]),
        ("missing_glyph", [text("soft\N{SOFT HYPHEN}hyphen")]),
        ("missing_glyph", [text(r"\text{雪}", "formula")]),
        ("invisible", [text(r"\phantom{x}", "formula")]),
    ],
)
def test_an_inexact_page_is_rejected(compiler, reason, blocks):
    with pytest.raises(Rejected) as rejection:
        compile_page(compiler, program_of(*blocks), 96)
    assert rejection.value.reason == reason


def test_a_font_that_failed_to_load_rejects_the_page(compiler):
    compiler.page.evaluate(
        "void document.fonts.add(window.bad = new FontFace('Bad', new Int8Array(9)))"
    )
    try:
        with pytest.raises(Rejected, match="font_not_loaded"):
            compile_page(compiler, program_of(text("Words")), 96)
    finally:
        compiler.page.evaluate("document.fonts.delete(window.bad)")


def test_the_toolchain_names_the_running_browser_and_no_path(compiler):
    versions = toolchain()
    assert versions["chromium"] == compiler.page.context.browser.version
    assert not any("/" in version for version in versions.values())
