"""All that a run's report counts, and its funnel from files to tokens."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from pagemill.engine.checkpoint import RECORD, Checkpoint, checkpoint_folder, read_checkpoint
from pagemill.engine.release import Manifest, manifest_name, read_manifest
from pagemill.engine.report.inputs import Inputs, read_inputs
from pagemill.engine.report.offer import Offer, read_offer
from pagemill.engine.report.summary import stage_names
from pagemill.engine.run import Run
from pagemill.engine.samples.pool import has_pool
from pagemill.engine.store import Store

OUTCOMES = {
    "accept": "labelled whole",
    "review": "in review",
    "withhold": "withheld",
    "pending": "pending",
    "rejected": "rejected",
}
_LABELLED = "accept", "review", "withhold"  # whole, or in part
_STREAMS = "real", "synthetic", "degraded"
_MADE = {
    "pages from HTML": "html",
    "synthetic pages": "synthetic",
    "degraded views": "degraded",
}


class Stage(NamedTuple):
    """Either record is None if it was never made, or has been deleted since."""

    name: str
    release: Manifest | None
    checkpoint: Checkpoint | None


@dataclass(frozen=True)
class Facts:
    run: Run
    inputs: Inputs
    stages: list[Stage]
    offer: Offer | None

    @property
    def release(self) -> Manifest | None:
        return self.stages[0].release if self.stages else None

    @property
    def voted(self) -> int:
        accepted, labelled = self.inputs.pages["accept"], self.inputs.count(*_LABELLED)
        return labelled - accepted["given"] - accepted["reviewed"]


class Part(NamedTuple):
    name: str
    size: int
    tone: str  # its colour in the style sheet


def gather(store: Store, run: Run) -> Facts:
    releases = [
        read_manifest(store, each) if store.exists(manifest_name(each)) else None
        for each in run.releases
    ]
    checkpoints = [
        read_checkpoint(store, each)
        if store.exists(f"{checkpoint_folder(each)}/{RECORD}")
        else None
        for each in run.checkpoints
    ]
    pairs = zip(stage_names(), zip_longest(releases, checkpoints), strict=False)
    pool = releases[0].lineage.pool if releases and releases[0] else None
    offer = read_offer(store, pool) if pool and has_pool(store, pool) else None
    return Facts(run, read_inputs(store, run), [Stage(n, *each) for n, each in pairs], offer)


def funnel(facts: Facts) -> dict[str, list[Part]]:
    """The steps that the run came to. Each has its own unit, and its parts add up to it."""
    run, inputs, offer = facts.run, facts.inputs, facts.offer
    files = {"used": "accept", "pending": "pending", "rejected": "rejected"}
    steps = {
        "files": [Part(name, inputs.files[name], tone) for name, tone in files.items()],
        "pages in them": [Part(said, inputs.count(each), each) for each, said in OUTCOMES.items()],
    }
    if made := [Part(n, run.made[n].kept, tone) for n, tone in _MADE.items() if n in run.made]:
        steps["pages to cut"] = [Part("of your pages", inputs.count(*_LABELLED), "real"), *made]
    if samples := run.made.get("samples"):
        splits = {"train": "accept", "probe": "probe", "eval": "eval"}
        kept = [Part("kept", samples.kept, "accept")]
        if offer:
            kept = [Part(f"in {n}", offer.samples.get(n, 0), tone) for n, tone in splits.items()]
        steps["samples cut"] = [*kept, Part("refused", sum(samples.refused.values()), "rejected")]
    if offer:
        steps["tokens on offer"] = [Part(n, offer.tokens.get(n, 0), n) for n in _STREAMS]
    if release := facts.release:
        shares = release.shares.items()
        steps["tokens released"] = [Part(n, each.supervised_tokens, n) for n, each in shares]
    return {unit: [each for each in parts if each.size] for unit, parts in steps.items()}
