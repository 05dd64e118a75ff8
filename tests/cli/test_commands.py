import json
import subprocess
import sys
from argparse import ArgumentParser

import pytest

from pagemill.cli import main
from pagemill.cli.options import add_recipe


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "local", "--input", "nowhere"], "no file or folder at nowhere"),
        (["run", "bad.toml"], "unknown key synth.pagse; did you mean pages?"),
        (["ingest", "*.pdf", "--out", "pages"], "*.pdf"),
        (["run", "."], "give this as --input"),
        (["run", "local", "--store", "bad.toml/s"], "bad.toml/s: Not a directory; a file stands"),
        (["synth", "--template", "memo.py:memo", "--out", "pages"], "give it as --family"),
        (["estimate", "local"], "names no files"),
        (["status"], "no store at pagemill-store"),
    ],
)
def test_a_mistake_gets_one_line_before_anything_starts(
    tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.toml").write_text('extends = "local"\nsynth.pagse = 3')
    assert main([*arguments, "--json"]) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), message in err) == ("", 1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["bad.toml"]


def test_doctor_finds_nothing_missing_where_the_tests_run(capsys):
    assert main(["doctor", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["ok"] and found["install"] is None


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ([], 0, "commands:"),
        (["--version"], 0, "pagemill 0."),
        (["injest", "scans"], 2, "did you mean ingest?"),
        (["run", "--input", "scans", "local"], 2, "name it before --input"),
        (["serve", "--input", "scans", "mine.toml"], 2, "name it before --input"),
        (["--json", "status"], 2, "name a command before --json"),
        (["status", "--stroe", "x"], 2, "see pagemill status --help"),
    ],
)
def test_a_command_line_that_runs_nothing_points_the_way(arguments, status, said, capsys):
    with pytest.raises(SystemExit) as raised:
        main(arguments)
    assert raised.value.code == status and said in "".join(capsys.readouterr())


@pytest.mark.parametrize("command", ["run", "serve", "status", "ingest", "score", "doctor"])
def test_help_has_an_example_and_loads_no_heavy_library(command):
    script = (
        "import atexit, sys; from pagemill.cli import main\n"
        "atexit.register(lambda: print({'numpy', 'prefect', 'ray', 'torch'} & set(sys.modules)))\n"
        f"main(['{command}', '--help'])"
    )
    out = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert f"example: pagemill {command}" in out and out.endswith("set()\n")


def test_a_shell_glob_may_bring_a_toml_file_among_the_inputs():
    add_recipe(parser := ArgumentParser())
    options = parser.parse_args(["local", "--input", "a.pdf", "b.toml", "--input", "c.pdf"])
    assert [path.name for path in options.input] == ["a.pdf", "b.toml", "c.pdf"]
