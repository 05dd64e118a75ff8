"""What the browser saw of a laid-out page. Boxes are in CSS pixels from the page's corner."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple

from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import Box

TEMPLATES = files("pagemill.engine.synth") / "templates"
SCRIPT = "".join((TEMPLATES / name).read_text("utf-8") for name in ("place.js", "survey.js"))
"""Defines `typeset(root)`, `survey(root, kinds by block id)`, `place(program)` and `attempt`."""


class Line(NamedTuple):
    box: Box  # of one run of text on one line
    size: float  # of its font
    level: int  # the grey of its ink
    alpha: float


@dataclass(frozen=True, slots=True)
class Part:
    """As much of a block as lies in one column."""

    runs: list[str]
    lines: list[Line]
    solids: list[Box]  # its pictures, fills and rules
    marks: list[Box]  # somewhere in these, CSS draws a bullet or an ornament
    over: bool  # whether it may be printed over other blocks


@dataclass(frozen=True, slots=True)
class Survey:
    parts: dict[str, list[Part]]  # by block id
    glyphs: dict[str, str]  # the characters asked of each font-family value
    dropped: frozenset[str]


def read_survey(report: Mapping[str, Any]) -> Survey:
    """From the result of `attempt(() => survey(…))`."""
    if "rejected" in report:
        raise Rejected(*report["rejected"])
    parts = {
        block["id"]: [_part(part, block["over"]) for part in block["parts"]]
        for block in report["blocks"]
    }
    if len(parts) < len(report["blocks"]):
        raise Rejected("text_mismatch", "two elements have one block id")
    return Survey(parts, report["glyphs"], frozenset(report.get("dropped", ())))


def _part(part: Mapping[str, Any], over: bool) -> Part:
    lines = [Line(Box(*box), *ink) for box, *ink in part["lines"]]
    solids, marks = ([Box(*box) for box in part[name]] for name in ("solids", "marks"))
    return Part(part["runs"], lines, solids, marks, over)
