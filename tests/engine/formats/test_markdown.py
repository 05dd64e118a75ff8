import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.engine.document import Block, Cell
from pagemill.engine.formats.markdown import MAX_CHARACTERS, parse_markdown, write_markdown

SIGNS = r"""
a 表 é * ** _ ` ``` ~~ # - + > | $ $$ $5 & &amp; \ \[ \] \( \) [a](b) ![a](b) <b> <
<table> <!-- --> 1. 2) (a) --- snake_case 3*4 <http://a.b> \begin{align}
"""
AWKWARD = [*SIGNS.split(), *[" "] * 12, " $x_1 * y^{2}$ ", " $a < b$ "]
prose = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=8).map("".join)
line = prose.map(lambda text: " ".join(text.split())).filter(bool)
blocks = st.one_of(
    st.builds(Block, st.just(""), st.sampled_from(["text", "title", "list"]), line),
    st.builds(
        Block,
        st.just(""),
        st.just("formula"),
        st.sampled_from(["x", "a_1 * b_2 \\\\[2pt]\n- c", "\\text{\\$5} \\tag{1}"]),
    ),
    st.builds(
        Block,
        st.just(""),
        st.just("code"),
        st.lists(prose, min_size=1, max_size=3).map("\n".join),
        language=st.sampled_from(["", "python"]),
    ),
    st.just(Block("", "table", cells=(Cell(0, 0, "a < b", 2), Cell(0, 1, ""), Cell(1, 1, "$x$")))),
)


def content(blocks):
    return [(block.kind, block.text, block.cells, block.language) for block in blocks]


@settings(max_examples=600)
@given(st.lists(blocks, max_size=4))
def test_blocks_survive_markdown(page):
    parsed = parse_markdown(write_markdown(page))
    assert [each[1:] for each in content(parsed)] == [each[1:] for each in content(page)]
    # Markdown cannot tell a numbered paragraph from a list item.
    assert [b.kind.replace("list", "text") for b in parsed] == [
        b.kind.replace("list", "text") for b in page
    ]


def test_ordinary_text_is_written_without_escapes():
    text = "Set max_len to 3 * 4 for $5 & up [1], where $a_i < b$ (p < 0.05*)"
    assert write_markdown([Block("", "text", text)]) == text


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("## **Dues**\r\n\r\nfirst\r\nline", [("title", "Dues"), ("text", "first line")]),
        ("    indented <i>prose</i>", [("text", "indented prose")]),
        ("• one\n\n- two\n3. three", [("list", "one"), ("list", "two"), ("list", "3. three")]),
        ("so \\( a_1 \\) and $ b^{2} $", [("text", "so $a_1$ and $b^{2}$")]),
        ("from $5 to $6, or $ 7 and $ 8", [("text", "from $5 to $6, or $ 7 and $ 8")]),
        ("m<sup>2</sup> of <name>", [("text", "m$^{2}$ of <name>")]),
        ("if $$x=1$$ then", [("text", "if"), ("formula", "x=1"), ("text", "then")]),
        ("\\[\n\nx\n\n\\]", [("formula", "x")]),
        ("5$\\pm$2 and x<sup>2</sup><sub>i</sub>", [("text", "5$\\pm$2 and x$^{2}_{i}$")]),
        ("**注意：**这是 **Note: **x 0.1** 0.2**", [("text", "注意：这是 Note: x 0.1** 0.2**")]),
        ("2*3*4 if x<a and y>b", [("text", "2*3*4 if x<a and y>b")]),
        (
            "Use `<table>` or <table> here\n\nmore",
            [("text", "Use <table> or <table> here"), ("text", "more")],
        ),
        ("<table><tr><td>1</td></tr>\n\nafter", [("table", ""), ("text", "after")]),
        ("| a |\n|---|\n| 1 |\nafter", [("table", ""), ("text", "after")]),
        ("Here:\n```Markdown\nDues\n===\n```", [("text", "Here:"), ("title", "Dues")]),
        ("```math\nx\n```\n> $$\n> y\n> $$", [("formula", "x"), ("formula", "y")]),
        ("".join(f"{'  ' * n}- a\n" for n in range(13)), [("list", "a")] * 13),
        ("\\[1\\] Smith", [("text", "[1] Smith")]),
        (
            "costs $$\n\nmore\n\nthan $$",
            [("text", "costs $$"), ("text", "more"), ("text", "than $$")],
        ),
        ("![](a.png)\n<!-- image -->\nFigure 1", [("figure", ""), ("text", "Figure 1")]),
        ("```markdown\n# Dues\n```", [("title", "Dues")]),
        ("```c\nif (a) $$\n\n  <table>\n```", [("code", "if (a) $$\n\n  <table>")]),
        ("<html><head><style>a {}</style></head><body>text</body></html>", [("text", "text")]),
    ],
)
def test_dialects(markdown, expected):
    assert [(block.kind, block.text) for block in parse_markdown(markdown)] == expected


def test_tables_read_the_same_in_every_spelling():
    spellings = [
        "| a | b |\n|---|--:|\n| **1** | $x$ |",
        "<table>\n\n<thead><tr><th>a<th>b</thead>\n\n<tr><td><b>1</b><td>\\(x\\)</table>",
        "```html\n<table><tr><td>a</td><td>b</td></tr><tr><td>1</td><td>$x$</td></tr></table>\n```",
        "<table><tr><td>a</td><td>b</td></tr><tr><td>1</td><td>$x$",
    ]
    cells = (Cell(0, 0, "a"), Cell(0, 1, "b"), Cell(1, 0, "1"), Cell(1, 1, "$x$"))
    assert {parse_markdown(each) for each in spellings} == {(Block("b0", "table", cells=cells),)}


def test_a_reply_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="a page may have"):
        parse_markdown("a" * (MAX_CHARACTERS + 1))
