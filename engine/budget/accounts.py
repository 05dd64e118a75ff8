"""Checks a plan, and says how near it came to what was wanted."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from pagemill.engine.budget.plans import Plan
from pagemill.engine.errors import UserError
from pagemill.engine.release import Licence, Share, tokens_by


def check_plan(plan: Plan, pool: pl.DataFrame) -> None:
    if not plan.longest_sample:
        raise UserError(
            f"no training sample is of this stage's streams and tasks ({', '.join(plan.tasks)}); "
            "add inputs or synthetic pages, or change its shares or tasks"
        )
    if not len(plan.rows):
        raise UserError(
            f"no training sample fits a budget of {plan.budget_tokens} tokens; "
            "raise budget_tokens, or add inputs or synthetic pages"
        )
    held_out = pool.select("family", "split").filter(pl.col("split") != "train")["family"]
    taken = pool["family"].gather(plan.rows).unique()
    if len(leaked := taken.filter(taken.is_in(held_out.unique().implode()))):
        raise AssertionError(f"the held-out family {leaked[0]} is in the plan")


def account(plan: Plan, pool: pl.DataFrame) -> dict[str, Any]:
    """The fields of a manifest that follow from its plan."""
    rows = pool.select("stream", "collection", "task", "licence", "supervised_tokens")[plan.rows]
    totals = rows.group_by("stream", "collection", "task", "licence").agg(
        pl.col("supervised_tokens").cast(pl.Int64).sum(), rows=pl.len()
    )
    real = tokens_by(totals.rows(named=True))
    total = sum(real.tasks.values())
    licences = totals.group_by("collection", "licence").agg(pl.col("rows").sum())
    return {
        "budget_tokens": plan.budget_tokens,
        "supervised_tokens": total,
        "rows": len(rows),
        "longest_sample": plan.longest_sample,
        "shortfall": _shortfall(plan, total),
        "shares": _shares(plan.shares, real.streams if plan.sources else plan.group_tokens, total),
        "source_shares": _shares(plan.sources, real.sources, total),
        "task_shares": _shares(plan.tasks, real.tasks, total),
        "licences": [
            Licence(source=source, licence=licence, rows=count)
            for source, licence, count in sorted(licences.rows(), key=str)
        ],
    }


def _shares(planned: Mapping[str, float], real: Mapping[str, int], total: int) -> dict[str, Share]:
    return {
        name: Share(
            planned=share, real=(tokens := real.get(name, 0)) / total, supervised_tokens=tokens
        )
        for name, share in planned.items()
    }


def _shortfall(plan: Plan, total: int) -> str | None:
    if (missing := plan.budget_tokens - total) < plan.longest_sample:
        return None
    caps = "their cap on repeats" if plan.sources else "their caps on repeats and on growth"
    return f"{missing} tokens short: the samples on offer have reached {caps}"
