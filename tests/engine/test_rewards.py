import subprocess
import sys

import pytest

from pagemill import cdm
from pagemill.rewards import formula_reward, score, table_reward, task_reward, text_reward

TABLE = "<fcel>ship<fcel>dues<nl><fcel>Ada<fcel>12<nl>"
CODE = "```python\nif a:\n    b()\n```"
LAYOUT = "<box:0 0 100 100><label:text><up>"
PAGE = "# Dues\n\n<table><tr><td>Ada</td></tr></table>"
POINTS = "\n".join([" ".join(["10 20"] * 32)] * 32)


def test_each_task_has_its_own_metric():
    assert score("text", "harbour", "harbor") == pytest.approx(6 / 7)
    assert score("table", TABLE, TABLE.replace("12", "13")) == pytest.approx(1 - 0.5 / 6)
    assert score("formula", r"\frac{a}{b}", r"$$\dfrac a b$$") == 1
    assert 0 < score("formula", "a+b", "a+c") == cdm("a+b", "a+c") < 1
    assert score("code", CODE, CODE.replace("    ", "")) == pytest.approx(1 - 4 / len(CODE))
    assert score("layout_boxes", LAYOUT, LAYOUT.replace("0 0", "0 50")) == pytest.approx(0.5)
    assert score("control_points", POINTS, POINTS.replace("20", "70")) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("task", "target", "replies"),
    [
        ("text", "dues", ["", "<think>dues", "dues" + " ." * 200]),
        ("table", TABLE, [TABLE + "Done.", "Sure: " + TABLE, TABLE[:-4], TABLE + "<fcel>a<nl>"]),
        ("table", "<fcel>a<ecel><nl>", ["<fcel>a<ecel>junk<nl>", "<lcel><fcel>a<nl>"]),
        ("formula", "x^{2}", ["x^{2", "$$x^{2}$$ Done.", "x^{2} % junk", "$$x^{2}", r"\nosuch"]),
        ("formula", "x", ["x" + r"\quad" * 100]),
        ("code", CODE, [CODE + "\nDone.", CODE[:-3], f"{CODE}\n{CODE}"]),
        ("layout_boxes", LAYOUT, [LAYOUT + " Done.", LAYOUT[:-4]]),
        ("control_points", POINTS, [POINTS + " 1", POINTS[:-6]]),
        ("page", PAGE, [PAGE + "<!-- junk -->", PAGE[:-8], PAGE + "\n\n```"]),
    ],
)
def test_invalid_output_junk_and_cut_off_replies_score_nothing(task, target, replies):
    assert score(task, target, target) == 1
    assert [score(task, target, reply) for reply in replies] == [0] * len(replies)


def test_skeletons_are_stripped_from_both_sides():
    decoupled = f"<think>\n<fcel><nl>\n</think>\n\n{TABLE}"
    assert score("table_skeleton", decoupled, TABLE) == score("table", TABLE, decoupled) == 1
    assert score("table_skeleton", decoupled, f"<think>{TABLE}</think>") == 0
    assert score("text", "<think> is a tag", "<think> is a tag") == 1


def test_the_functions_take_what_trl_passes():
    chat = [{"role": "assistant", "content": [{"type": "text", "text": TABLE}]}]
    columns = {"target": ["dues", TABLE], "task": ["text", "table"], "trainer_state": None}
    assert task_reward(prompts=["", ""], completions=["dues", chat], **columns) == [1, 1]
    ids = {"completion_ids": [[5, 6], [5, 0]], "end_tokens": {0}}
    assert task_reward(["dues", chat], **columns, **ids) == [0, 1]
    assert text_reward(["due"], target=["dues"]) == [0.75]
    assert table_reward([TABLE], target=[TABLE]) == formula_reward(["x"], target=["x"]) == [1]
    with pytest.raises(ValueError, match="no task is named 'prose'"):
        task_reward(["a"], target=["a"], task=["prose"])


def test_they_import_no_torch():
    code = "import sys, pagemill.rewards; assert not {'torch', 'ray', 'prefect'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
