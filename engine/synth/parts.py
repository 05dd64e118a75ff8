"""Pieces of a page, and the containers that arrange them.

A container lists its blocks in the order of its arguments, and lays them out in that order too:
downwards, or along the writing direction. So the target's order is the reading order.
"""

from dataclasses import dataclass, replace
from html import escape

from pagemill.engine.document import Block


@dataclass(frozen=True, slots=True)
class Part:
    html: str = ""
    blocks: tuple[Block, ...] = ()
    pictured: float = 0  # the height that its pictures take, which its blocks do not tell
    beside: frozenset[str] = frozenset()  # blocks that add no height, being beside an earlier one


NOTHING = Part()


def element(content: str, look: str, css: str, marks: str = "") -> str:
    classes = f' class="{escape(look.strip())}"' if look.strip() else ""
    style = f' style="{escape(css)}"' if css else ""
    return f"<div{marks and ' '}{marks}{classes}{style}>{content}</div>"


def join(*parts: Part) -> Part:
    return Part(
        "".join(part.html for part in parts),
        tuple(block for part in parts for block in part.blocks),
        sum(part.pictured for part in parts),
        frozenset().union(*(part.beside for part in parts)),
    )


def box(*parts: Part, look: str = "", css: str = "") -> Part:
    """One part under another. Without parts it is a decoration, such as a rule."""
    return _wrap(parts, look, css)


def group(*parts: Part, look: str = "", css: str = "") -> Part:
    """A box that a flow keeps in one column, and drops as a whole."""
    return _wrap(parts, f"group {look}", css, "data-group")


def row(*parts: Part, look: str = "", css: str = "") -> Part:
    """Parts side by side. The look `even` gives them one width, and `grow` fills the height."""
    whole = _wrap(parts, f"row {look}", css)
    later = {block.id for part in parts[1:] for block in part.blocks}
    return replace(whole, beside=whole.beside | later)


def stack(*parts: Part, look: str = "", css: str = "") -> Part:
    """A box in which a flow takes the height that the other parts leave."""
    return _wrap(parts, f"stack {look}", css)


def flow(*parts: Part, columns: int = 1, look: str = "", css: str = "") -> Part:
    """Running matter. What does not fit is dropped, from the page and from the target."""
    split = f"columns:{columns};" if columns > 1 else ""
    return _wrap(parts, f"flow {look}", split + css, "data-flow")


def at(
    x: float, y: float, width: float, height: float, *parts: Part, look: str = "", css: str = ""
) -> Part:
    """A free-form stack. `x` is from the page's edge at which lines start, `y` from its top."""
    place = f"inset-inline-start:{x:.0f}px;top:{y:.0f}px;width:{width:.0f}px;height:{height:.0f}px;"
    return stack(*parts, look=f"free {look}", css=place + css)


def _wrap(parts: tuple[Part, ...], look: str, css: str, marks: str = "") -> Part:
    whole = join(*parts)
    return replace(whole, html=element(whole.html, look, css, marks))
