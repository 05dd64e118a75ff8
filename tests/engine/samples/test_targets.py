from random import Random

import pytest

from pagemill.engine.document import Block, Cell
from pagemill.engine.formats.markdown import parse_markdown
from pagemill.engine.samples.skeletons import formula_skeleton, table_skeleton
from pagemill.engine.samples.targets import (
    read_code,
    read_formula,
    read_table,
    strip_skeleton,
    write_target,
)


def target(task, kind, text="", **rest):
    return write_target(task, [Block("", kind, text, **rest)], (100, 100))


@pytest.mark.parametrize(
    ("latex", "skeleton"),
    [
        (r"32H_2(g) + O_{2}", r"□_{□}(□)+□_{□}"),
        (r"\frac12 x^2y", r"\frac{□}{□}□^{□}□"),
        (r"a \leftarrow \left\{ b \right.", r"□\leftarrow\left\{□\right."),
        (r"\{a\} \quad \sqrt[n]{\alpha\beta}", r"\{□\}\sqrt[□]{□}"),
        (r"x^\frac{a}{b} \text{if $a_1$ \& {b}}", r"□^{\frac{□}{□}}\text{□}"),
        (r"\sum\limits_{i=1}^n \tag*{A}", r"\sum\limits_{□=□}^{□}\tag*{□}"),
        (
            r"\begin{array}{c|c} a & b \\ 1 & \end{array}",
            r"\begin{array}{c|c}□&□\\□&\end{array}",
        ),
    ],
)
def test_a_formula_keeps_its_syntax_and_loses_its_content(latex, skeleton):
    assert formula_skeleton(latex) == formula_skeleton(skeleton) == skeleton
    decoupled = target("formula_skeleton", "formula", latex)
    assert read_formula(strip_skeleton(decoupled)) == target("formula", "formula", latex) == latex


@pytest.mark.parametrize(
    "latex",
    [
        *(r"\frac{a}{b", "a}", r"\left( a", r"a \right)", r"{\left( a} \right)", "x^", "x^a^b"),
        *(r"\frac{a}", r"\begin{cases} a \end{matrix}", "a & b", "a % b", "$a$ and $b$", ""),
        "{" * 5000,
    ],
    ids=lambda latex: latex[:30],
)
def test_a_malformed_formula_is_refused(latex):
    with pytest.raises(ValueError):
        read_formula(latex)


@pytest.mark.parametrize("seed", range(20))
def test_a_table_with_any_spans_comes_back(seed):
    rng, cells = Random(seed), []
    free = {(row, column) for row in range(5) for column in range(4)}
    while free:
        row, column = min(free)
        down, across = rng.randint(1, 3), rng.randint(1, 3)
        covered = {(row + r, column + c) for r in range(down) for c in range(across)}
        if covered <= free:
            free -= covered
            cells.append(Cell(row, column, rng.choice(["", "$5", "$x^2$", "□ a<b"]), down, across))
    written = target("table_skeleton", "table", cells=tuple(cells))
    assert read_table(strip_skeleton(written)) == tuple(cells)
    assert table_skeleton(cells).count("<fcel>") == sum(bool(cell.text) for cell in cells)
    assert set(table_skeleton(cells)) <= set("<>felcunx")


def test_code_keeps_its_spaces_and_its_backticks():
    code = Block("", "code", '\tif a:  \n\n    b("""\n```\n""")', language="python")
    assert read_code(target("code", "code", code.text, language="python")) == code


def test_plain_text_is_not_escaped_as_markdown_is():
    text = "# of *ships* is $n_1$"
    assert target("text", "text", text) == text
    assert parse_markdown(target("component", "text", text))[0].text == text
