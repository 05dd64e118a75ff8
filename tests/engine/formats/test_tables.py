import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagemill.engine.document import Cell
from pagemill.engine.formats.inline import escape_inline
from pagemill.engine.formats.otsl import parse_otsl, write_otsl
from pagemill.engine.formats.tables import (
    full_grid,
    parse_html_table,
    parse_pipe_table,
    write_html_table,
)

WORDS = ["a", "7", "中", "<b>", "&amp;", "|", "*", "**x**", "_", "`", "\\", "-", "$5", "$|x_1|<y$"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=3).map(" ".join)


@st.composite
def grids(draw, longest_span=4):
    height, width = draw(st.integers(1, 6)), draw(st.integers(1, 6))
    free = {(row, column) for row in range(height) for column in range(width)}
    cells = []
    while free:
        row, column = min(free)
        room = next(n for n in range(1, 8) if (row, column + n) not in free)
        rowspan = draw(st.integers(1, min(longest_span, height - row)))
        colspan = draw(st.integers(1, min(longest_span, room)))
        free -= {(row + r, column + c) for r in range(rowspan) for c in range(colspan)}
        cells.append(Cell(row, column, draw(TEXTS), rowspan, colspan))
    return tuple(cells)


def texts(cells):
    return [(cell.row, cell.column, cell.text) for cell in cells]


@given(grids())
def test_html_and_otsl_round_trip(cells):
    assert parse_html_table(write_html_table(cells)) == cells
    assert parse_otsl(write_otsl(cells)) == cells


@given(grids(longest_span=1))
def test_pipe_tables_round_trip(cells):
    rows = [[escape_inline(c.text).replace("|", "\\|") for c in row] for row in full_grid(cells)]
    rows.insert(1, ["---"] * len(rows[0]))
    assert parse_pipe_table("\n".join(f"| {' | '.join(row)} |" for row in rows)) == cells


def test_otsl_has_a_token_for_each_kind_of_span():
    cells = Cell(0, 0, "a", 2, 2), Cell(0, 2, "b"), Cell(1, 2, "")
    assert write_otsl(cells) == "<fcel>a<lcel><fcel>b<nl><ucel><xcel><ecel><nl>"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>2</sup> H<SUB>2</SUB>O", "10$^{2}$ H$_{2}$O"),
        ("x<sub>i</sub><sup>2</sup>", "x$_{i}{}^{2}$"),
        ("e<sup>x<sub>1</sub></sup> <sup>5%", r"e$^{x_{1}}$ $^{5\%}$"),
        (" <b>a</b><br>\n b&nbsp;&lt;i&gt;<!-- </td> -->", "a b <i>"),
        (r'<math alttext="a&gt;b"><mi>a</mi></math> \( y \)', "$a>b$ $y$"),
        ("p < 0.05, $a<b$", "p < 0.05, $a<b$"),
        ("a<table><tr><td>b</td><td>c</td></tr></table>d", "a b c d"),
    ],
)
def test_a_cell_is_plain_text_with_maths(html, text):
    cells = parse_html_table(f"<table><tr><td>{html}</td><td>z</td></tr></table>")
    assert [cell.text for cell in cells] == [text, "z"]


@pytest.mark.parametrize(
    "html",
    [
        "<p>x</p><TABLE><TR><TH><b>a<TH>b<TR><TD>c</TABLE><table><tr><td>d</td></tr></table>",
        "<table><caption>x</caption><td colspan=x>a</td>x<td>b</td></tr></tr><td>c</td><td col",
        "<table><thead><tr><td>a</td><td>b<tbody><td rowspan=99999999999>c</t",
    ],
)
def test_broken_html_is_read_as_a_browser_reads_it(html):
    assert parse_html_table(html) == (Cell(0, 0, "a"), Cell(0, 1, "b"), Cell(1, 0, "c"))


def test_spans_are_bounded_as_in_a_browser():
    cells = parse_html_table("<table><tr><td rowspan=0 colspan=99999999>a<tr><td>b")
    assert cells == (Cell(0, 0, "a", 2, 1000), Cell(1, 1000, "b"))


def test_a_pipe_table_is_neither_padded_nor_trimmed():
    text = "Before\n\n**a** | b \\| c\r\n:--|--:\r\n| $x_1$ |\r\n| 1<br>2 || 3\n\nafter | this"
    assert texts(parse_pipe_table(text)) == [
        *[(0, 0, "a"), (0, 1, "b | c")],
        (1, 0, "$x_1$"),
        *[(2, 0, "1 2"), (2, 1, ""), (2, 2, "3")],
    ]


@pytest.mark.parametrize(
    ("call", "argument", "message"),
    [
        (parse_html_table, "<tr><td>a</td></tr>", "no <table>"),
        (parse_html_table, "<table>" + "a" * 1_000_000, "1,000,000 characters"),
        (parse_html_table, "<table>" + "<tr><td colspan=999 rowspan=999>" * 999, "places"),
        (parse_pipe_table, "a | b\n1 | 2", "no table"),
        (write_html_table, [Cell(0, 0, "a", rowspan=10**9)], "50,000 rows"),
        (write_otsl, [], "missing"),
        (write_otsl, [Cell(0, 0, "a"), Cell(1, 1, "b")], "gap"),
        (write_otsl, [Cell(0, 0, "a", 1, 2), Cell(0, 1, "b", 2, 1)], "overlap"),
        (write_otsl, [Cell(0, 0, "a", colspan=10**9)], "places"),
        (write_otsl, [Cell(0, 0, "a<nl>")], "<nl>"),
    ],
    ids=lambda value: str(getattr(value, "__name__", value))[:20],
)
def test_refusals_name_the_cause(call, argument, message):
    with pytest.raises(ValueError, match=message):
        call(argument)
