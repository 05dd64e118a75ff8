import os
import re
import subprocess
import sys
from pathlib import Path
from random import Random
from statistics import median

import pytest
from lxml import html

from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.formats.markdown import block_markdown, parse_markdown, write_markdown
from pagemill.engine.identity import digest
from pagemill.engine.synth.compile import compile_page, open_compiler
from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import NAMES, Wanted, check_wanted, page_program
from pagemill.engine.synth.markup import bold, raised
from pagemill.engine.synth.parts import flow, row
from pagemill.engine.synth.text import LANGUAGES, corpus_of, writer

DOCS = Path(__file__).parents[3] / "docs" / "synthesis.md"
DOCUMENTS = [name for name in NAMES if not name.startswith("chart")]
HEBREW = (
    "הספרייה העירונית תעבור בקיץ הקרוב לבניין חדש ליד הכיכר המרכזית. "
    "הקוראים מתבקשים לשמור את הספרים בבית עד לפתיחה מחדש. "
    "בבניין החדש יהיו חדרי לימוד שקטים ופינה גדולה לילדים."
)


@pytest.fixture(scope="module")
def compiler():
    with open_compiler() as opened:
        yield opened


def draft():
    rng = Random(1)
    page = Draft(rng, writer(rng, "en"), "test", 1, frozenset())
    page.set_style()
    return page


def printed(element):
    """An element's text, spelt as a target spells it."""
    for maths in element.xpath(".//*[@data-maths='inline']"):
        maths.text = f"${maths.text}$"
    for mark in element.iter("sup"):
        mark.text = f"$^{{{mark.text}}}$"
    return element.text_content().strip()


@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_html_says_what_the_blocks_say_and_in_their_order(name):
    looks = set()
    for seed in range(8):
        program = page_program(seed, Wanted((name,), (LANGUAGES[seed % 4],)))
        elements = html.fromstring(f"<main>{program.html}</main>").xpath("//*[@data-block]")
        assert [each.get("data-block") for each in elements] == [b.id for b in program.blocks]
        for element, block in zip(elements, program.blocks, strict=True):
            if block.kind == "table":
                assert list(map(printed, element.iter("td"))) == [c.text for c in block.cells]
            elif block.kind not in ("figure", "chart", "seal"):
                assert printed(element) == block.text.strip()
        looks.add((program.width, program.height, program.attributes["columns"]))
    assert len(looks) > 1


def test_pages_compile_and_reach_the_foot_of_the_paper(compiler):
    depths, rejects = [], []
    for seed, (name, language) in enumerate((n, each) for n in DOCUMENTS for each in LANGUAGES):
        try:
            page = compile_page(compiler, page_program(seed, Wanted((name,), (language,))), 96)
        except Rejected as why:
            rejects.append((name, language, why))
            continue
        body = (b for b in page.blocks if b.kind not in ("footer", "page_number"))
        depths.append(max(y for block in body for _, y in block.outline) / page.height)
    assert len(rejects) <= 2, rejects
    assert median(depths) > 0.88


def test_english_articles_are_full_pages(compiler):
    programs = [page_program(seed, Wanted(("article",), ("en",))) for seed in range(10)]
    pages = [compile_page(compiler, program, 96) for program in programs]
    assert sum(len(write_markdown(page.blocks)) >= 2500 for page in pages) >= 9


def test_a_right_to_left_page_starts_in_its_right_column(compiler):
    wanted = Wanted(("contract",), ("he",), columns=2)
    page = compile_page(compiler, page_program(3, wanted, corpus_of([HEBREW], "he")), 96)
    first, *_, last = (b for b in page.blocks if re.match(r"\d+\.\d ", b.text))
    assert first.outline[0][0] > page.width / 2 > last.outline[0][0]


def test_another_process_draws_the_same_program():
    script = (
        "from pagemill.engine.identity import digest;"
        "from pagemill.engine.synth.families import *;"
        "print(digest([page_program(2**60, Wanted((n,))).html for n in NAMES[:13]]))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.strip() == digest([page_program(2**60, Wanted((n,))).html for n in DOCUMENTS])
    assert page_program(5) != page_program(5 + 2**59)


def test_one_seed_gives_a_chart_and_its_twin():
    full, bare = (page_program(4, Wanted((name,))) for name in ("chart", "chart-structure"))
    assert (full.width, full.height) == (bare.width, bare.height)
    assert len(full.blocks[0].cells) == len(bare.blocks[0].cells)
    assert full.html != bare.html


@pytest.mark.parametrize(
    "wanted",
    [
        Wanted(elements=("seal", "table")),
        Wanted(columns=2, elements=("formula", "footnote", "header")),
        Wanted(columns=3, languages=("zh-Hant",), elements=("figure", "caption")),
        Wanted(elements=("code", "list", "page_number", "footer")),
    ],
)
def test_wishes_are_granted(wanted):
    for seed in range(12):
        program = page_program(seed, wanted)
        assert {block.kind for block in program.blocks} >= set(wanted.elements)
        assert program.attributes["language"] in (wanted.languages or LANGUAGES)
        assert wanted.columns in (None, int(program.attributes["columns"]))


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (Wanted(("artcle",)), "no template called artcle; choose from article"),
        (Wanted(languages=("fr",)), "no language called fr"),
        (Wanted(elements=("tabel",)), "no element called tabel"),
        (Wanted(("slide",), elements=("seal",)), "try form, receipt, contract"),
        (Wanted(columns=9), "9 columns; ask for less"),
    ],
)
def test_an_impossible_wish_is_refused(wanted, message):
    with pytest.raises(UserError, match=message):
        check_wanted(wanted)


def test_the_target_follows_the_layout_and_text_stays_text():
    page = draft()
    last, _unused = page.item("<b>two</b>"), page.text("never placed")
    first = page.text(bold("One"), raised("1"))
    program = page.finish(page.body(flow(row(first, last))))
    assert [block.text for block in program.blocks] == ["One$^{1}$", "<b>two</b>"]
    assert "&lt;b&gt;two" in program.html
    assert "never" not in program.html


def test_a_price_cannot_pair_with_a_raised_mark():
    with pytest.raises(Rejected, match="ambiguous_maths"):
        draft().text("It costs $5.", raised("1"))


def test_the_documented_family_works(compiler, tmp_path):
    source = re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)[0]
    (tmp_path / "memo.py").write_text(source)
    wanted = Wanted(("memo",), ("en",), columns=2, elements=("list",))
    program = page_program(1, wanted, extra=[f"{tmp_path / 'memo.py'}:memo"])
    kinds = [block.kind for block in compile_page(compiler, program, 96).blocks]
    assert program.attributes["template"] == "memo"
    assert kinds[:2] == ["title", "text"]
    assert "list" in kinds


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("def mine(page:", "mine", "cannot load .*SyntaxError"),
        ("", "mine", "no function called mine"),
        ("def mine(page): pass", "mine", "return page.finish"),
        ("def mine(page): 1 / 0", "mine", "mine failed: ZeroDivisionError"),
        ("def slide(page): pass", "slide", "two families are called slide"),
    ],
)
def test_a_broken_family_gets_one_line(tmp_path, source, name, message):
    (tmp_path / "own.py").write_text(source)
    with pytest.raises(UserError, match=message):
        page_program(1, Wanted((name,)), extra=[f"{tmp_path / 'own.py'}:{name}"])


@pytest.mark.parametrize("language", ["en", "zh-Hans"])
def test_ticks_and_page_numbers_are_not_read_back_as_bullets(language):
    for seed in range(40):
        for block in page_program(seed, Wanted(("form",), (language,))).blocks:
            written = block_markdown(block)
            assert "".join(map(block_markdown, parse_markdown(written))) == written
