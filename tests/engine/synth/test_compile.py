import os
import signal
from dataclasses import replace
from html import escape
from random import Random

import cv2
import numpy as np
import pypdfium2
import pytest

from pagemill.engine.document import Block, Cell
from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import bounds
from pagemill.engine.images import decode, grey
from pagemill.engine.synth import compile as compiling
from pagemill.engine.synth.compile import compile_page, open_compiler, rasterise, toolchain
from pagemill.engine.synth.families import NAMES, Wanted, page_program
from pagemill.engine.synth.fonts import pick_font
from pagemill.engine.synth.markup import table_html, text_html
from pagemill.engine.synth.programs import Program

PROSE = " ".join(f"word{number}" for number in range(60))
COLUMNS = "main { columns: 2; column-fill: auto; }"
PLATE = "position:absolute;left:0;top:0;width:70px;height:60px;background:#fff"


@pytest.fixture(scope="module")
def compiler():
    with open_compiler() as compiler:
        yield compiler


def text(content, kind="text", marks=""):
    inner = text_html(content)
    if kind == "formula":
        inner = f'<div data-maths="display">{escape(content)}</div>'
    return Block("", kind, content), inner, marks


def table(*cells):
    return Block("", "table", cells=cells), table_html(cells, None), ""


def program_of(*items, css="", flow=False, extra=""):
    blocks = tuple(replace(block, id=f"b{i}") for i, (block, _, _) in enumerate(items))
    html = "".join(
        f'<div data-block="b{i}" {marks}>{inner}</div>' for i, (_, inner, marks) in enumerate(items)
    )
    font = pick_font(Random(0), "en", "sans")
    css = f"& {{ padding: 30px; font: 15px/20px {font}; }} main {{ height: 200px; }} {css}"
    return Program(blocks, f"<main {'data-flow' * flow}>{html}</main>{extra}", css, 400, 260)


def changed_outside(compiler, program, page, name):
    """The pixels that hiding a block changes: all of them, and those outside its outlines."""
    _, scale = compiling.place_page(compiler.browser(), program)
    compiler.browser().evaluate(
        "document.querySelector('page-host').shadowRoot"
        f".querySelector('[data-block={name}]').style.visibility = 'hidden'"
    )
    pdf = compiling.print_page(compiler.browser(), program.width, program.height, scale)
    hidden = grey(rasterise(pdf, program.width, program.height, page.width / program.width))
    change = (cv2.absdiff(hidden, grey(decode(page.image))) > 24).astype(np.uint8)
    before = change.sum()
    for block in page.blocks:
        if block.id.split(".")[0] == name:
            cv2.fillPoly(change, [np.int32(block.outline)], 0)
    return before, change.sum()


@pytest.mark.parametrize("name", NAMES)
def test_hiding_a_block_changes_only_its_outline(compiler, name):
    for seed in range(5):
        try:
            program = page_program(seed, Wanted((name,)))
            page = compile_page(compiler, program, 96)
            break
        except Rejected:
            continue
    for block in {block.kind: block for block in page.blocks}.values():
        changed, outside = changed_outside(compiler, program, page, block.id.split(".")[0])
        assert changed and not outside, block


def test_the_printed_words_lie_where_the_screen_measured_them(compiler):
    program = program_of(text(PROSE), css=COLUMNS + "div { text-align: justify; }", flow=True)
    survey, pdf = compiler.lay_out(program)
    with pypdfium2.PdfDocument(pdf) as document:
        printed, height = document[0].get_textpage(), document[0].get_height()
        for part in survey.parts["b0"]:
            boxes = ([side * 0.75 for side in line.box] for line in part.lines)
            lines = [printed.get_text_bounded(x, height - b, r, height - y) for x, y, r, b in boxes]
            assert " ".join(lines).split() == " ".join(part.runs).split()


@pytest.mark.parametrize("paper", ["#fff", "#fc8", "linear-gradient(90deg, #fff, #9cf)"])
def test_an_outline_is_tight_on_any_paper(compiler, paper):
    plain = grey(decode(compile_page(compiler, program_of(text("Égypt")), 150).image))
    x, y, width, height = cv2.boundingRect((plain < 240).astype(np.uint8))
    program = program_of(text("Égypt"), css=f"& {{ background: {paper}; }}")
    [block] = compile_page(compiler, program, 150).blocks
    assert bounds(block.outline) == pytest.approx((x, y, x + width, y + height), abs=2)


@pytest.mark.parametrize("direction", ["ltr", "rtl"])
def test_a_paragraph_is_cut_where_its_column_ends(compiler, direction):
    prose = PROSE[:269] + " and $x^2$"
    program = program_of(text(prose), css=COLUMNS + f"& {{ direction: {direction}; }}", flow=True)
    first, second = compile_page(compiler, program, 96).blocks
    assert f"{first.text} {second.text}" == prose
    assert (bounds(first.outline).right < 200) == (direction == "ltr")
    assert (bounds(second.outline).left > 200) == (direction == "ltr")


def test_text_round_a_figure_leaves_the_figure_out(compiler):
    picture = '<svg width="150" height="70"><circle cx="60" cy="35" r="30"/></svg>'
    program = program_of((Block("", "figure"), picture, 'style="float:left"'), text(PROSE[:230]))
    page = compile_page(compiler, program, 96)
    assert cv2.pointPolygonTest(np.float32(page.blocks[1].outline), (90, 65), False) < 0
    assert changed_outside(compiler, program, page, "b1")[1] == 0


def test_a_seal_and_the_text_under_it_keep_their_own_words(compiler):
    marks = 'data-over style="position:absolute;left:40px;top:32px;color:#d00;border:2px solid"'
    page = compile_page(compiler, program_of(text("Signed today"), text("PAID", "seal", marks)), 96)
    assert [block.text for block in page.blocks] == ["Signed today", "PAID"]


def test_a_flow_drops_what_does_not_fit_from_page_and_target(compiler):
    kept = [text("First"), text("Second")]
    wide = [text("Caption", "caption", "data-keep"), text("+".join("x" * 40), "formula")]
    late = [text("Heading", "title", "data-keep"), text(PROSE * 2), text("Short")]
    page = compile_page(compiler, program_of(kept[0], *wide, kept[1], *late, flow=True), 96)
    assert [block.text for block in page.blocks] == ["First", "Second"]
    assert page.image == compile_page(compiler, program_of(*kept), 96).image


def inexact_programs():
    words = text("Some words")
    yield "overflow", program_of(*[words] * 20)
    yield "overflow", program_of(text("w" * 30), css="div { width: 80px; }")
    yield "clipped", program_of(words, css="main { height: 8px; overflow: hidden; }")
    yield "clipped", program_of(words, css="main { clip-path: inset(0 0 0 30px); }")
    yield "covered", program_of(words, extra=f'<p style="{PLATE}"></p>')
    yield "covered", program_of(words, css=f"&::after {{ content: ''; {PLATE} }}")
    yield "overlap", program_of(words, words, css="div { margin-bottom: -14px; }")
    yield "overlap", program_of(text("+".join("x" * 10) + r"\tag{1000}", "formula"))
    yield "invisible", program_of(words, css="& { color: #eee; }")
    yield "invisible", program_of(words, css="& { background: #111; }")
    yield "invisible", program_of(words, css="main { opacity: 0.1; }")
    yield "invisible", program_of(words, css="div { visibility: hidden; }")
    yield "invisible", program_of(text(r"\phantom{x}", "formula"))
    yield "stray_text", program_of(words, extra="More words")
    yield "text_mismatch", program_of((words[0], "Somewords", ""))
    yield "text_mismatch", program_of((words[0], "Some", ""))
    yield "text_mismatch", program_of((Block("", "text", "$x$"), "$x$", ""))
    yield (
        "text_mismatch",
        program_of((table(Cell(0, 0, "a", 1, 2))[0], *table(Cell(0, 0, "a"))[1:])),
    )
    yield "generated_text", program_of(words, css="div { text-transform: uppercase; }")
    yield "generated_text", program_of(words, css="div::before { content: 'Note'; }")
    yield "generated_text", program_of(words, css="div { display: list-item; list-style: decimal }")
    yield "missing_glyph", program_of(text("Old \U00013000"))
    yield "missing_glyph", program_of(words, css="& { font-family: Unknown; }")
    yield "missing_glyph", program_of(text(r"\text{雪}", "formula"))
    yield "maths_error", program_of(text(r"\frac{1}{", "formula"))
    yield "maths_error", program_of(text(r"\includegraphics{plot.png}", "formula"))
    yield "empty", program_of(text(PROSE * 3), flow=True)


@pytest.mark.parametrize(("reason", "program"), list(inexact_programs()))
def test_an_inexact_page_is_rejected(compiler, reason, program):
    with pytest.raises(Rejected) as rejection:
        compile_page(compiler, program, 96)
    assert rejection.value.reason == reason


def test_a_font_that_failed_to_load_rejects_the_page(compiler):
    compiler.browser().evaluate("void document.fonts.add(new FontFace('Bad', new Int8Array(9)))")
    with pytest.raises(Rejected, match="font_not_loaded"):
        compile_page(compiler, program_of(text("Words"), css="& { font-family: Bad; }"), 96)


def test_a_hung_or_old_browser_is_replaced_and_the_page_is_the_same(compiler, monkeypatch):
    program = program_of(text("Words and $x^2$"))
    expected, hung = compile_page(compiler, program, 96), compiler.browser()
    hung.patience = 0.2
    os.killpg(hung._process.pid, signal.SIGSTOP)
    assert compile_page(compiler, program, 96) == expected
    assert hung._process.poll() is not None

    old = compiler.browser()
    monkeypatch.setattr(compiling, "PAGES_FOR_A_BROWSER", 1)
    assert compile_page(compiler, program, 96) == expected
    assert old._process.poll() is not None


def test_the_toolchain_names_no_path():
    assert not any("/" in version for version in toolchain().values())
