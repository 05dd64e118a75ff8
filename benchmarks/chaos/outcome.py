"""What a finished run has made, in a form that does not depend on where it ran."""

import hashlib
import json
from collections import Counter
from typing import Any

from pagemill.engine.s3_path import Location, location

Outcome = dict[str, Any]


def read_outcome(summary: dict[str, Any], inputs: Location) -> Outcome:
    """Shards and weights are hashed anew, since a manifest may be right and its files not."""
    ledger = location(summary["report"]).with_name("inputs.jsonl").read_bytes().decode()
    outcome: Outcome = {
        "page counts": summary["pages"],
        "ledger": sorted(ledger.replace(f"{inputs}/", "").splitlines()),
        "scores": summary["eval"],
    }
    for number, path in enumerate(map(location, summary["releases"]), 1):
        manifest = json.loads(path.read_bytes())
        shards = [_sha256(path.with_name(each["path"])) for each in manifest["shards"]]
        pointer = path.parent.with_name(f"latest-stage{manifest['stage']}")
        outcome[f"release {number}"] = manifest["id"], _sha256(path), shards
        outcome[f"latest after release {number}"] = pointer.read_bytes().decode()
    for number, folder in enumerate(map(location, summary["checkpoints"]), 1):
        outcome[f"weights {number}"] = sorted(map(_sha256, folder.glob("*.safetensors")))
    return outcome


def differences(expected: Outcome, found: Outcome) -> list[str]:
    lines = [
        f"{name}: {found.get(name)} instead of {expected.get(name)}"
        for name in expected | found
        if name != "ledger" and expected.get(name) != found.get(name)
    ]
    wanted, held = Counter(expected["ledger"]), Counter(found["ledger"])
    lines += [f"the ledger lacks {row}" for row in wanted - held]
    return lines + [f"the ledger has one too many of {row}" for row in held - wanted]


def _sha256(path: Location) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
