"""The surface of one chart. It refuses a label that would be clipped, covered or lack a glyph."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

from pagemill.engine.document import Point
from pagemill.engine.geometry import Box, share_inside
from pagemill.engine.synth.charts.looks import Look
from pagemill.engine.synth.charts.marks import Label, Shape
from pagemill.engine.synth.text import Writer

Table = list[list[str]]

# The point of a label's box that is placed, as shares of its width and height.
CENTRE, LEFT, RIGHT, TOP, BOTTOM = (0.5, 0.5), (0.0, 0.5), (1.0, 0.5), (0.5, 0.0), (0.5, 1.0)
_MARGIN = 4


class Crowded(Exception):
    """This attempt would not be legible."""


def require(legible: bool) -> None:
    if not legible:
        raise Crowded


class Canvas:
    def __init__(
        self, rng: Random, writer: Writer, look: Look, width: float, height: float, room: float
    ) -> None:
        # Matplotlib takes half a second to import, and most commands draw no chart.
        from pagemill.engine.synth.charts import ink

        self.ink = ink
        self.rng, self.writer, self.look, self.room = rng, writer, look, room
        self.em = look.size
        self.whole = Box(0, 0, width, height)
        self.free = Box(_MARGIN, _MARGIN, width - _MARGIN, height - _MARGIN)
        self.shapes: list[Shape] = []
        self.labels: list[Label] = []

    def count(self, least: int, most: int, fit: float = 99) -> int:
        """How many items to draw, where `fit` is how many there is space for."""
        return self.rng.randint(least, max(least, int(min(most, fit) * self.room**0.5)))

    def reserve(self, left: float = 0, top: float = 0, right: float = 0, bottom: float = 0) -> Box:
        """Takes strips off the free area, and returns the area as it was."""
        was = self.free
        self.free = Box(was.left + left, was.top + top, was.right - right, was.bottom - bottom)
        require(min(self.free.width, self.free.height) > 4 * self.em)
        return was

    def font(self, text: str) -> Path | None:
        for font in self.look.fonts:
            if all(self.ink.has_glyph(font, character) for character in text):
                return font
        return None

    def width(self, *texts: str) -> float:
        """Of the widest; infinite if one cannot be printed."""
        return self.em * max(
            self.ink.extent(font, text)[0] if (font := self.font(text)) else float("inf")
            for text in texts
        )

    def text(
        self,
        text: str,
        at: Point,
        anchor: Point = CENTRE,
        *,
        on: str | None = None,
        within: Box | None = None,
        turned: bool = False,
        scale: float = 1,
    ) -> Box:
        """`on` is the colour behind the label."""
        if not (font := self.font(text)):
            raise Crowded
        size = self.em * scale
        across, down = self.width(text) * scale, sum(self.ink.line_depth(font, text)) * size
        if turned:
            across, down = down, across
        left, top = at[0] - anchor[0] * across, at[1] - anchor[1] * down
        box = Box(left, top, left + across, top + down)
        padded = Box(left - 1.5, top, box.right + 1.5, box.bottom)
        require(share_inside(padded, within or self.whole) > 0.999)
        require(not any(share_inside(padded, other.box) for other in self.labels))
        colour = self.ink.contrast(on) if on else self.look.ink
        self.labels.append(Label(text, box, font, size, colour, turned))
        return box

    def area(self, outline: Sequence[Point], series: int, *, plain: bool = False) -> str:
        """Fills in a series' style, `plain` if text goes on it, and returns the colour."""
        look = self.look
        hatch = "" if plain else look.hatches[series]
        self.shapes.append(Shape([outline], look.fills[series], look.edge, 0.7, hatch=hatch))
        return look.fills[series]

    def lines(self, runs: Sequence[Sequence[Point]], weight: float = 0.8) -> None:
        self.shapes.append(Shape(runs, stroke=self.look.ink, weight=weight))

    def grid(self, runs: Sequence[Sequence[Point]], weight: float = 0.7) -> None:
        if runs:
            look = self.look
            self.shapes.append(Shape(runs, None, look.grid, weight, dashes=look.grid_dashes))

    def svg(self, masked: bool) -> str:
        # A chart brings its own paper: the page behind it may be dark.
        shapes = [Shape([self.whole.outline], "#ffffff"), *self.shapes]
        if masked:
            shapes.append(Shape([label.box.outline for label in self.labels], "#b0b0b0"))
        return self.ink.write_svg(shapes, () if masked else self.labels, *self.whole[2:])
