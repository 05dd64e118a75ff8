"""The styles of charts: journals, spreadsheets, plotting libraries and grey print."""

from pathlib import Path
from random import Random
from typing import NamedTuple

from pagemill.engine.synth import fonts

MIN_TYPE = 9.0  # CSS px

_PALETTES = [
    ["#" + colour for colour in palette.split()]
    for palette in (
        "1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 17becf",
        "4472c4 ed7d31 a5a5a5 ffc000 264478 70ad47 9e480e 7fd0e8",
        "0072b2 e69f00 009e73 cc79a7 56b4e9 d55e00 e0d030 555555",
        "66c2a5 fc8d62 8da0cb e78ac3 a6d854 ffd92f b08d57 8a8a8a",
        "17375e c0504d 9bbb59 8064a2 4bacc6 f79646 7f7f7f d9c27a",
        "b5121b 1d3557 e9a23b 2a9d8f 8d99ae 6d3b7a a3c94a f2b5a7",
        "264653 e76f51 2a9d8f e9c46a 7b4b94 9ad1d4 a44a3f 9a9a9a",
    )
]
_GREYS = ["#4d4d4d", "#e6e6e6", "#999999", "#ffffff", "#c4c4c4", "#737373", "#f2f2f2", "#262626"]
_HATCHES = ("", "////", "", "xxxx", "\\\\\\\\", "", "----", "")


class Look(NamedTuple):
    fonts: tuple[Path, ...]  # a label takes the first that has all its characters
    size: float
    ink: str
    fills: list[str]
    strokes: list[str]
    hatches: tuple[str, ...]
    edge: str | None
    panel: str | None
    grid: str
    grid_dashes: tuple[float, ...]
    frame: str  # "box", "open" or "none"
    ticks: float  # their length; negative points inwards
    weight: float


def pick_look(rng: Random, language: str, width: float, height: float, room: float) -> Look:
    grey = rng.random() < 0.12
    colours = rng.choice(_PALETTES)
    first = rng.choice((0, 0, 1, 2, 3))
    colours = colours[first:] + colours[:first]
    panel = None if grey else rng.choice((None, None, None, "#eaeaf2", "#ebebeb", "#fbf7ee"))
    size = min(width / 30, height / 19, 17) * rng.uniform(0.85, 1.1) * room**0.3
    return Look(
        fonts=(fonts.font_file(language), fonts.font_file("en")),
        size=round(max(size, MIN_TYPE), 1),
        ink="#000000" if grey else rng.choice(("#000000", "#262626", "#404040", "#1f2a44")),
        fills=_GREYS if grey else colours,
        strokes=["#000000", "#777777", "#333333", "#909090", "#555555"] if grey else colours,
        hatches=_HATCHES if grey or rng.random() < 0.08 else ("",) * len(colours),
        edge="#000000" if grey or rng.random() < 0.25 else None,
        panel=panel,
        grid="#969696" if panel else rng.choice(("#a0a0a0", "#adadad", "#9fa9b8")),
        grid_dashes=rng.choice(((), (), (3.0, 2.0))),
        frame=rng.choice(("box", "open", "none") if panel else ("box", "open")),
        ticks=rng.choice((3, 3, -3, 0)),
        weight=rng.uniform(1.1, 2.1),
    )
