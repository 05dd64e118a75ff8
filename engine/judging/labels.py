"""What a judge is shown, and the criteria that it checks (NaviDC-OCR 3.3, eq. 4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pagemill.engine.document import Block

Subject = Literal["layout", "text", "table", "formula"]

CRITERIA: dict[Subject, tuple[str, ...]] = {
    "layout": ("coverage", "position", "grouping", "class", "orientation", "order"),
    "text": ("class", "completeness", "characters"),
    "table": ("class", "grid", "cells", "content"),
    "formula": ("class", "syntax", "structure", "symbols"),
}


class Finding(NamedTuple):
    criterion: str
    error: str  # a few words on what the label has wrong; empty if it passes


@dataclass(frozen=True, slots=True)
class Label:
    """What is claimed of one picture. All that is not in `blocks` comes from the picture.

    So a true label and a false one are drawn alike, and the style cannot give the answer away.
    """

    blocks: tuple[Block, ...]
    width: int = 0  # of the original, in pixels; 0 where the blocks have no known place
    height: int = 0
    layout: bool = False  # whether it claims where the blocks are, rather than what they say
    lines: float = 0  # printed in the original, the last counted by its length; 0 if unknown
    indent: float = 0  # of the first of them, as a share of the width
    sans: bool = False
    bold: bool = False

    @property
    def subject(self) -> Subject:
        """By the label's own claim: a formula that was read as text is judged as text."""
        if self.layout:
            return "layout"
        kinds = {block.kind for block in self.blocks}
        if any(block.cells for block in self.blocks) or "table" in kinds:
            return "table"
        return "formula" if kinds == {"formula"} else "text"


def layout_label(blocks: Sequence[Block], width: int, height: int) -> Label:
    """Of a page of that size. Blocks without an outline claim no place, and are left out."""
    return Label(tuple(block for block in blocks if block.outline), width, height, layout=True)
