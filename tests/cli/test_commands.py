import json
import subprocess
import sys

import pytest

from pagemill.cli import main


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "local", "--input", "nowhere"], "no file or folder at nowhere"),
        (["run", "bad.toml"], "unknown key synth.pagse; did you mean pages?"),
        (["ingest", "*.pdf", "--out", "pages"], "*.pdf"),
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


def test_doctor_names_what_is_missing_and_how_to_get_it(monkeypatch, capsys):
    assert main(["doctor", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["ok"]
    monkeypatch.setenv("PATH", "")
    assert main(["doctor"]) == 1
    assert "apt install tesseract-ocr" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["run", "estimate", "status", "ingest", "score", "doctor"])
def test_help_has_an_example_and_loads_no_heavy_library(command):
    script = (
        "import atexit, sys; from pagemill.cli import main\n"
        "atexit.register(lambda: print({'numpy', 'prefect', 'ray', 'torch'} & set(sys.modules)))\n"
        f"main(['{command}', '--help'])"
    )
    out = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert f"example: pagemill {command}" in out and out.endswith("set()\n")
