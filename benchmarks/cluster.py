"""A cluster that shares no data folder loses a worker, and gives the release of one process.

Needs Linux, `unshare` and SeaweedFS (see seaweed.py).
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from huggingface_hub.constants import HF_HUB_CACHE

from benchmarks.nodes import cluster
from benchmarks.seaweed import BUCKET, seaweed
from benchmarks.table import PAGEMILL, Row
from pagemill.engine.release import open_release
from pagemill.engine.s3_path import Location, S3Path
from pagemill.engine.store import Store

PAGES = 60
# The pages bring their labels, so no expert is called.
_RECIPE = """extends = "local"
ingest.max_pages = 1000
synth.pages = 8
stage1.budget_tokens = 60000
"""


def rows() -> Iterator[Row]:
    with (
        tempfile.TemporaryDirectory(prefix="pm-") as scratch,  # short, for Ray's sockets
        seaweed() as s3,
        mock.patch.dict(os.environ, s3),
    ):
        data, bucket = Path(scratch), S3Path(f"s3://{BUCKET}")
        inputs = make_inputs(data, bucket / "in")
        (recipe := data / "recipe.toml").write_text(_RECIPE)

        def run(inputs: Location, store: Location) -> list[str]:
            places = "--input", str(inputs), "--store", str(store)
            return [str(PAGEMILL), "run", str(recipe), *places, "--until", "release", "--json"]

        core = str(min(os.sched_getaffinity(0)))
        alone = subprocess.check_output(["taskset", "-c", core, *run(inputs, data / "store")])

        # The driver has the models at a path that the workers do not see.
        (data / "models").symlink_to(HF_HUB_CACHE)
        with cluster(data, {"HF_HUB_CACHE": HF_HUB_CACHE}) as nodes:
            driver = os.environ | nodes.environment | {"HF_HUB_CACHE": str(data / "models")}
            for places in ((inputs, bucket / "unseen"), (bucket / "in", data / "unseen")):
                refused = subprocess.run(run(*places), env=driver, capture_output=True, text=True)
                print(line := refused.stderr.splitlines()[-1], file=sys.stderr)
                assert refused.returncode == 1 and "cannot see" in line

            store = Store(bucket / "store")
            command = run(bucket / "in", store.root)
            with subprocess.Popen(command, env=driver, stdout=subprocess.PIPE) as running:
                while running.poll() is None and not store.names("work/draw/*/*/index.parquet"):
                    time.sleep(0.1)
                nodes.workers[0].kill()
                drawn = len(store.names("work/draw/*/*/index.parquet"))
                together = running.communicate()[0]
        assert running.returncode == 0
        assert drawn < len(store.names("work/draw/*/*/index.parquet")), "it was killed too late"
        assert json.loads(together)["pages"] == json.loads(alone)["pages"]
        one, many = (open_release(each)[1] for each in (data / "store", store.root))
        assert one == many, "the releases differ"
        subprocess.run([str(PAGEMILL), "verify", store.url()], check=True, stdout=sys.stderr)
    yield Row("release alike after a worker's node is lost", one.rows, "rows")


def make_inputs(data: Path, remote: S3Path) -> Path:
    """Two folders of labelled pages, one of them in an archive, and a damaged file."""
    for seed, folder in enumerate([data / "in/pages", data / "packed"], 1):
        options = "--pages", str(PAGES // 2), "--seed", str(seed), "--out", str(folder)
        subprocess.run([str(PAGEMILL), "synth", *options], check=True, stdout=sys.stderr)
    shutil.make_archive(str(data / "in/packed"), "zip", data / "packed")
    (data / "in/damaged.pdf").write_bytes(b"%PDF-1.7")
    local = Store(data / "in")
    for name, _, _ in local.listing(""):
        Store(remote).create(name, local.read(name))
    return data / "in"
