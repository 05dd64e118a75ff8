"""The record of one run, from which its summary, its report and `pagemill status` are made."""

from collections.abc import Iterable
from datetime import UTC, datetime
from uuid import uuid4

from pydantic import BaseModel, Field
from pydantic_core import to_json

from pagemill.engine.diagnosis.findings import Diagnosis, Score
from pagemill.engine.ledger import Fate
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.store import Store

_LATEST = "runs/latest"


class Made(BaseModel):
    """What one of the stages after the vote kept, and what it refused, by reason."""

    kept: int
    refused: dict[str, int]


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

    @property
    def report(self) -> str:
        return f"runs/{self.id}/report.html"

    @property
    def ledger(self) -> str:
        return f"runs/{self.id}/inputs.jsonl"


def write_ledger(store: Store, run: Run, fates: Iterable[Fate]) -> None:
    ordered = sorted(fates, key=lambda fate: (fate.source, fate.page is None, fate.page))
    store.create(run.ledger, b"".join(to_json(fate) + b"\n" for fate in ordered))


def record_run(store: Store, run: Run) -> None:
    store.create(f"runs/{run.id}/run.json", run.model_dump_json(indent=2).encode())
    store.replace(_LATEST, run.id.encode())


def latest_run(store: Store) -> Run | None:
    if not store.exists(_LATEST):
        return None
    return Run.model_validate_json(store.read(f"runs/{store.read(_LATEST).decode()}/run.json"))
