"""What exactly a prediction got wrong on one page, element by element."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pagemill.engine.document import FURNITURE, Block, Kind, Outline
from pagemill.engine.metrics.text import printed
from pagemill.engine.scoring.conventions import Fair
from pagemill.engine.scoring.marks import Mark, Marked, mark, unmarked
from pagemill.engine.scoring.pages import Truth
from pagemill.engine.scoring.strict import Part, Sides, formula_scores, pair_up, table_scores

Component = Literal["text", "caption", "footnote", "table", "formula", "order"]
Fault = Literal["right", "omitted", "inserted", "misread", "as text", "wrong structure", "moved"]

_SLIP = 0.02  # of a text's characters: truths have as many slips of their own
_MOSTLY = 0.8


@dataclass(frozen=True)
class Element:
    component: Component
    fault: Fault
    error: float
    size: int = 1  # a text's characters
    seconded: bool = False  # whether another parser reads the same


@dataclass(frozen=True)
class Difference:
    """Blocks that hold the same content, side by side."""

    truth: tuple[Marked, ...]
    pred: tuple[Marked, ...]
    elements: tuple[Element, ...]
    outlines: tuple[Outline, ...] = ()

    @property
    def is_wrong(self) -> bool:
        return any(each.fault != "right" for each in self.elements)


@dataclass(frozen=True)
class Faults:
    differences: tuple[Difference, ...]
    characters: int  # of the truth's text
    edits: Counter[Mark]


def find_faults(truth: Truth, fair: Fair) -> Faults:
    parts = pair_up(fair.truth, fair.pred)
    drawn = iter(formula_scores([part.formulas for part in parts if part.formulas]))
    in_place = _in_place(parts, truth, fair)
    differences, edits = [], Counter[Mark]()
    for place, part in enumerate(parts):
        ours = [fair.truth[n] for n in part.match.first]
        theirs = [fair.pred[n] for n in part.match.second]
        left, right, found = mark(*part.text)
        edits += found
        elements = _texts(truth, part.text, left, found)
        if part.tables:
            elements += _tables(part.tables, as_text=bool(theirs))
        if part.formulas:
            elements.append(_whole("formula", part.formulas, next(drawn), as_text=bool(theirs)))
        if part.text != (ours, theirs):
            same = not found and not any(each.error for each in elements)
            left, right = (unmarked(ours), unmarked(theirs)) if same else mark(ours, theirs)[:2]
        if place in in_place:
            stays = in_place[place]
            elements.append(Element("order", "right" if stays else "moved", float(not stays)))
        outlines = tuple(dict.fromkeys(block.outline for block in ours if block.outline))
        differences.append(Difference(tuple(left), tuple(right), tuple(elements), outlines))
    return Faults(tuple(differences), sum(len(printed(part.text[0])) for part in parts), edits)


def seconded(faults: Faults, witness: Faults) -> Faults:
    """Two parsers that only leave out the same part have said nothing against the truth."""

    def said(difference: Difference) -> tuple[str, ...]:
        sides = (
            [run for block in side for run in block.all_runs if run[1]]
            for side in (difference.truth, difference.pred)
        )
        return tuple("".join("".join(text for text, _ in runs).split()) for runs in sides)

    theirs = {words for words in map(said, witness.differences) if words[1]}
    differences = (
        replace(each, elements=tuple(replace(e, seconded=True) for e in each.elements))
        if said(each) in theirs
        else each
        for each in faults.differences
    )
    return replace(faults, differences=tuple(differences))


def _texts(
    truth: Truth, sides: Sides, shown: Sequence[Marked], edits: Counter[Mark]
) -> list[Element]:
    """One for each true block, so that a parser's splits and merges do not change the count."""
    wanted, given = sides
    length = max(len(printed(wanted)), len(printed(given)), 1)
    elements = []
    for block, marked in zip(wanted, shown, strict=True):
        if block.kind in {"table", "formula", *FURNITURE}:
            continue
        lost = sum(len(text) for text, found in marked.runs if found == "omitted")
        touched = len(wanted) == 1 or any(found for _, found in marked.runs)
        error = min(1, (edits.total() - edits["inserted"]) / length) if touched else 0
        fault: Fault = "misread" if error > _SLIP else "right"
        if lost > _MOSTLY * len(block.text):
            fault, error = "omitted", 1
        elements.append(
            Element(_component(truth.roles.get(block.id)), fault, error, len(block.text))
        )
    if given and (not wanted or edits["inserted"] > max(10, 5 * _SLIP * length)):
        elements.append(Element("text", "inserted", min(1, edits["inserted"] / length), length))
    return elements


def _component(role: Kind | None) -> Component:
    return "caption" if role == "caption" else "footnote" if role == "footnote" else "text"


def _tables(sides: Sides, *, as_text: bool) -> list[Element]:
    scores, shapes = (table_scores([sides], structure_only=only) for only in (False, True))
    return [
        Element("table", "wrong structure", 1 - score)
        if all(sides) and shape < 1
        else _whole("table", sides, score, as_text=as_text)
        for score, shape in zip(scores, shapes, strict=True)
    ]


def _whole(component: Component, sides: Sides, score: float, *, as_text: bool) -> Element:
    wanted, given = sides
    if not wanted:
        return Element(component, "inserted", 1)
    if not given:
        return Element(component, "as text" if as_text else "omitted", 1)
    return Element(component, "misread" if score < 1 - _SLIP else "right", 1 - score)


def _in_place(parts: Sequence[Part], truth: Truth, fair: Fair) -> dict[int, bool]:
    """Of the running text. Where captions, notes and tables go is a matter of convention."""

    def flows(block: Block) -> bool:
        floats = block.id in truth.roles or block.id in truth.unordered
        return not floats and block.kind not in {"table", *FURNITURE}

    places = {
        place: part.match.second[0]
        for place, part in enumerate(parts)
        if part.match.second and any(flows(fair.truth[n]) for n in part.match.first)
    }
    # The longest rising run stays.
    ends: list[int] = []
    before: dict[int, int | None] = {}
    for place, position in places.items():
        length = bisect_left(ends, position, key=places.__getitem__)
        before[place] = ends[length - 1] if length else None
        ends[length : length + 1] = [place]
    stays, last = dict.fromkeys(places, False), ends[-1] if ends else None
    while last is not None:
        stays[last], last = True, before[last]
    return stays
