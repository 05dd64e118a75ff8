"""Renderings and perturbations, in one browser."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from pagemill.engine.document import Block, Cell
from pagemill.engine.errors import Outage
from pagemill.engine.formats.tables import full_grid, parse_html_table
from pagemill.engine.geometry import Box
from pagemill.engine.judging import render as rendering
from pagemill.engine.judging.labels import Label, layout_label
from pagemill.engine.judging.perturb import (
    PERTURBATIONS,
    Variant,
    checked,
    look_different,
    perturbed,
)
from pagemill.engine.judging.regions import block_label, region
from pagemill.engine.judging.render import overlaid, render
from pagemill.engine.synth.compile import open_compiler

PROSE = (
    "The harbour board met on 14 March and agreed to dredge the northern channel before winter. "
    "The work will take about 45 days, and the ferry will keep its usual times."
)
TABLE = (
    "<table><tr><td rowspan=2>Port<td colspan=2>Tonnes<tr><td>2021<td>2022"
    "<tr><td>North quay<td>1,204<td>1,377<tr><td>South quay<td>986<td>$\\pm 12$</table>"
)
FORMULA = r"y_{i}^{2} = \frac{a + 3b}{\sqrt{x}} - \left( \sum_{k=1}^{n} w_k \right)"
PLACES = {
    "title": (60, 40, 540, 80),
    "text": (60, 110, 290, 400),
    "table": (60, 430, 290, 640),
    "figure": (310, 110, 540, 330),
    "caption": (310, 345, 540, 385),
    "formula": (310, 430, 540, 520),
}


def said(text, kind="text", size=(480, 90)):
    return Label((Block("b", kind, text),), *size)


def tabled(cells, size=(420, 160)):
    return Label((Block("b", "table", cells=tuple(cells)),), *size)


PAGE = layout_label([Block(k, k, outline=Box(*box).outline) for k, box in PLACES.items()], 600, 800)
TRUTHS = {
    "layout": PAGE,
    "text": said(PROSE),
    "table": tabled(parse_html_table(TABLE)),
    "formula": said(FORMULA, "formula"),
}
# The criteria under which each rule's errors belong.
FAILS = {
    "layout": {
        "missing": "coverage",
        "spurious": "coverage",
        "displaced": "position",
        "cropped": "position",
        "overlapping": "position grouping",
        "merged": "grouping",
        "split": "grouping",
        "reordered": "order",
        "misclassified": "class",
        "misoriented": "orientation",
    },
    "text": {
        "corrupted": "characters",
        "wrong_digit": "characters",
        "omitted": "completeness characters",
        "truncated": "completeness",
        "repeated": "completeness characters",
        "scrambled": "characters",
        "misclassified": "class",
    },
    "table": {
        "row_missing": "grid",
        "column_missing": "grid",
        "row_extra": "grid",
        "column_extra": "grid",
        "lines_merged": "grid",
        "cells_merged": "cells",
        "span_split": "cells",
        "cells_swapped": "cells",
        "cells_shifted": "cells",
        "content_misread": "content",
        "wrong_digit": "content",
        "content_missing": "content",
        "misclassified": "class",
    },
    "formula": {
        "broken_syntax": "syntax",
        "structure_lost": "structure",
        "script_lost": "structure",
        "script_moved": "structure",
        "term_omitted": "structure",
        "wrong_symbol": "symbols structure",
        "wrong_digit": "symbols",
        "misclassified": "class",
    },
}


@pytest.fixture(scope="module")
def compiler():
    with open_compiler() as compiler:
        yield compiler


def all_differ(drawn):
    return all(look_different(a.pixels, b.pixels) for n, a in enumerate(drawn) for b in drawn[:n])


@pytest.mark.parametrize(
    ("subject", "name"), [(subject, name) for subject in FAILS for name in PERTURBATIONS[subject]]
)
def test_every_perturbation_changes_the_label_and_the_picture(compiler, subject, name):
    truth, rule = TRUTHS[subject], PERTURBATIONS[subject][name]
    variants = []
    for severity in (0, 0.5, 1):
        tries = (rule(truth, Random(seed), severity) for seed in range(30))
        variants.append(Variant(name, next(each for each in tries if each and each != truth)))
    (contrast,) = checked(compiler, [(truth, variants)])
    assert len(contrast.negatives) == 3
    for negative in contrast.negatives:
        assert negative.label.blocks != truth.blocks
        assert not np.array_equal(negative.rendering.pixels, contrast.rendering.pixels)
        errors = {criterion: error for criterion, error in negative.findings if error}
        assert set(errors) & set(FAILS[subject][name].split()), errors
        assert max(map(len, errors.values())) < 80
        assert negative.rendering.broken == (name == "broken_syntax")


def test_perturbations_repeat_with_their_seed_and_use_every_rule_before_any_twice():
    for subject, truth in TRUTHS.items():
        variants = perturbed(truth, 5, 6)
        assert variants == perturbed(truth, 5, 6) != perturbed(truth, 6, 6)
        assert len({variant.name for variant in variants}) == 6
        many = perturbed(truth, 5, 40)
        assert {variant.name for variant in many} == set(PERTURBATIONS[subject])


def test_a_perturbed_table_is_still_a_whole_grid():
    for variant in perturbed(TRUTHS["table"], 0, 150):
        (block,) = variant.label.blocks
        assert variant.name == "misclassified" or full_grid(block.cells)


def test_the_smallest_labels_are_perturbed_or_passed_over():
    tiny = [said("7"), said("x", "formula"), tabled([Cell(0, 0, "a")]), said("字", "title")]
    assert all(perturbed(label, 0, 20) for label in [*tiny, replace(PAGE, blocks=PAGE.blocks[:1])])
    assert not any(perturbed(label, 0, 5) for label in (said("", "figure"), Label(())))


def test_a_variant_that_looks_or_reads_the_same_is_no_negative(compiler):
    truth = said("A cat's “dish”")
    twins = [said("A cаt's “dish”"), said('A cat’s "dish"'), said("A  cat's\n“dish”")]  # Cyrillic
    sound = said("A cot's “dish”")
    variants = [Variant("", label) for label in (*twins, sound)]
    broken = said(r"\frac{1}{", "formula")
    kept, none = checked(compiler, [(truth, variants), (broken, variants)])
    assert [negative.label for negative in kept.negatives] == [sound]
    assert not none.negatives


def test_a_picture_has_its_regions_size_and_does_not_depend_on_its_batch(compiler):
    labels = list(TRUTHS.values())
    together = render(compiler, labels)
    for label, each in zip(labels, together, strict=True):
        assert each.body.shape == (label.height, label.width, 3)
        assert (each.flaw, each.broken) == ("", False)
        assert np.array_equal(render(compiler, [label])[0].pixels, each.pixels)
    assert render(compiler, [PAGE], 400)[0].pixels.shape == (400, 300, 3)
    assert overlaid(np.zeros((1600, 1200, 3), np.uint8), together[0].pixels).shape == (800, 600, 3)


def test_text_takes_its_lines_and_face_from_the_original(compiler):
    looks = [(3, 0.1, False, False), (4, 0, True, False), (4, 0, True, True), (3, 0, False, True)]
    labels = [
        replace(said(PROSE, size=(620, 130)), lines=n - 0.4, indent=indent, sans=sans, bold=bold)
        for n, indent, sans, bold in looks
    ]
    for look, each in zip(looks, render(compiler, labels), strict=True):
        seen = block_label([], each.body)
        assert (np.ceil(seen.lines), round(seen.indent, 1), seen.sans, seen.bold) == look


def test_a_turned_region_is_righted():
    page = np.full((100, 100, 3), 255, np.uint8)
    page[20:80, 35:40] = 0  # the top of content that is turned clockwise lies to its right
    upright = region(page, Block("b", "text", outline=Box(10, 20, 40, 80).outline, rotation=90))
    assert upright.shape[:2] == (36, 66)
    assert upright[:12].min() == 0 < upright[12:].min()
    slanted = ((20.0, 10.0), (60.0, 50.0), (50.0, 60.0), (10.0, 20.0))
    height, width = region(page, Block("b", "text", outline=slanted, rotation=45)).shape[:2]
    assert (height, width) == (pytest.approx(14 + 6, abs=2), pytest.approx(57 + 6, abs=2))
    assert block_label([], np.full((30, 90, 3), 255, np.uint8)).lines == 0


def test_blocks_without_a_place_take_their_own_size(compiler):
    blocks = [Block("a", "title", "Dredging"), Block("b", "text", PROSE)]
    word, passage, both = render(
        compiler, [block_label(each, None) for each in (blocks[:1], blocks[1:], blocks)]
    )
    assert word.body.shape[1] < 150 and 700 < passage.body.shape[1] < 800
    assert len(word.body) < len(passage.body) < len(both.body) < 130


def test_markup_in_a_label_is_printed_as_text(compiler):
    texts = ["a", "a<b></b>", "a<!-- b -->", "a<style>*{color:#fff}</style>", "a<img src=x>"]
    labels = [said(text, kind) for text in texts for kind in ("text", "code")]
    labels += [tabled([Cell(0, 0, text)]) for text in texts]
    assert all_differ(render(compiler, labels))


def test_latex_that_does_not_compile_is_shown_in_red(compiler):
    bad = [r"\frac{a}{b", r"\left( x", r"\foo x", "x^1^2", r"\def\a{\a\a}\a", "{" * 900 + "}" * 900]
    bad += [r"\href{b}{x}", r"\includegraphics{x}", r"\newcommand{\x}{y}\x"]
    good = [r"x \tag{3}", r"\mbox{if } x \label{a}", r"\begin{eqnarray}a&=&b\end{eqnarray}", "5%"]
    labels = [said(latex, "formula") for latex in bad + good] + [said(r"so $\foo x$ it is")]
    for each, broken in zip(
        render(compiler, labels), [True] * len(bad) + [False] * len(good) + [True], strict=True
    ):
        blue, _, red = each.body.astype(int).transpose(2, 0, 1)
        assert each.broken == broken == bool((red - blue > 60).any())


def test_a_formula_hides_nothing_that_it_holds(compiler):
    sources = ["x", "x % y", r"x \color{white} z", r"x \phantom{w}", r"x \tag{2}", r"x \tag{3}"]
    assert all_differ(render(compiler, [said(latex, "formula") for latex in sources]))
    away = r"x" + r"\kern{-20em}" * 9 + r"\rlap{y}" + r"\kern{20em}" * 9
    assert render(compiler, [said(away, "formula")])[0].flaw == "overflow"


def test_characters_without_a_glyph_differ_and_are_flagged(compiler):
    drawn = render(compiler, [said(f"a{each}") for each in "\U00013000\U00013001\u202e\0\ud800"])
    assert all_differ(drawn) and {each.flaw for each in drawn} == {"missing_glyph"}
    assert render(compiler, [said("港口 порт ميناء 항구 ท่าเรือ")])[0].flaw == ""


def test_text_that_overflows_its_region_is_still_shown_to_its_end(compiler):
    labels = [said(f"{PROSE * 3} {end}", size=(120, 20)) for end in "12"]
    labels += [said("w" * 200 + end, kind, (120, 20)) for end in "12" for kind in ("text", "code")]
    drawn = render(compiler, labels)
    assert all_differ(drawn) and not any(each.flaw for each in drawn)


def test_a_label_past_the_limits_is_flagged_and_spoils_no_other(compiler):
    off_page = Block("b", "text", outline=Box(700, 10, 900, 40).outline)
    labels = [
        said("word " * 10_000),
        tabled([Cell(0, 0, "a", rowspan=10**9)]),
        said("line\n" * 900, "code"),
        replace(PAGE, blocks=(off_page,)),
        replace(PAGE, blocks=PAGE.blocks[:1] * 40),
        said(PROSE),
    ]
    drawn = render(compiler, labels)
    assert [each.flaw for each in drawn] == ["too_large"] * 3 + ["overflow"] * 2 + [""]
    assert max(max(each.body.shape) for each in drawn) <= 3000


def test_a_failure_of_the_browser_is_a_labels_only_if_others_can_be_drawn(compiler, monkeypatch):
    draw, fatal = rendering._draw, "poison"

    def failing(compiler, tiles):
        if any(fatal in tile["html"] for tile in tiles):
            raise Outage("Chromium's page crashed")
        return draw(compiler, tiles)

    monkeypatch.setattr(rendering, "_draw", failing)
    monkeypatch.setattr(compiler, "close", lambda: None)
    drawn = render(compiler, [said("sound"), said("poison")])
    assert [each.flaw for each in drawn] == ["", "browser_failed"]
    fatal = "<"
    with pytest.raises(Outage):
        render(compiler, [said("sound")])
