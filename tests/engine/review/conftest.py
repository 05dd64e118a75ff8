"""A store with voted pages, and the annotations that people make of them in Label Studio."""

import copy
import json
from dataclasses import replace

import numpy as np
import pytest

from pagemill.cli import main
from pagemill.engine.document import Block, Case, Cell, Page, Reading, Verdict, Voter
from pagemill.engine.geometry import Box
from pagemill.engine.images import encode_png
from pagemill.engine.review.cases import write_cases
from pagemill.engine.review.decisions import in_force, read_history
from pagemill.engine.review.studio import CORRECT
from pagemill.engine.shards import Outcome, commit, finished

HOSTILE = "Fees <img src=x onerror=alert(1)> & $image *rose* by $5"
BLOCKS = (
    Block("b0", "title", "Harbour dues", outline=((100, 40), (700, 50), (698, 91), (99, 80))),
    Block("b1", "text", HOSTILE, outline=Box(100, 120, 700, 200).outline),
    Block(
        "b2",
        "table",
        cells=(Cell(0, 0, "a<b"), Cell(0, 1, "17"), Cell(1, 0, "Total", colspan=2)),
        outline=Box(100, 240, 700, 400).outline,
    ),
)
RIVAL = (
    "<doctag><title><loc_60><loc_40><loc_440><loc_90>Harbour dues</title>"
    "<text><loc_60><loc_120><loc_440><loc_200>Fees fell by a third</text></doctag>"
)


class Desk:
    blocks = BLOCKS

    def __init__(self, store, folder, capsys):
        self.store, self.folder, self.capsys = store, folder, capsys
        self.cases, self.files = [], 0

    def add(self, id, route="review", blocks=BLOCKS, family=None, placed=True):
        def put(stage, record, images=None):
            folder = f"work/{stage}/settings"
            commit(self.store, folder, type(record), {id: Outcome([record], images or {})})
            return finished(self.store, folder, {id})[id].refs[0]

        blocks = blocks if placed else tuple(replace(each, outline=()) for each in blocks)
        page = Page(id, family or id, "train", f"{id}.pdf", 1, "digital", 800, 500, id)
        accepted = tuple(route == "accept" or n != 1 for n in range(len(blocks)))
        verdict = Verdict(id, route, "1 of 3 pairs agree", "first", blocks, accepted, ())
        reading = put("read", Reading(id, id, "m", "r", RIVAL, "stop"))
        ref = put("pages", page, {id: encode_png(np.full((500, 800, 3), 255, np.uint8))})
        voters = (Voter("second", "granite-docling", reading),)
        self.cases.append(Case(id, page.source, 1, ref, put("vote", verdict), voters, route))
        write_cases(self.store, self.cases)

    def run(self, *arguments):
        status = main(["review", *map(str, arguments), "--store", str(self.store.root), "--json"])
        out, error = self.capsys.readouterr()
        return json.loads(out) | {"status": status} if out else error

    def export(self, *arguments):
        self.files += 1
        self.out = self.folder / f"batch{self.files}"
        self.summary = self.run("export", "--out", self.out, *arguments)
        return json.loads((self.out / "tasks.json").read_text()) if self.out.exists() else []

    def answer(self, task, edit=None, *, ruling=CORRECT, by=1, day=1, **fields):
        """The task with one more annotation. `edit` changes a dict of regions' values in place."""
        regions = {}
        for result in copy.deepcopy(task["predictions"][0]["result"]):
            regions.setdefault(result["id"], {})[result["from_name"]] = result["value"]
        if edit:
            edit(regions)
        results = [
            {"id": id, "from_name": name, "value": value}
            for id, values in regions.items()
            for name, value in values.items()
        ]
        if ruling:
            results.append({"id": "r", "from_name": "ruling", "value": {"choices": [ruling]}})
        when = f"2026-03-{day:02}T10:00:00.123456Z"
        annotation = {"result": results, "completed_by": by, "updated_at": when, **fields}
        annotations = [*task.get("annotations", []), annotation]
        return task | {"id": 7, "annotations": annotations, "updated_at": when}

    def load(self, *tasks):
        (path := self.folder / "export.json").write_text(json.dumps(tasks))
        return self.run("import", path)

    @property
    def decisions(self):
        return in_force(read_history(self.store))


@pytest.fixture
def desk(store, tmp_path, capsys):
    return Desk(store, tmp_path, capsys)
