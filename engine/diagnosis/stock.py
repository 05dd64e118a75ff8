"""What training data each cluster has, and the tokens that its weight earns of the budget."""

from collections.abc import Mapping
from dataclasses import dataclass

from pagemill.engine.budget.quotas import allocate

MAX_GROWTH = 3  # times a cluster's Stage I share
LEAST_KEPT = 0.5  # likewise
SHARE_FLOOR = 0.01  # for a boosted cluster, which would stay at nothing if Stage I missed it


@dataclass(frozen=True)
class Stock:
    budget_tokens: int
    base: Mapping[int, float]  # each cluster's tokens in Stage I, or anything in proportion
    families: Mapping[int, int] | None = None  # for training; None if the data is unknown
    supply: Mapping[int, int] | None = None  # unique tokens, times the cap on repeats

    @classmethod
    def nominal(cls, budget_tokens: int, base: Mapping[int, float]) -> "Stock":
        """For a parser whose training data is not at hand."""
        return cls(budget_tokens, base)


def cluster_quotas(
    budget: int,
    base: Mapping[int, float],
    weights: Mapping[int, float],
    supply: Mapping[int, int] | None = None,
) -> dict[int, int]:
    """T = clip(c p w B, low, high), with c such that they add up to B, if the caps allow."""
    total = sum(base.values()) or 1
    shares = {k: max(base.get(k, 0) / total, SHARE_FLOOR * (w > 1)) for k, w in weights.items()}
    total = sum(shares.values()) or 1
    even = {k: budget * share / total for k, share in shares.items()}
    high = {k: round(MAX_GROWTH * tokens) for k, tokens in even.items()}
    if supply is not None:
        high = {k: min(tokens, supply.get(k, 0)) for k, tokens in high.items()}
    low = {k: min(int(LEAST_KEPT * tokens), high[k]) for k, tokens in even.items()}
    return allocate(budget, {k: even[k] * weights[k] for k in even}, high, low)
