"""All that a run's report counts, and its funnel from files to tokens."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from pagemill.engine.checkpoint import RECORD, Checkpoint, checkpoint_folder, read_checkpoint
from pagemill.engine.release import Manifest, manifest_name, read_manifest
from pagemill.engine.report.agreement import Agreement, measure_agreement
from pagemill.engine.report.inputs import Inputs, read_inputs
from pagemill.engine.report.offer import Offer, read_offer
from pagemill.engine.report.summary import stage_names
from pagemill.engine.review.cases import read_cases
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
_STREAMS = "real", "synthetic", "degraded"
_MADE = {
    "pages from HTML": "html",
    "synthetic pages": "synthetic",
    "degraded views": "degraded",
    "views for Stage II": "degraded",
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
    def taken(self) -> int:
        """The user's pages that were voted on or came with a label."""
        return self.inputs.count("accept", "review", "withhold")

    @property
    def made(self) -> list["Part"]:
        made = self.run.made
        return [Part(name, made[name].kept, tone) for name, tone in _MADE.items() if name in made]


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
    offer = None
    if releases and (first := releases[0]) and has_pool(store, first.lineage.pool):
        offer = read_offer(store, first.lineage.pool, list(first.task_shares))
    return Facts(run, read_inputs(store, run), [Stage(n, *each) for n, each in pairs], offer)


def recalled_agreement(store: Store, facts: Facts) -> Agreement | None:
    """For a latest run whose record has none, if the cases for review are its vote as it was."""
    run, accepted = facts.run, facts.inputs.pages["accept"]
    voted = facts.taken - accepted["given"] - accepted["reviewed"]
    if not voted or accepted["judged"] or run.self_judge or "max_expert_calls" in run.caps:
        return None
    cases = read_cases(store)
    return measure_agreement(store, [c.verdict for c in cases]) if len(cases) == voted else None


def funnel(facts: Facts) -> dict[str, list[Part]]:
    """The steps that the run came to. Each has its own unit, and its parts add up to it."""
    run, inputs, offer = facts.run, facts.inputs, facts.offer
    files = {"taken": "accept", "pending": "pending", "rejected": "rejected"}
    steps = {
        "files": [Part(name, inputs.files[name], tone) for name, tone in files.items()],
        "pages in them": [Part(said, inputs.count(each), each) for each, said in OUTCOMES.items()],
    }
    if facts.made:
        steps["pages taken or made"] = [Part("of your pages", facts.taken, "real"), *facts.made]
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
