"""The record of one run, from which its summary, its report and `pagemill status` are made."""

import json
import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from uuid import uuid4

from pydantic import BaseModel, Field
from pydantic_core import to_json

from pagemill.engine.diagnosis.findings import Diagnosis, Score, Yield
from pagemill.engine.judging.tally import Tally
from pagemill.engine.ledger import Fate, amended, caps_of, count_pages
from pagemill.engine.report.agreement import Agreement
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.store import Store
from pagemill.engine.upkeep.diff import Diff

_EXAMPLES = 12  # of each kind of page, for the report to choose from
_LATEST = "runs/latest"
_LATEST_NIGHT = "runs/latest-night"


class Made(BaseModel):
    """What one of the stages after the vote kept, and what it refused, by reason."""

    kept: int
    refused: dict[str, int]


class Standard(BaseModel):
    """What the nights that passed lead a later one to expect."""

    voted: int = 0
    agreed: int = 0  # of the voted pages
    accepted: int = 0  # pages in the last of those nights


class Night(BaseModel):
    """What a refresh adds to its run."""

    started: datetime
    new_pages: int = 0  # that the experts voted on for the first time
    held: list[str] = []  # why its release did not become `latest`
    overridden: str | None = None  # the held night that a person accepted
    standard: Standard = Standard()
    diff: Diff | None = None
    training: str = ""


class Round(BaseModel):
    """One round of Stage II."""

    diagnosis: Diagnosis  # of the checkpoint before it
    support: list[Yield]
    release: str
    checkpoint: str
    report: str


class Run(BaseModel):
    id: str = Field(default_factory=lambda: f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid4().hex[:4]}")
    max_pages: int
    pages: dict[str, int] = {}
    caps: list[str] = []  # the settings that left pages pending
    given: int = 0  # of the accepted pages
    flagged: dict[str, int] = {}
    expert_calls: int = 0
    made: dict[str, Made] = {}
    examples: list[Labelled] = []
    releases: list[str] = []
    checkpoints: list[str] = []
    diagnosis: Diagnosis | None = None
    scores: list[Score] = []
    rounds: list[Round] = []
    night: Night | None = None
    self_judge: Tally | None = None
    agreement: Agreement | None = None

    def add_examples(self, pages: Sequence[Labelled]) -> None:
        """From all over, since the first few are pages of one file."""
        self.examples += pages[:: math.ceil(len(pages) / _EXAMPLES) or 1]

    @property
    def report(self) -> str:
        return f"runs/{self.id}/report.html"

    @property
    def ledger(self) -> str:
        return f"runs/{self.id}/inputs.jsonl"


def write_ledger(store: Store, run: Run, fates: Iterable[Fate]) -> None:
    store.create(run.ledger, _lines(fates))


def amend_ledger(store: Store, run: Run, later: Iterable[Fate]) -> None:
    """For pages that Stage II took after `run` had left them pending."""
    before = [Fate(**json.loads(line)) for line in store.read(run.ledger).splitlines()]
    if (fates := amended(before, later)) == before:
        return
    run.pages, run.caps = count_pages(run.pages["listed"], fates), caps_of(fates)
    run.given = sum((fate.outcome, fate.reason) == ("accept", "given") for fate in fates)
    store.replace(run.ledger, _lines(fates))
    if store.exists(record := f"runs/{run.id}/run.json"):
        store.replace(record, run.model_dump_json(indent=2).encode())


def _lines(fates: Iterable[Fate]) -> bytes:
    ordered = sorted(fates, key=lambda fate: (fate.source, fate.page is None, fate.page))
    return b"".join(to_json(fate) + b"\n" for fate in ordered)


def record_run(store: Store, run: Run) -> None:
    store.create(f"runs/{run.id}/run.json", run.model_dump_json(indent=2).encode())
    if run.night:
        store.replace(_LATEST_NIGHT, run.id.encode())
    store.replace(_LATEST, run.id.encode())


def read_run(store: Store, run: str) -> Run | None:
    name = f"runs/{run}/run.json"
    return Run.model_validate_json(store.read(name)) if store.exists(name) else None


def latest_run(store: Store) -> Run | None:
    return _pointed_at(store, _LATEST)


def latest_night(store: Store) -> Run | None:
    return _pointed_at(store, _LATEST_NIGHT)


def _pointed_at(store: Store, pointer: str) -> Run | None:
    return read_run(store, store.read(pointer).decode()) if store.exists(pointer) else None
