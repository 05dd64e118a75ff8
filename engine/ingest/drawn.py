"""What opening a page gives, whatever the file's format."""

from collections.abc import Callable
from dataclasses import dataclass

from pagemill.engine.document import Capture
from pagemill.engine.images import Pixels

LONGEST_SIDE = 4000  # larger pages are scaled down to this
MAX_PAGES = 100_000


@dataclass(frozen=True, slots=True)
class Drawn:
    pixels: Pixels  # upright as far as the file's tags tell
    capture: Capture  # as far as the file itself tells
    text: str = ""  # a PDF's text layer
    text_rotation: int | None = None  # clockwise degrees that make the visible text upright
    flags: tuple[str, ...] = ()  # "missing_fonts", "hidden_text"


Draw = Callable[[int, int], Drawn]
"""Draws a page, given its number from 1 and the dots per inch for a PDF."""
