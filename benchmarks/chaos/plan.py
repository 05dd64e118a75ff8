"""Which faults are to strike, and where. The same seed gives the same plan."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

Act = Literal["write", "print", "ask"]  # to the store, in a browser, of an expert
Medium = Literal["folder", "s3"]

# How many of each there are in fifty.
KINDS = {
    "worker": 8,
    "browser": 5,
    "driver": 6,
    "ctrl-c": 4,
    "s3-500": 3,
    "s3-slowdown": 3,
    "s3-reset": 3,
    "s3-cut-read": 2,
    "s3-lost-answer": 4,
    "s3-outage": 2,
    "full-disk": 4,
    "expert-errors": 2,
    "expert-outage": 2,
    "two-runs": 2,
}
ANNOTATE = "annotate"
_MOST_SKIPS = 4


@dataclass(frozen=True)
class Moment:
    """Something that a process of a run is about to do."""

    stage: str
    act: Act
    by_worker: bool = False
    name: str = ""  # in the store


@dataclass
class Fault:
    kind: str
    stage: str  # or a later one, if that offers no moment any more
    medium: Medium
    skip: int  # the moments of its stage that it lets pass
    variant: int  # chooses among the ways in which its kind can strike

    def suits(self, moment: Moment) -> bool:
        return _suits(self.kind, moment)


def stage_of(name: str, second: bool) -> str:
    """By what is written. Empty for the journal and for drafts of no stage in particular."""
    top, _, rest = name.partition("/")
    if top == "work":
        stage = rest.partition("/")[0].partition("-")[0]
    elif top == "runs":
        return "report" if second or re.search("report.html|run.json|latest", rest) else "ledger"
    elif top.startswith(".draft-"):
        stage = "recount" if rest.isdecimal() else ""
    else:
        stage = top if rest and top != "journal" else ""
    return f"II {stage}" if stage and second else stage


def plan_faults(count: int, kinds: Sequence[str], seen: Sequence[Moment], seed: int) -> list[Fault]:
    """Spread over the stages of an undisturbed run, whose moments are `seen`."""
    random, dealt = Random(seed), Counter[str]()
    stages = {kind: Counter(each.stage for each in seen if _suits(kind, each)) for kind in kinds}
    possible = [kind for kind in kinds if stages[kind]]
    for _ in range(count if possible else 0):  # one of each first, then by their shares
        dealt[min(possible, key=lambda kind: dealt[kind] / KINDS[kind])] += 1
    media = sorted({each for kind in dealt if (each := _medium(kind))}) or ["folder"]
    faults: list[Fault] = []
    for kind in sorted(dealt.elements(), key=lambda kind: len(stages[kind])):  # the choosiest first
        places = [(s, m) for s in sorted(stages[kind]) for m in media if _medium(kind) in (None, m)]
        random.shuffle(places)
        stage, medium = min(places, key=lambda place: _crowding(faults, kind, *place))
        skip = random.randrange(min(_MOST_SKIPS, -(-stages[kind][stage] // 3)))
        faults.append(Fault(kind, stage, medium, skip, random.randrange(1 << 16)))
    random.shuffle(faults)
    return faults


def _crowding(faults: list[Fault], kind: str, stage: str, medium: Medium) -> tuple[int, ...]:
    there = [each for each in faults if each.stage == stage]
    alike = [each for each in there if each.kind == kind]
    return len(alike), len(there), sum(each.medium == medium for each in there)


def _medium(kind: str) -> Medium | None:
    return "s3" if kind.startswith("s3-") else "folder" if kind == "full-disk" else None


def _suits(kind: str, moment: Moment) -> bool:
    if kind == "browser":
        return moment.act == "print"
    if kind.startswith("expert-"):
        return moment.act == "ask"
    if moment.act != "write" or moment.name.endswith(".lock"):
        return False
    if kind == "two-runs":  # runs never write one ledger or report
        return moment.stage not in ("ledger", "report")
    if kind in ("full-disk", "s3-cut-read"):  # which need another write or a read to follow
        return moment.stage != "report" or moment.name.endswith("report.html")
    return moment.by_worker or kind != "worker"
