"""`pagemill score`, start-up included, beside the CPU time recorded for OmniDocBench v1.6."""

import json
from collections.abc import Iterator

from benchmarks.meter import measure
from benchmarks.table import PAGEMILL, SHARED, Row

ORACLE = SHARED / "oracles/end2end_summary.json"


def rows() -> Iterator[Row]:
    for entry in json.loads(ORACLE.read_text()) if ORACLE.exists() else ():
        if entry["evaluator"] != "1.6":
            continue
        folder = SHARED / entry["set"]
        paths = ["--truth", folder / "omnidocbench.json"]
        paths += ["--pred", folder / "predictions" / entry["model"]]
        for protocol in ("omnidocbench", "strict"):
            command = [PAGEMILL, "score", *paths, "--protocol", protocol]
            seconds = measure(*command).cpu
            subject = f"score {entry['set']}/{entry['model'][:8]}, {protocol}"
            yield Row(subject, seconds, "CPU s", "v1.6, as recorded", entry["total_cpu_s"])
