"""How near the photo path comes to real photographs of the same pages, beside Augraphy.

The ruler in ../shared/rulers gives a gap: 1 is no nearer than the flat page, and 0 cannot be told
from a photograph. Augraphy runs in the interpreter that PAGEMILL_AUGRAPHY_PYTHON names.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.table import PAGEMILL, SHARED, Row

_RULER = SHARED.parents[1] / "rulers" / "photo_realism.py"
_VIEWS = 8

_AUGRAPHY = """
import json, random, sys
from pathlib import Path
import matplotlib.font_manager  # Augraphy uses it without importing it
import cv2, numpy
from augraphy import default_augraphy_pipeline

pages, out, count = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
out.mkdir()
with (out / "metadata.jsonl").open("w") as rows:
    for seed, page in enumerate(sorted(pages.iterdir()) * count):
        random.seed(seed)
        numpy.random.seed(seed)
        try:
            view = default_augraphy_pipeline()(cv2.imread(str(page)))
        except Exception as error:  # some of its own random settings fail
            print(f"Augraphy failed on {page.name}: {error}", file=sys.stderr)
            continue
        cv2.imwrite(str(out / f"{seed}.jpg"), view)
        print(json.dumps({"file_name": f"{seed}.jpg", "source": page.name}), file=rows)
"""


def rows() -> Iterator[Row]:
    if not (SHARED.is_dir() and _RULER.is_file()):
        return
    with TemporaryDirectory() as name:
        pages, ours, theirs = (Path(name, part) for part in ("pages", "ours", "theirs"))
        pages.mkdir()
        for entry in map(json.loads, (SHARED / "index.jsonl").read_text().splitlines()):
            if entry["set"] == "mdpbench" and entry["capture"] != "photo":
                shutil.copy(SHARED / entry["page"], pages)
        _run(PAGEMILL, "degrade", pages, "--out", ours, "--capture", "photo", "--views", _VIEWS)
        peer = None
        if python := os.environ.get("PAGEMILL_AUGRAPHY_PYTHON"):
            # It leaves a cache in its working folder.
            _run(Path(python).absolute(), "-c", _AUGRAPHY, pages, theirs, _VIEWS, cwd=name)
            peer = _gap(theirs)
        yield Row(
            "gap to real photographs, photo path", _gap(ours), "of flat page", "Augraphy", peer
        )


def _gap(views: Path) -> float:
    return float(_run(sys.executable, _RULER, SHARED, views).split()[-1])


def _run(*command: object, cwd: str | None = None) -> str:
    return subprocess.check_output([str(part) for part in command], cwd=cwd, text=True)
