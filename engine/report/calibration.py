"""Draws precision against yield, one panel for each threshold."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

from matplotlib.figure import Figure

from pagemill.engine.consensus.calibration import SWEEPS, Point


def plot_curves(curves: Mapping[str, Sequence[Point]], precision: float, path: Path) -> None:
    rows = (len(curves) + 1) // 2
    figure = Figure(figsize=(11, 4 * rows), layout="constrained")
    for panel, (name, points) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, 2, panel)
        points = [point for point in points if point.accepted]
        shares = [point.share for point in points]
        measured = [point.right / point.accepted for point in points]
        least = [point.least_precision for point in points]
        axes.plot(shares, measured, "o-", label="measured")
        axes.plot(shares, least, "v:", color="grey", label="95% lower bound")
        axes.axhline(precision, color="firebrick", linewidth=1, label="wanted")
        for place, same in groupby(points, key=lambda p: (p.share, p.right / p.accepted)):
            tried = [f"{point.value:g}" for point in same]
            values = tried[0] if len(tried) == 1 else f"{tried[0]} to {tried[-1]}"
            axes.annotate(values, place, (2, 5), textcoords="offset points", size=8, rotation=40)
        if not points:
            axes.text(0.5, 0.5, "none accepted", ha="center", transform=axes.transAxes)
        axes.set(title=f"{name} ({SWEEPS[name][0]})", xlabel="yield", ylabel="precision")
        axes.margins(0.2)
        axes.legend(loc="best", fontsize=8)
    figure.savefig(path, dpi=110)
