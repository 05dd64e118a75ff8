"""A picture for a page: its block, and the markup that prints it."""

from typing import NamedTuple

from pagemill.engine.document import Block


class Drawn(NamedTuple):
    block: Block  # the page gives it its id
    html: str  # the content of the block's element, at the size that was asked for
