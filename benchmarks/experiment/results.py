"""The runs' errors as tables and curves. Every figure is a mean over families, then over seeds."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import polars as pl
from matplotlib.figure import Figure
from pydantic import BaseModel

from benchmarks.experiment.setup import ARMS, Arm
from pagemill.engine.diagnosis.findings import Diagnosis
from pagemill.engine.diagnosis.paired import Gain, compare

GROUPS = {
    "overall": pl.lit(True),
    "clean": pl.col("stream") != "degraded",
    "degraded": pl.col("stream") == "degraded",
}
_LOOKS: dict[Arm, tuple[str, str, str]] = {
    "stage2": ("Stage II", "#0072b2", "o"),
    "replay": ("Replay", "#555555", "s"),
    "shuffled": ("Shuffled weights", "#e69f00", "^"),
}


class Point(BaseModel):
    arm: Arm
    budget: int
    tokens: float  # that were spent, and the two overlapping parts of them below
    new_tokens: float
    degraded_tokens: float
    errors: dict[str, list[float]]  # of each group, for each seed


class Contrast(BaseModel):
    """The fall in error from another arm, at the whole budget, to Stage II."""

    budget: int  # Stage II's
    over: Arm
    gains: dict[str, Gain]


class Results(BaseModel):
    split: str
    diagnosis: Diagnosis
    start: dict[str, float]  # Stage I's error in each group
    points: list[Point]
    contrasts: list[Contrast]


def summarise(split: str, diagnosis: Diagnosis, start: pl.DataFrame, runs: pl.DataFrame) -> Results:
    groups = {name: within for name, within in GROUPS.items() if len(start.filter(within))}
    budgets, points = sorted(set(runs["budget"])), []
    for arm in ARMS:
        for budget in budgets:
            own = runs.filter(arm=arm, budget=budget)
            seeds = own.partition_by("seed")
            errors = {name: [_error(s.filter(of)) for s in seeds] for name, of in groups.items()}
            spent = own.select(pl.col("^.*tokens$").mean()).row(0, named=True)
            points.append(Point(arm=arm, budget=budget, errors=errors, **spent))

    def over_seeds(arm: Arm, budget: int, within: pl.Expr) -> pl.DataFrame:
        own = runs.filter(within, arm=arm, budget=budget)
        return own.group_by("id", "family").agg(pl.col("error").mean()).sort("id")

    def contrast(budget: int, over: Arm) -> Contrast:
        gains = {
            name: compare(over_seeds(over, budgets[-1], of), over_seeds("stage2", budget, of))
            for name, of in groups.items()
        }
        return Contrast(budget=budget, over=over, gains=gains)

    return Results(
        split=split,
        diagnosis=diagnosis,
        start={name: _error(start.filter(within)) for name, within in groups.items()},
        points=points,
        contrasts=[contrast(budget, over) for budget in reversed(budgets) for over in ARMS[1:]],
    )


def markdown(results: Results) -> str:
    names = [name.capitalize() for name in results.start]
    errors = [["Stage I", "", "", "", *(f"{100 * e:.2f}" for e in results.start.values())]]
    for point in results.points:
        shares = (f"{n / point.tokens:.0%}" for n in (point.new_tokens, point.degraded_tokens))
        spent = _LOOKS[point.arm][0], f"{point.tokens:,.0f}", *shares
        errors.append([*spent, *(_spread(fmean(e), min(e), max(e)) for e in point.errors.values())])
    gains = [
        [f"{each.budget:,}", _LOOKS[each.over][0], *map(_gain, each.gains.values())]
        for each in results.contrasts
    ]
    return "\n".join(
        [
            f"Error on `{results.split}` in percent: the mean of the seeds, and their range.\n",
            *_table(["Arm", "Tokens", "New", "Degraded share", *names], errors),
            "\nStage II's gain in points over each arm at the whole budget, with 95% intervals.\n",
            *_table(["Stage II's tokens", "Over", *names], gains),
        ]
    )


def draw_curves(results: Results, path: Path) -> None:
    figure = Figure((9, 2.9), dpi=100, layout="constrained")
    panels = figure.subplots(1, len(results.start), squeeze=False)[0]
    for panel, (group, start) in zip(panels, results.start.items(), strict=True):
        for arm, (label, colour, marker) in _LOOKS.items():
            own = [point for point in results.points if point.arm == arm]
            x = [0, *(point.budget / 1000 for point in own)]
            seeds = [[100 * e for e in each] for each in ([start], *(p.errors[group] for p in own))]
            panel.plot(x, [*map(fmean, seeds)], color=colour, marker=marker, ms=4, label=label)
            panel.fill_between(x, [*map(min, seeds)], [*map(max, seeds)], fc=colour, alpha=0.15)
        panel.set(title=group.capitalize(), xticks=x)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(f"Error on {results.split}, %")
    figure.supxlabel("Thousands of supervised tokens after Stage I", fontsize="medium")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path)


def _error(crops: pl.DataFrame) -> float:
    return fmean(crops.group_by("family").agg(pl.col("error").mean())["error"])


def _spread(middle: float, low: float, high: float) -> str:
    return f"{100 * middle:.2f} ({100 * low:.2f} to {100 * high:.2f})"


def _gain(gain: Gain) -> str:
    return _spread(gain.gain or 0, *gain.interval) if gain.interval else "one family"


def _table(head: list[str], rows: list[list[str]]) -> Iterator[str]:
    return (f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
