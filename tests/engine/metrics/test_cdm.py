import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.browser import open_page
from pagemill.engine import devtools
from pagemill.engine.errors import Outage, UserError
from pagemill.engine.metrics import glyphs
from pagemill.engine.metrics.cdm import cdm, cdm_batch
from pagemill.engine.synth.formulas import draw_formula

TALL = r"\begin{matrix}1\\2\\3\\4\\5\end{matrix}"
PIECES = (
    r"x 1 ^ _ ' & \\ $ % # \, ] ( \left( \right) \left \right \middle| \big \frac \sqrt \hat \text "
    r"\mathbf \limits \sum \nosuch \begin{cases} \end{cases} \begin{array} \hline \tag α 中"
)
broken = st.recursive(
    st.sampled_from(PIECES.split()),
    lambda parts: st.lists(parts).map(" ".join) | parts.map("{{{}}}".format),
    max_leaves=12,
)
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="processes are listed from /proc")
_numbers = count(1000)


def uncached_score() -> float:
    """Nine glyphs in ten agree."""
    number = next(_numbers)
    return cdm(f"{number}+abcd=", f"{number}+abcd<")


def group_members(group: int) -> dict[int, str]:
    members = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, _, member_of = (folder / "stat").read_text().rpartition(")")[2].split()[:3]
            if int(member_of) == group and state != "Z":
                members[int(folder.name)] = (folder / "cmdline").read_text()
    return members


def browser_group() -> int:
    uncached_score()
    return glyphs._page._process.pid


@pytest.mark.parametrize(
    ("truth", "pred"),
    [
        ("$$x^2_i$$", "```latex\n\\[ x _ { i } ^ { 2 } \\tag{3} \\]\n```"),
        (r"\frac{a}{b}+\binom{n}{k}", r"{a \over b} + {n \choose k}"),
        (r"\left( a \le b \right)", r"\Big{(} a \leq b \bigr)"),
        (r"\mathbf{v} \cdot \mathbb{R}", r"v . \textcolor{red}{R}"),
        (r"\alpha \times \beta \neq \epsilon", r"α × \upbeta \not= \varepsilon"),
        (r"\sin x, \ldots, \max_i y", r"\mathrm{s i n} x, . . ., \text{max}_i y"),
        (r"f'(x) \mid \hat{\mathbf{y}}", r"f^{\prime}(x) | \widehat\mathbf y"),
        (r"a \text{ if $x_1$ is 5\%}", r"a \quad if ~ x_1 ~ is ~ 5%"),
        (r"\begin{pmatrix}a&b\\c&d\end{pmatrix}", r"(\begin{array}{c|c}a&b\\[2pt]c&d\end{array})"),
        (rf"\left\{{ {TALL} \right|", rf"\{{ {TALL} |"),
        (r"a+b+c+d = e+f+g+h", r"\begin{align*} &a+b+c+d \\ &= e+f+g+h \end{align*}"),
        (r"v=\text{速度，}t", "v=速度,t"),
        (r"x + y", r"x \phantom{abc} + y"),
    ],
)
def test_spellings_of_one_picture_agree(truth, pred):
    assert cdm(truth, pred) == 1


@pytest.mark.parametrize(
    ("truth", "pred", "kept", "total"),
    [
        ("a+b=c", "a-b=c", 4, 10),
        ("a+b=c", "a+b", 3, 8),
        (r"a \neq b", "a = b", 2, 6),
        (r"\sqrt{ab}", "ab", 2, 5),
        (r"\widehat{abc}", r"\widetilde{abc}", 3, 8),
        (r"\binom{n}{k}", r"\frac{n}{k}", 2, 6),
        (r"\underbrace{abc}", "abc", 3, 7),
        (rf"\left( {TALL} \right)", rf"\left[ {TALL} \right]", 5, 14),
        (r"\text{速度}=v", r"\text{温度}=v", 3, 8),
    ],
)
def test_the_score_is_the_f1_of_glyphs(truth, pred, kept, total):
    assert cdm(truth, pred) == round(2 * kept / total, 3)


def test_the_right_glyphs_in_the_wrong_place_are_not_matches():
    assert cdm("a+bcde=f", "f+bcde=a") == 0.75


def test_glyphs_come_in_the_order_of_writing():
    (found,) = glyphs.find_glyphs([r"\frac ab \sum^d_c \begin{matrix} e & f \\ g \end{matrix}"])
    assert found.names == ("frac-line", "a", "b", "∑", "c", "d", "e", "f", "g")


def test_boxes_hug_the_ink_at_the_reference_scale():
    (found,) = glyphs.find_glyphs([r"\mathrm{H.}"])
    heights = found.boxes[:, 3] - found.boxes[:, 1] - 2
    # Computer Modern's capitals are 0.683 em high and its full stop 0.12; an em is 33.2 pixels.
    assert heights == pytest.approx([22.7, 4], abs=1.5)


@pytest.mark.parametrize(
    ("faulty", "drawn"),
    [
        (r"\partialL + \partial q", r"+ \partial q"),
        (r"a &= b \\", "a = b"),
        (r"\left[ a + b", "[a + b"),
        (r"a + b \right) \end{array}", "a + b)"),
        (r"\begin{cases} a & b", r"\begin{cases} a & b \end{cases}"),
        (r"25\,^\circ C \quad m \hspace{1 em}^2", r"25^\circ C m^2"),
        ("x^a^b + y_", "x^{ab} + y"),
        (r"\mbox{if } x\limits^2", "if x^2"),
    ],
)
def test_faults_that_tex_passes_over_cost_nothing(faulty, drawn):
    assert cdm(faulty, drawn) == 1


@pytest.mark.parametrize(
    "latex", ["", "$$ $$", r"\quad", r"\nosuch", r"\frac{a}{b", "a}", r"\kern x"]
)
def test_a_failed_render_matches_nothing_not_even_itself(latex):
    assert cdm_batch([(latex, latex), (latex, "a"), ("a", latex)]) == [0, 0, 0]


@pytest.mark.parametrize(
    "latex",
    [
        pytest.param("x+" * 50_000, id="loop"),
        pytest.param("x+" * 2_000, id="glyphs"),
        pytest.param("x" + r"\sqrt{}" * 3_000, id="shapes"),
        pytest.param("{" * 4_000 + "x" + "}" * 4_000, id="groups"),
        pytest.param(r"\sqrt" * 4_000 + " x", id="roots"),
        pytest.param(r"\left(" * 2_000 + "x" + r"\right)" * 2_000, id="delimiters"),
        pytest.param(r"\begin{matrix}" * 2_000 + "x", id="environments"),
        pytest.param(r"\bf" * 9_000 + " x", id="switches"),
        pytest.param(r"\def\a{x\a\a}\a", id="recursion"),
        pytest.param(r"\edef\a{x}" + r"\edef\a{\a\a}" * 60 + r"\a", id="doubling"),
    ],
)
def test_runaway_replies_score_nothing_and_spare_the_browser(latex):
    group = browser_group()
    assert cdm("x", latex) == 0
    assert browser_group() == group


def test_a_huge_column_count_is_not_believed():
    assert cdm("a=b", r"\begin{alignat}{999999999} a &= b \end{alignat}") == 1


def test_large_and_deep_formulas_within_the_limits_are_scored():
    matrix = r"\begin{matrix}" + r"\\".join(["&".join(["a_1"] * 20)] * 20) + r"\end{matrix}"
    assert cdm(matrix, matrix + "=") == round(1600 / 1601, 3)
    fraction = r"\frac{1}{1+" * 20 + "x" + "}" * 20
    assert cdm(fraction, fraction.replace("x", "y")) == round(80 / 81, 3)


@settings(max_examples=150)
@given(broken)
def test_broken_latex_with_balanced_braces_still_renders(latex):
    assert cdm("z", f"z {{ {latex} }}") > 0


@settings(max_examples=50)
@given(st.text(st.characters(exclude_categories=[])))
def test_any_text_gets_a_score(text):
    assert 0 <= cdm("x+1", text) <= 1


def test_scores_depend_on_neither_the_batch_nor_the_cache(monkeypatch):
    rng = Random(0)
    pairs = [(draw_formula(rng), draw_formula(rng)) for _ in range(40)]
    together = cdm_batch(pairs)
    assert len(set(together)) > 20
    monkeypatch.setattr(glyphs, "CACHE_BYTES", 0)
    uncached_score()
    assert [cdm(*pair) for pair in pairs] == together
    assert not glyphs._cache


def test_a_cached_pair_needs_no_browser(monkeypatch):
    score = cdm("a+b", "a-b")
    monkeypatch.delattr(glyphs, "_ask")
    assert cdm("$a + b$", "a-b") == score


def test_it_works_from_many_threads():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: uncached_score(), range(20))) == {0.9}


def test_it_starts_inside_an_event_loop_and_beside_playwright():
    async def score():
        return uncached_score()

    glyphs._close()
    assert asyncio.run(score()) == 0.9
    glyphs._close()
    with open_page():
        assert uncached_score() == 0.9


@needs_proc
@pytest.mark.parametrize("victim", ["--type=renderer", "--remote-debugging-pipe"])
def test_a_dead_browser_is_replaced(victim):
    group = browser_group()
    for pid, command in group_members(group).items():
        if victim in command:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    assert uncached_score() == 0.9
    assert browser_group() != group


def test_a_silent_browser_is_an_outage(monkeypatch):
    with closing(devtools.PipedPage("")) as page:
        monkeypatch.setattr(devtools, "PATIENCE_S", 0.1)
        with pytest.raises(Outage, match="did not answer"):
            page.evaluate("new Promise(() => {})")


def test_an_old_browser_is_replaced(monkeypatch):
    group = browser_group()
    monkeypatch.setattr(glyphs, "_CHARACTERS_A_BROWSER", 1)
    assert browser_group() != group


def test_a_browser_that_cannot_start_is_an_error_and_not_a_score(monkeypatch):
    glyphs._close()
    monkeypatch.setenv("PAGEMILL_CHROMIUM", "false")
    with pytest.raises(UserError, match="did not start"):
        uncached_score()


def test_the_browser_contacts_nothing():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        assert cdm("x", rf"x \includegraphics{{{url}}} <img src={url}>") < 1
        assert glyphs._page.evaluate(f"fetch('{url}', {{mode: 'no-cors'}}).catch(() => 0)") == 0
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


SCRIPT = """
import multiprocessing, os, sys
from pagemill.engine.metrics import glyphs
from pagemill.engine.metrics.cdm import cdm

def score(truth):
    assert cdm(truth, "a+b=") == 0.75
    return glyphs._page._process.pid

parent = score("a+b<")
with multiprocessing.get_context("fork").Pool(1) as pool:
    child = pool.apply(score, ["a+b>"])
assert score("a+b/") == parent != child
assert not {"playwright", "prefect", "ray", "torch"} & set(sys.modules)
print(parent, child, flush=True)
"""


@needs_proc
@pytest.mark.parametrize("ending", ["", "os.kill(os.getpid(), 9)"])
def test_a_forked_child_gets_its_own_browser_and_none_outlives_its_owner(ending, tmp_path):
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", SCRIPT + ending]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.stderr == ""
    groups = [int(group) for group in result.stdout.split()]
    assert len(groups) == 2
    deadline = time.monotonic() + 30
    while any(map(group_members, groups)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(group_members, groups))


def test_scores_agree_with_the_reference(shared):
    lines = (shared / "benchmarks/oracles/cdm.jsonl").read_text("utf-8").splitlines()
    rows = [row for row in map(json.loads, lines) if row["source"] == "run"]
    scores = cdm_batch([(row["gt"], row["pred"]) for row in rows])
    close = [abs(score - row["cdm"]) <= 0.05 for score, row in zip(scores, rows, strict=True)]
    assert sum(close) >= 0.9 * len(rows) > 0
