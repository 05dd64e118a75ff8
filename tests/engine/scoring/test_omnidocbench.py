import json
import re
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from pagemill.engine.formats.omnidocbench import Element
from pagemill.engine.scoring.omnidocbench import protocol
from pagemill.engine.scoring.omnidocbench.distances import occurs_in
from pagemill.engine.scoring.omnidocbench.extract import extract
from pagemill.engine.scoring.omnidocbench.items import found
from pagemill.engine.scoring.omnidocbench.normalise import formula_key, text_key
from pagemill.engine.scoring.omnidocbench.protocol import score_page
from pagemill.engine.scoring.omnidocbench.rows import pred_rows
from pagemill.engine.scoring.omnidocbench.spans import MATHS, enclosed
from pagemill.engine.scoring.pages import PageScore
from pagemill.engine.scoring.truth import read_truth

MILL = "The mill stands where the river narrows, and has ground wheat for three centuries."
WHEEL = "Its wheel was rebuilt in oak after a flood carried off the old one."
FLOUR = "Visitors may buy flour on Saturdays."
TABLE = "<table><tr><td>grain</td><td>tonnes</td></tr><tr><td>rye</td><td>12</td></tr></table>"
OTHER = "<table><tr><td>year</td></tr><tr><td>1807</td></tr><tr><td>1931</td></tr></table>"


def page(*pieces):
    """A piece is a paragraph, or a category and its content."""
    pairs = [("text_block", piece) if isinstance(piece, str) else piece for piece in pieces]
    return [Element(category, content, n) for n, (category, content) in enumerate(pairs, 1)]


def formula(latex):
    return "equation_isolated", f"$${latex}$$"


def pieces(markdown):
    return [(pred.kind, pred.content) for pred in extract(markdown)[0]]


@pytest.fixture(autouse=True)
def cdm_pairs(monkeypatch):
    """Stands in for the browser: formulas with one key score 1. Holds the pairs it was given."""
    seen = []

    def batch(pairs):
        seen.extend((formula_key(truth), formula_key(pred)) for truth, pred in pairs)
        return [float(truth == pred) for truth, pred in seen[-len(pairs) :]]

    monkeypatch.setattr(protocol, "cdm_batch", batch)
    return seen


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("# Hello, **World**!", "HelloWorld"),
        ("km/t and/not", "kmandot"),
        (r"⑫ Ⓑ ⓒ \textcircled{ 4 }", "12Bc4"),
        ("किताब", "कतब"),
        (r"an $\alpha_{1}$ and \(\frac{a}{b}\)", "anα_1andab"),
        ("$\\alpha\n$", "alpha"),
        (r"$\alpha & b$", "alphab"),
        (r"$\left(\alpha$", "leftalpha"),
        (r"$\sqrt{x$", "sqrtx"),
    ],
)
def test_text_key(text, key):
    assert text_key(text) == key


@pytest.mark.parametrize(
    ("latex", "key"),
    [
        (r"$$A\rightarrow B$$", "aarrowb"),
        (r"\[ \mathbf{x}^{2} + \left( y \right) \tag{1.{2}} \]", "x^2+(y)"),
        (r"\begin{array}{lc} a &\, b \phantom{{0}}\end{array}.", "ab"),
        (r"\{ x \mid x_{i+1} \}", "x|x_i+1"),
        (r"e^{\alpha}", r"e^{\alpha}"),
    ],
)
def test_formula_key(latex, key):
    assert formula_key(latex) == key


@given(st.text("$\\[]()a\n", max_size=30))
def test_spans_are_those_of_the_lazy_pattern(text):
    lazy = re.finditer(r"\$\$.*?\$\$|\\\[.*?\\\]|\$.*?\$|\\\(.*?\\\)", text, re.DOTALL)
    assert [span[:2] for span in enclosed(text, MATHS)] == [match.span() for match in lazy]


@given(st.text("abc", min_size=1, max_size=80), st.text("abc", max_size=150), st.floats(0, 0.6))
def test_the_window_search_misses_no_window(part, whole, share):
    edits = int(share * len(part))
    windows = (whole[n : n + len(part)] for n in range(len(whole) - len(part) + 1))
    expected = any(Levenshtein.distance(part, window) <= edits for window in windows)
    assert occurs_in(part, whole, edits) == expected


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("one\ntwo", [("text", "one"), ("text", "two")]),
        ("one\ntwo\r\n\r\nthree", [("text", "one\ntwo"), ("text", "three")]),
        ("```markdown\n![a mill](mill.png)\n\n\\section*{one}\n```", [("text", "one")]),
        ('<div align="center">one &amp; <b>two</b></div>', [("text", "one & two")]),
        ("$$a\nb$$", [("display", r"\[a b\]")]),
        ("a label $x_1$ only names something", [("text", "a label $x_1$ only names something")]),
        (r"\[(3) \quad a=b\]", [("display", r"\[a=b\]"), ("text", "(3)")]),
        (
            r"$$a=b \quad \text{for positive x}$$",
            [("display", r"\[a=b\]"), ("text", "for positive x")],
        ),
        (r"$$1+1=2 \qquad 2+2=4$$", [("display", r"\[1+1=2\]"), ("display", r"\[2+2=4\]")]),
        ("2×3=6", [("text", "2×3=6"), ("guess", r"\[ 2 \times 3=6 \]")]),
        ("![1+2=3](sum.png)", [("guess", r"\[ 1+2=3 \]")]),
        ("<table><tr><td>1+2=3</td><td>12</td></tr></table>", [("lookalike", r"\[ 1+2=3 \]")]),
    ],
)
def test_a_prediction_is_cut_into_pieces(markdown, expected):
    assert pieces(markdown) == expected


def test_inline_maths_is_both_text_and_a_formula_except_in_a_description():
    assert pieces(f"{MILL} $a+b$") == [("text", f"{MILL} $a+b$"), ("inline", r"\[a+b\]")]
    assert [kind for kind, _ in pieces("The figure shows the graph of $a+b$ in red")] == ["text"]


@pytest.mark.parametrize(
    ("latex", "rows"),
    [
        (r"a=1 \\[2pt] b=2", ["a=1", "b=2"]),
        (r"\begin{aligned} a&=1 \tag{1} \\ b&=2 \end{aligned} \quad (7)", ["a=1", "b=2"]),
        (r"\begin{array}{rl} a&=1 \\ b&=2 \end{array} + d", ["a=1", "b=2+d"]),
        (r"\begin{cases} a \Rightarrow b \\ d \end{cases}", [r"a\rightarrowb", "d"]),
        (r"\begin{cases} 1 & a \\ 0 & b \end{cases}", [r"1a\\0b"]),
        (r"\begin{array}{cc} 1 & 0 \\ 0 & 1 \end{array}", [r"10\\01"]),
        (r"\left\{\begin{array}{l} a \\ b \end{array}\right.", [r"a\\b"]),
    ],
)
def test_formulas_split_into_rows_unless_they_are_one_object(latex, rows):
    assert [row.key for row in pred_rows(found("display", rf"\[{latex}\]", 0, 1))] == rows


def test_a_missing_prediction_misses_everything(cdm_pairs):
    assert score_page(page(MILL, formula("a+b"), ("table", TABLE)), "") == PageScore(1, 0, 0, 0, 1)
    assert not cdm_pairs


def test_a_page_of_unscored_categories_has_no_scores():
    truth = page(("figure", ""), ("header", "Mills"), ("abandon", WHEEL))
    assert score_page(truth, MILL) == PageScore(None, None, None, None, None)


@pytest.mark.parametrize(
    "markdown",
    [
        f"{MILL}\n\n{WHEEL}\n\n{FLOUR}",
        f"{MILL[:25]}\n\n{MILL[25:55]}\n\n{MILL[55:]}\n\n{WHEEL}\n\n{FLOUR}",
        f"{MILL} {WHEEL} {FLOUR}",
        f"{MILL}\n\nAn invented line costs nothing.\n\n{WHEEL}\n\n{FLOUR}",
    ],
    ids=["exact", "split", "merged", "invented"],
)
def test_the_same_text_in_other_paragraphs_is_no_error(markdown):
    assert score_page(page(MILL, WHEEL, FLOUR), markdown) == PageScore(0, None, None, None, 0)


def test_edits_are_pooled_over_the_page():
    missed, total = len(text_key(FLOUR)), len(text_key(MILL + FLOUR))
    assert score_page(page(MILL, FLOUR), MILL).text_edit == pytest.approx(missed / total)


def test_a_spare_prediction_is_forced_on_a_missed_truth_unless_it_is_ignored():
    markdown = f"{MILL}\n\n0123456789"
    assert score_page(page(MILL, "xyz"), markdown).text_edit == 10 / (len(text_key(MILL)) + 10)
    with_footer = page(MILL, "xyz", ("footer", "0123456789"))
    assert score_page(with_footer, markdown).text_edit == 3 / (len(text_key(MILL)) + 3)


def test_a_title_in_pieces_too_short_to_join_is_found_nearby():
    score = score_page(page(("title", "序言"), MILL), f"序\n\n言\n\n{MILL}")
    assert score.text_edit == 0


def test_swapped_paragraphs_cost_order_only():
    score = score_page(page(MILL, WHEEL, FLOUR), f"{WHEEL}\n\n{MILL}\n\n{FLOUR}")
    assert (score.text_edit, score.order_edit) == (0, pytest.approx(2 / 3))


def test_paragraph_offsets_drift_past_a_formula():
    words = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf"]
    truth = page(*words, formula("a+b"), FLOUR)
    assert score_page(truth, "\n\n".join(element.content for element in truth)).order_edit > 0


def test_a_truth_that_normalises_to_nothing_shifts_the_orders_after_it():
    truth = [Element("text_block", "* * *", None), *page(MILL, WHEEL)]
    assert score_page(truth, f"{WHEEL}\n\n{MILL}").order_edit == 0


def test_tables_pair_by_likeness_and_only_missed_ones_cost():
    truth = page(("table", TABLE), ("table", OTHER))
    assert score_page(truth, f"{OTHER}\n\n{TABLE}\n\n{TABLE}").table_teds == 1
    assert score_page(truth, OTHER).table_teds == 0.5


def test_a_table_too_large_to_compare_scores_nothing_and_the_text_still_counts():
    score = score_page(page(MILL, ("table", TABLE)), f"{MILL}\n\n" + "|a|\n" * 25_000)
    assert (score.text_edit, score.table_teds) == (0, 0)


def test_the_first_predicted_table_has_no_place_in_the_order():
    assert score_page(page(MILL, ("table", TABLE)), f"{MILL}\n\n{TABLE}").order_edit == 0.5


@pytest.mark.parametrize(
    "markdown",
    [
        "| grain | tonnes |\n|:--|---|\n| rye | 12 |",
        r"\begin{tabular}{|l|r|} \hline \textbf{grain} & tonnes \\ rye & 12 \\ \hline\end{tabular}",
        f"<table><tr><td>never closed\n\n{TABLE}",
    ],
)
def test_a_table_is_read_in_any_notation(markdown):
    assert score_page(page(("table", TABLE)), markdown).table_teds == 1


def test_latex_spans_become_html_spans():
    latex = r"\begin{tabular}{lll}\multirow{2}{*}{a} & \multicolumn{2}{c}{b}\\ & c & d\end{tabular}"
    assert extract(latex)[1][0].html == (
        '<table><tr><td rowspan="2">a</td><td colspan="2">b</td></tr>'
        "<tr><td>c</td><td>d</td></tr></table>"
    )


def test_a_pipe_table_loses_the_line_above_it_and_cells_with_a_colon():
    preds, (table,) = extract("kept\nlost\n| opens | 9:30 |\n|---|---|\n| shuts | late |\nafter")
    assert [pred.content for pred in preds] == ["kept", "after"]
    assert re.findall(r">(.+)</td>", table.html) == ["opens", "shuts", "late"]


@pytest.mark.parametrize(
    ("truth", "markdown"),
    [
        (["x=a+b", "y=d-e"], r"$$\begin{aligned} x&=a+b \\ y&=d-e \end{aligned}$$"),
        ([r"\begin{aligned} x&=a+b \\ y&=d-e \end{aligned}"], "$$x=a+b$$\n\n$$y=d-e$$"),
        (["x=a+b", "y=d-e"], "$$y=d-e$$\n\n$$z=0$$\n\n$$x=a+b$$"),
        (["x=a+b"], f"{WHEEL} So $x=a+b$ holds."),
        ([r"2 \times 3=6"], "2×3=6"),
        (
            [r"\begin{cases} 1&a \\ 0&b \end{cases}", "y=d-e"],
            r"$$1a \\ 0b \\ y=d-e$$",
        ),
    ],
    ids=["stacked", "unstacked", "reordered", "inline", "undelimited", "regrouped"],
)
def test_formulas_are_paired_however_they_are_grouped(truth, markdown):
    score = score_page(page(MILL, *map(formula, truth)), f"{MILL}\n\n{markdown}")
    assert (score.text_edit, score.formula_cdm) == (0, 1)


def test_a_formula_broken_in_two_is_rejoined(cdm_pairs):
    score_page(page(formula("x=a+b+d+e+f+g")), "$$x=a+b+d$$\n\n$$+e+f+g$$")
    assert cdm_pairs == [("x=a+b+d+e+f+g", r"x=a+b+d\\+e+f+g")]


def test_text_predicted_as_a_formula_is_compared_as_text():
    assert score_page(page("Total = 12 + 30"), "$$Total = 12 + 30$$").text_edit == 0


@pytest.mark.parametrize(
    "unit",
    [
        "the mill ",
        "the mill {n}\n\n",
        "\\[",
        "![a](",
        "<table><tr><td>",
        "| a ",
        "|a|\n",
        "$\\alpha_{{{n}}}$ ",
        "\\text{{",
        "$$x_{{{n}}}=a \\\\ y$$\n",
    ],
)
def test_a_reply_that_ends_in_a_loop_keeps_its_score(unit):
    truth = page(MILL, formula("x=a+b"), ("table", TABLE), WHEEL)
    loop = "".join(unit.format(n=n) for n in range(100_000 // len(unit)))
    score = score_page(truth, f"{MILL}\n\n$$x=a+b$$\n\n{TABLE}\n\n{WHEEL}\n\n{loop}")
    assert (score.text_edit, score.formula_cdm, score.table_teds) == (0, 1, 1)


MARKUP = r"""$ $$ \[ \] \( \) { } \\ & | <table> </table> <td> <div> ![ ]( ) a 12 + = ① ```
\frac \tag \quad \text \begin{array}{l} \end{array} \begin{tabular} \end{tabular}"""
FRAGMENTS = [*MARKUP.split(), "\n", "\n\n", " ", "|\n"]
SOUP = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)


@given(SOUP, SOUP, SOUP)
def test_any_markup_gets_a_score(text, latex, markdown):
    score = score_page(page(MILL, text, formula(latex), ("table", TABLE)), markdown)
    assert all(0 <= value <= 1 for value in (score.text_edit, score.formula_cdm, score.order_edit))


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("dpbench", "docling"),
        ("dpbench", "marker"),
        ("dpbench", "mineru"),
        ("mdpbench", "gemini3-pro-preview"),
        ("omnidocbench", "demo"),
    ],
)
def test_pages_score_as_in_the_reference(shared, name, model):
    root = shared / "benchmarks"
    lines = (root / "oracles" / "end2end_pages.jsonl").read_text(encoding="utf-8").splitlines()
    oracle = {
        row["id"]: row
        for row in map(json.loads, lines)
        if (row["evaluator"], row["set"], row["model"]) == ("1.6", name, model)
    }
    gaps = {"text_edit": [], "table_teds": [], "table_teds_s": [], "order_edit": []}
    for truth in read_truth(root / name / "omnidocbench.json"):
        path = root / name / "predictions" / model / f"{truth.id}.md"
        score = score_page(truth.elements, path.read_text("utf-8") if path.exists() else "")
        for metric, differences in gaps.items():
            ours, theirs = getattr(score, metric), oracle[truth.id][metric]
            assert (ours is None) == (theirs is None), (truth.id, metric)
            differences += [] if ours is None else [abs(ours - theirs)]
    assert {metric: fmean(gap) for metric, gap in gaps.items()} == pytest.approx(
        dict.fromkeys(gaps, 0), abs=0.001
    )
