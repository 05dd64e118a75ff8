"""One page's truth, and one page's scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

from pagemill.engine.document import Block, Kind
from pagemill.engine.formats.omnidocbench import Element


@dataclass(frozen=True)
class Truth:
    id: str
    elements: tuple[Element, ...]  # for OmniDocBench's protocol
    blocks: tuple[Block, ...]  # for ours, in reading order; furniture is optional
    attributes: dict[str, tuple[str, ...]]
    unordered: frozenset[str] = frozenset()  # ids of blocks whose place in the order is not given
    # The rest are for diagnosis. Pictures and notes are known only from an annotated layout.
    annotated: bool = False  # whether it says where the figures, headers and footers are
    pictures: tuple[Block, ...] = ()
    roles: Mapping[str, Kind] = field(default_factory=dict)  # of captions and footnotes, by id
    size: tuple[float, float] | None = None  # of the image that the outlines were drawn on
    document: str | None = None


@dataclass(frozen=True)
class PageScore:
    """None where the page has nothing of that kind."""

    text_edit: float | None = None
    formula_cdm: float | None = None
    table_teds: float | None = None
    table_teds_s: float | None = None
    order_edit: float | None = None

    @property
    def worst_error(self) -> float:
        """Of text, formulas and tables: a lost formula would vanish in a long page's mean."""
        errors = [1 - score for score in (self.formula_cdm, self.table_teds) if score is not None]
        return max([self.text_edit or 0.0, *errors])


METRICS = tuple(each.name for each in fields(PageScore))
