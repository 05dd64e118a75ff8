"""What a stage's release is to hold (docs/recipes.md)."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from pagemill.engine.samples.tasks import Task
from pagemill.engine.settings import Settings, Share, Size

Stream = Literal["real", "synthetic", "degraded"]


def _add_up(shares: Mapping[Any, float]) -> Mapping[Any, float]:
    if abs(sum(shares.values()) - 1) > 1e-6:
        raise ValueError(f"shares add up to {sum(shares.values()):g}; make it 1")
    return shares


TaskShares = Annotated[dict[Task, Share], AfterValidator(_add_up)]
StreamShares = Annotated[dict[Stream, Share], AfterValidator(_add_up)]


class Budget(Settings):
    budget_tokens: Size = 10_000_000
    max_repeats: Size = 4


class FirstBudget(Budget):
    # WeVisDoc publishes none of these three, so the values are ours.
    shares: StreamShares = {"real": 0.4, "synthetic": 0.3, "degraded": 0.3}  # v in eq. 5
    source_balance: Share = 0.5  # rho in eq. 4
    tasks: TaskShares = {"page": 0.6, "region": 0.2, "component": 0.2}


class SecondBudget(Budget):
    budget_tokens: Size = 2_000_000
    tasks: TaskShares | None = None  # those of the release that it replays
