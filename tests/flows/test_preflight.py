"""What `pagemill doctor` names, and what `pagemill run` refuses before it pays for anything."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from pagemill.cli import main
from pagemill.engine import browser, system
from pagemill.engine.errors import UserError
from pagemill.engine.recipe import Synth
from pagemill.engine.synth import fonts
from pagemill.engine.synth.families import Wanted, page_program
from pagemill.engine.synth.sources import with_families
from pagemill.engine.synth.text import wordnet
from pagemill.engine.system import Missing, advice
from pagemill.flows.packages import failure, needs
from pagemill.flows.preflight import machine_needs
from pagemill.flows.start import FOLDER, open_recipe


@pytest.fixture
def bare(monkeypatch, tmp_path):
    """Hides every package, and gives a function that names the kind of system."""

    def forget():
        for each in (fonts._installed, fonts._families, wordnet.require_wordnet):
            each.cache_clear()

    def be(kind):
        for module in (system, browser, fonts):
            monkeypatch.setattr(module, "system", lambda: kind)
        forget()

    for name in ("PAGEMILL_CHROMIUM", "PAGEMILL_KATEX", "WNSEARCHDIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv(FOLDER, "")  # which `pagemill serve` sets
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    monkeypatch.setattr(browser, "find_katex", lambda: None)
    monkeypatch.setattr(wordnet, "_FOLDERS", ())
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.chdir(tmp_path)
    yield be
    forget()


def test_doctor_and_run_give_the_same_one_command_for_all_that_is_missing(bare, tmp_path, capsys):
    bare("debian")
    Path("mine.toml").write_text('extends = "local"\nexperts.tesseract.language = "eng+chi_sim"')
    assert main(["doctor", "mine.toml", "--json"]) == 1
    found = json.loads(capsys.readouterr().out)
    failed = [check["name"] for check in found["checks"] if check["problem"]]
    assert failed == ["Tesseract", "fonts", "Chromium", "KaTeX", "WordNet"]
    start, _, packages = found["install"].partition(" --no-install-recommends ")
    assert start == "sudo apt-get update && sudo apt-get install -y"
    assert set(packages.split()) == {
        *("tesseract-ocr", "tesseract-ocr-chi-sim", "tesseract-ocr-eng"),
        *("chromium-headless-shell", "libatomic1", "libjs-katex", "wordnet-base", "fontconfig"),
        *(family.package for family in fonts._families().values()),
    }
    for command in ("run", "serve"):
        assert main([command, "mine.toml"]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert line.endswith(f"run `{found['install']}`")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.toml"]


@pytest.mark.parametrize(
    ("kind", "said", "unsaid"),
    [
        ("apt", ["libjs-katex", "libatomic1", "install --with-deps"], "chromium-headless-shell"),
        ("brew", ["run `brew install tesseract font", " node wordnet &&", "&& npm install"], "apt"),
        ("other", ["equivalents of Debian's tesseract-ocr ", "install --only-shell"], "apt-get"),
    ],
)
def test_each_system_gets_its_own_command(bare, kind, said, unsaid):
    bare(kind)
    text = advice([*map(failure, needs(["eng"], typesets=True, writes=True).values())])
    assert [each for each in said if each not in text] == [] and unsaid not in text


def test_a_library_that_chromium_lacks_is_named(bare, tmp_path):
    bare("apt")
    said = "sh: error while loading shared libraries: libnss3.so: cannot open shared object file"
    (shell := tmp_path / "chromium-headless-shell").write_text(f"#!/bin/sh\necho {said} >&2")
    shell.chmod(0o755)
    with pytest.raises(Missing, match=r"lacks libnss3\.so: .* playwright install-deps") as raised:
        browser.chromium_version()
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)  # from a worker


def test_a_run_is_refused_only_for_what_it_uses(bare):
    def lacking(name, until):
        wanted = machine_needs(open_recipe(name, [Path("scans")]), until)
        return [what for what, require in wanted.items() if isinstance(failure(require), Missing)]

    bare("other")
    Path("mine.toml").write_text('extends = "production"\n[self_judge]\nmodel = "judge"')
    assert lacking("local", "ingest") == lacking("production", "annotate") == []
    assert lacking("local", "vote") == ["Tesseract"]
    assert lacking("mine.toml", "vote") == ["fonts", "Chromium", "KaTeX"]
    assert lacking("production", "refine")[:4] == ["fonts", "Chromium", "KaTeX", "WordNet"]


def test_set_up_has_nothing_to_install_where_the_tests_run():
    assert subprocess.check_output([sys.executable, "-m", "pagemill.flows.packages"]) == b"\n"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('synth.templates = ["artical"]', "no template called artical"),
        ('synth.languages = ["fr"]', "no language called fr"),
        ('synth.families = ["memo.py:memo"]', "memo.py: No such file"),
        ('synth.corpus = ["texts"]', "synth.corpus: no file or folder"),
        ('degrade.backgrounds = ["desks"]', "desks; check the path"),
    ],
)
def test_a_mistake_for_a_late_stage_stops_the_run_first(line, said, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("mine.toml").write_text(f'extends = "local"\n{line}')
    assert main(["run", "mine.toml"]) == 1
    (printed,) = capsys.readouterr().err.splitlines()
    assert said in printed and not Path("pagemill-store").exists()


def test_a_family_reaches_a_worker_that_lacks_its_file(tmp_path):
    (file := tmp_path / "memo.py").write_text(
        "def memo(page):\n"
        "    page.set_style()\n"
        "    return page.finish(page.body(page.paragraph('Sent along')))"
    )
    settings = Synth(families=[f"{file}:memo"])
    sent = pickle.loads(pickle.dumps(with_families(settings)))
    file.unlink()
    assert "Sent along" in page_program(0, Wanted(("memo",)), None, sent.families).html
    with pytest.raises(UserError, match="cannot load"):
        page_program(0, Wanted(("memo",)), None, settings.families)
