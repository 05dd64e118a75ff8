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
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from unittest import mock

import psutil
from huggingface_hub.constants import HF_HUB_CACHE

from benchmarks.nodes import Cluster, cluster
from benchmarks.seaweed import BUCKET, seaweed
from benchmarks.table import PAGEMILL, Row
from pagemill.engine.release import open_release
from pagemill.engine.s3_path import Location, S3Path
from pagemill.engine.store import Store

PAGES = 8
# The pages bring their labels, so no expert is called.
_RECIPE = """extends = "local"
ingest.max_pages = 1000
synth.pages = 2
stage1.budget_tokens = 20000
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

        # The driver has the models at a path that the workers do not see.
        (data / "models").symlink_to(HF_HUB_CACHE)
        pinned = "taskset", "-c", str(min(os.sched_getaffinity(0)))  # so Ray has one worker
        with (
            subprocess.Popen([*pinned, *run(inputs, data / "store")], stdout=PIPE) as alone,
            cluster(data, {"HF_HUB_CACHE": HF_HUB_CACHE}) as nodes,
        ):
            driver = os.environ | nodes.environment | {"HF_HUB_CACHE": str(data / "models")}
            store = Store(bucket / "store")
            with subprocess.Popen(run(bucket / "in", store.root), env=driver, stdout=PIPE) as apart:
                # Drawing follows the surveys of the files and of the archive's members.
                while len(store.names("surveyed/*/*")) < 2 or not (busy := _busy(nodes)):
                    assert apart.poll() is None, "the run ended before a worker could be killed"
                    time.sleep(0.2)
                busy[0].kill()
                print("a worker's node is killed", file=sys.stderr)
                summaries = [json.loads(each.communicate()[0]) for each in (alone, apart)]
            assert summaries[0]["pages"] == summaries[1]["pages"]
            one, many = (open_release(each)[1] for each in (data / "store", store.root))
            assert one == many, "the releases differ"
            yield Row("release alike after a worker's node is lost", one.rows, "rows")

            for places in ((inputs, bucket / "unseen"), (bucket / "in", data / "unseen")):
                refused = subprocess.run(run(*places), env=driver, capture_output=True, text=True)
                assert refused.returncode == 1 and "cannot see" in refused.stderr.splitlines()[-1]


def _busy(nodes: Cluster) -> list[subprocess.Popen[str]]:
    def has_job(node: subprocess.Popen[str]) -> bool:
        with suppress(psutil.Error):
            children = psutil.Process(node.pid).children(recursive=True)
            return any("ray::Worker.run" in "".join(each.cmdline()) for each in children)
        return False

    return list(filter(has_job, nodes.workers))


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
