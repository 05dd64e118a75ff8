"""A page program: the blocks that a page says, and the HTML that shows them (docs/synthesis.md)."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pagemill.engine.document import Block


@dataclass(frozen=True, slots=True)
class Program:
    """Blocks in reading order, without outlines; each is the element whose `data-block` is its id.

    `html` is the content of a root element of `width` by `height` CSS pixels, and `css` is nested
    under that root, which it names as `&`.
    """

    blocks: tuple[Block, ...]
    html: str
    css: str
    width: int
    height: int
    attributes: Mapping[str, str] = field(default_factory=dict)  # template, language, columns
