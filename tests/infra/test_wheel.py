import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parents[2]
LINKED = "engine", "flows", "models", "tasks"


def build(kind, source, out):
    script = f"import sys; from setuptools.build_meta import build_{kind} as b; b(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, out], cwd=source, check=True, capture_output=True)
    (built,) = out.iterdir()
    return built


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_a_wheel_built_from_the_sdist_holds_every_tracked_file_of_the_package(tmp_path):
    command = ["git", "ls-files", "src", *LINKED, "pyproject.toml", "README.md"]
    tracked = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    tracked = [name for name in tracked if (ROOT / name).exists()]
    for name in tracked:
        (copy := tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy, follow_symlinks=False)
    sdist = build("sdist", tmp_path / "clone", tmp_path / "sdist")
    shutil.unpack_archive(sdist, tmp_path / "unpacked")
    shutil.rmtree(tmp_path / "clone")  # so that no link into it can stand in for a file
    (unpacked,) = (tmp_path / "unpacked").iterdir()
    with ZipFile(build("wheel", unpacked, tmp_path / "wheel")) as wheel:
        held = {name for name in wheel.namelist() if name.startswith("pagemill/")}
    files = [name for name in tracked if "/" in name and (ROOT / name).is_file()]
    assert held == {f"pagemill/{name.removeprefix('src/pagemill/')}" for name in files}
