import json

import pytest

from pagemill.cli import main

FIRST = "The harbour board met on 12 March and agreed to dredge the northern channel."
SECOND = "Pilots will be told a month ahead, and the ferry will use the old quay meanwhile."
HTML = "<table><tr><td>Year</td><td>Tons</td></tr><tr><td>2021</td><td>340</td></tr></table>"
PAGE = "\n\n".join(["# Dues", FIRST, HTML, r"$$v=\frac{d}{t}\tag{1}$$", "- 5 m$^{2}$", SECOND])


@pytest.fixture
def run(tmp_path, capsys):
    def run(*readings, command=("vote",)):
        folders = [tmp_path / f"expert{n}" for n in range(len(readings))]
        for folder, pages in zip(folders, readings, strict=True):
            folder.mkdir(exist_ok=True)
            for id, text in (pages if isinstance(pages, dict) else {"p": pages}).items():
                (folder / f"{id}.md").write_bytes(
                    text if isinstance(text, bytes) else text.encode()
                )
        status = main([*command, *map(str, folders), "--out", str(tmp_path / "out"), "--json"])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return run


@pytest.fixture
def verdict(run, tmp_path):
    def verdict(*readings):
        run(*readings)
        return json.loads((tmp_path / "out/verdicts.jsonl").read_text().splitlines()[0])

    return verdict


def accepted(verdict):
    return [block["markdown"] for block in verdict["blocks"] if block["accepted"]]


def refused(verdict):
    return [block["kind"] for block in verdict["blocks"] if not block["accepted"]]


def test_dialects_agree_and_give_one_convention(verdict):
    pipes = "| Year | Tons |\n|--|--|\n| 2021 | **340** |"
    second = ["## **Dues**", FIRST, pipes, r"\[ v = \dfrac d t \quad (1) \]", "* 5 m²", SECOND]
    head = HTML.replace("<td>Year</td>", '<th align="left">Year</th>')
    third = ["Dues\n===", FIRST.replace(" and ", "\nand "), "![](a.png)", head]
    third += [r"$$ v = \frac { d } { t } $$", "(1)", "• 5 m<sup>2</sup>", SECOND, "7"]
    windows = "\ufeff" + "\n\n".join(third).replace("\n", "\r\n")
    result = verdict(windows, "\n\n".join(second), PAGE)
    assert result["route"] == "accept"
    formula = "$$\nv=\\frac{d}{t}\\tag{1}\n$$"
    assert [*filter(None, accepted(result))] == [
        "# Dues",
        FIRST,
        HTML,
        formula,
        "- 5 m$^{2}$",
        SECOND,
    ]


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("340", "840", "table"),
        ("340", "-340", "table"),
        ("{d}{t}", "{t}{d}", "formula"),
        ("v=", r"\mathbf{v}=", "formula"),
    ],
)
def test_one_changed_sign_in_a_table_or_formula_is_a_dispute(verdict, place, old, new, kind):
    readings = [PAGE] * 3
    readings[place] = PAGE.replace(old, new)
    result = verdict(*readings)
    assert (result["route"], refused(result)) == ("review", [kind])


def test_formulas_that_look_the_same_agree_but_not_a_moved_script(verdict):
    rows = r"$$\begin{{{0}}} a &= b \\ c &= d \end{{{0}}}$$".format
    assert verdict(rows("aligned"), rows("aligned"), rows("split"))["blocks"][0]["accepted"]
    assert refused(verdict("$$x^2$$", "$$x^2$$", "$$x_2$$")) == ["formula"]


def test_each_block_comes_from_an_expert_that_read_it_right(verdict):
    slips = [("12", "17"), ("quay", "quey"), ("Dues", "Does")]
    result = verdict(*(PAGE.replace(*slip) for slip in slips))
    assert result["route"] == "accept"
    assert {"# Dues", FIRST, SECOND} < set(accepted(result))


@pytest.mark.parametrize("finders", [1, 2])
def test_a_block_that_an_expert_missed_keeps_the_page_from_acceptance(verdict, finders):
    result = verdict(*[PAGE] * (3 - finders), *[PAGE + "\n\nVoid."] * finders)
    assert result["route"] == "review"
    assert ("Void." in accepted(result)) == (finders == 2)


def test_letters_that_two_experts_drop_alike_are_not_accepted(verdict):
    dropped = PAGE.replace("The harbour", "e harbour")
    assert refused(verdict(dropped, dropped, PAGE)) == ["text"]


def test_the_paragraphs_of_most_experts_are_kept(verdict):
    split = f"{FIRST}\n\n{SECOND}"
    assert accepted(verdict(f"{FIRST} {SECOND}", split, split)) == [FIRST, SECOND]


def test_any_number_of_experts(verdict):
    wrong = PAGE.replace("12", "17")
    assert verdict(PAGE, PAGE)["route"] == "accept"
    assert refused(verdict(PAGE, wrong)) == ["text"]
    assert refused(verdict(wrong, wrong, PAGE, PAGE)) == ["text"]
    assert FIRST in accepted(verdict(wrong, wrong, PAGE, PAGE, PAGE))


def test_a_missing_or_unreadable_file_is_a_named_fault_and_no_vote(run):
    both = {"a": PAGE, "b": PAGE}
    summary = run(both, both, {"a": "café".encode("cp1252")})
    assert summary["faults"] == {"expert2: not UTF-8 text": 1, "expert2: missing": 1}
    assert (summary["review"], summary["accepted_blocks"]) == (2, 0)


def test_folders_that_cannot_vote_are_refused(run, tmp_path):
    assert "two experts or more" in run(PAGE)
    assert "are one expert" in run(PAGE, PAGE, command=("vote", str(tmp_path / "expert0")))
    assert "shares no page" in run(PAGE, PAGE, {"other": PAGE})


def test_calibration_proposes_only_what_the_truth_proves(run, tmp_path):
    truth = {f"p{n}": f"{FIRST} It cost {n} pounds.\n\n{SECOND}" for n in range(30)}
    (tmp_path / "truth").mkdir()
    for id, text in truth.items():
        (tmp_path / "truth" / f"{id}.md").write_text(text)
    # Where the third expert dissents, the other two are wrong.
    two = {id: text.replace("old quay", "odd key.") for id, text in truth.items()}
    command = ("calibrate", "--truth", str(tmp_path / "truth"), "--precision", "0.9")
    summary = run(two, two, truth, command=command)
    curve = {point["value"]: point["precision"] for point in summary["curves"]["min_consensus"]}
    assert (curve[1.0], curve[0.9], summary["proposed"]["min_consensus"]) == (1, 0.5, 1.0)
    assert summary["proposed"]["max_distance"] is None
    assert (tmp_path / "out/calibration.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "pair",
    [
        ("$$x^{2}y$$", "$$x^{2y}$$"),
        (r"$$\frac{a}{bc}$$", r"$$\frac{ab}{c}$$"),
        (r"$$\sqrt{x}+1$$", r"$$\sqrt{x+1}$$"),
        (r"$$\mathbf{x}+y$$", r"$$x+\mathbf{y}$$"),
        (r"$$\mathfrak{g}$$", "$$g$$"),
        (r"$$\begin{pmatrix}1&2\end{pmatrix}$$", r"$$\begin{pmatrix}1\\2\end{pmatrix}$$"),
        (r"Let $\mathbb{R}$ be", "Let $R$ be"),
        ("It is 2 3 m", "It is 2·3 m"),
        ("It is 5' long", 'It is 5" long'),
    ],
)
def test_readings_that_mean_different_things_do_not_agree(verdict, pair):
    assert accepted(verdict(*pair)) == []


def test_a_sign_or_unit_that_two_experts_drop_alike_is_not_accepted(verdict):
    assert refused(verdict(FIRST, FIRST, FIRST.replace("12", "−12"))) == ["text"]
    table = HTML.replace("340", "340 mg")
    assert refused(verdict(table, table, table.replace("mg", "μmg"))) == ["table"]


@pytest.mark.parametrize(
    ("readings", "target"),
    [
        (["> 5 mg daily", r"\> 5 mg daily"], r"\> 5 mg daily"),
        (["+ 5 mg"] * 2, r"\+ 5 mg"),
        (["* p < 0.05"] * 2, r"\* p < 0.05"),
        (["第一行\n第二行"] * 2, "第一行第二行"),
        (["Pay $5 for a_b or US$ 6"] * 2, "Pay $5 for a_b or US$ 6"),
        (["$$5 % + b$$", r"$$5\%+b$$"], "$$\n5\\%+b\n$$"),
        ([r"$$a=b \tag{(1)}$$", "$$a=b$$\n\n（1）"], "$$\na=b\\tag{1}\n$$"),
        ([HTML.replace("340", "**340**"), HTML], HTML),
        ([HTML.replace("340", r"3\%"), HTML.replace("340", "3%")], HTML.replace("340", "3%")),
    ],
)
def test_the_convention_keeps_what_is_printed(verdict, readings, target):
    assert accepted(verdict(*readings)) == [target]
