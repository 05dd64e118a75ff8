"""The pieces of a page that are matched, and the samples that matching makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pagemill.engine.scoring.omnidocbench.normalise import formula_key, text_key

TEXT = ("text_block", "title", "code_txt", "code_txt_caption", "reference")
IGNORED = (
    "equation_caption",
    "figure_caption",
    "figure_footnote",
    "table_caption",
    "table_footnote",
    "code_algorithm",
    "code_algorithm_caption",
    "header",
    "footer",
    "page_footnote",
    "page_number",
)
FORMULA = "equation_isolated"

Kind = Literal["text", "display", "inline", "lookalike", "guess"]
"""The last two are formulas read out of other content. A lookalike (a table cell or a reaction)
may be paired with any truth, a guess (a paragraph or an image's alt text) only with a formula."""


@dataclass(frozen=True, slots=True)
class Wanted:
    """A piece of the truth, or several joined."""

    category: str
    content: str
    key: str  # the normalised content
    orders: tuple[float, ...]  # 0 where there is none


@dataclass(frozen=True, slots=True)
class Found:
    """A piece of the prediction, or several joined."""

    kind: Kind
    content: str
    key: str
    start: int
    end: int
    source: int = 0  # shared by the rows of one formula

    @property
    def delimited(self) -> bool:
        return self.kind in ("display", "inline")


@dataclass(frozen=True, slots=True)
class Sample:
    truth: Wanted
    pred: Found | None = None
    members: tuple[int, ...] = ()  # indices of the predictions that were joined
    cost: float = 1.0  # steers later stages; the score is taken from the keys


def wanted(category: str, content: str, order: float) -> Wanted:
    key = formula_key(content) if category == FORMULA else text_key(content)
    return Wanted(category, content, key, (order,))


def found(kind: Kind, content: str, start: int, end: int) -> Found:
    key = text_key(content) if kind == "text" else formula_key(content)
    return Found(kind, content, key, start, end)


def inline_last(preds: Sequence[Found]) -> list[Found]:
    return sorted(preds, key=lambda pred: (pred.kind == "inline", pred.start))


# v1.6 drops empty strings but goes on reading positions and kinds from the full lists, so all
# that follows an empty piece takes those of an earlier one.


def drop_empty_truths(truths: Sequence[Wanted]) -> list[Wanted]:
    kept = (truth for truth in truths if truth.key)
    return [replace(truth, orders=place.orders) for truth, place in zip(kept, truths, strict=False)]


def drop_empty_preds(preds: Sequence[Found]) -> list[Found]:
    kept = (pred for pred in preds if pred.key)
    return [
        pred if pred is place else replace(place, content=pred.content, key=pred.key)
        for pred, place in zip(kept, preds, strict=False)
    ]
