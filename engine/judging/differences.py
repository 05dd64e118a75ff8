"""What a label has wrong, criterion by criterion, given the truth (NaviDC-OCR eq. 4).

The findings come from the two labels alone, never from the rule or the model that made the error.
So they hold for a parser's real errors too, and another spelling of the truth has none.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pagemill.engine.document import PICTURES, Block
from pagemill.engine.judging.differences_formula import formula_errors, syntax_error
from pagemill.engine.judging.differences_layout import layout_errors
from pagemill.engine.judging.differences_table import table_errors
from pagemill.engine.judging.differences_text import code_errors, text_errors
from pagemill.engine.judging.labels import CRITERIA, Finding, Label

_EQUATION_NUMBER = re.compile(r"\([A-Z]?[\d.-]+[a-z]?\)")
_CONTENT = {"text": "characters", "table": "content", "formula": "symbols"}


def findings(truth: Label, label: Label, broken: bool = False) -> tuple[Finding, ...]:
    """One for each criterion of the label's subject, naming the first error under it.

    `broken` is its rendering's: only KaTeX knows every way in which LaTeX can fail.
    """
    errors: dict[str, str] = {}
    for criterion, error in _errors(truth, label, broken):
        errors.setdefault(criterion, error)
    return tuple(Finding(name, errors.get(name, "")) for name in CRITERIA[label.subject])


def is_wrong(found: Iterable[Finding]) -> bool:
    return any(finding.error for finding in found)


def broad_class(block: Block) -> str:
    """As much of a class as a crop shows. A footer differs from a caption only by its place."""
    if block.kind in PICTURES:
        return "figure"
    return block.kind if block.kind in ("title", "table", "formula", "code") else "text"


def _numbered(label: Label) -> Label:
    """Some readers give an equation's number as a block of its own, and some inside the formula."""
    blocks: list[Block] = []
    for block in label.blocks:
        if blocks and blocks[-1].kind == "formula" and _EQUATION_NUMBER.fullmatch(block.text):
            blocks[-1] = replace(blocks[-1], text=f"{blocks[-1].text} {block.text}")
        else:
            blocks.append(block)
    return replace(label, blocks=tuple(blocks))


def _errors(truth: Label, label: Label, broken: bool) -> Iterator[Finding]:
    if label.layout:
        yield from layout_errors(truth, label)
        return
    subject, content = label.subject, _CONTENT[label.subject]
    truth, label = _numbered(truth), _numbered(label)
    true, given = (list(dict.fromkeys(map(broad_class, each.blocks))) for each in (truth, label))
    if true and given and set(true) != set(given):
        yield Finding("class", f"is {' and '.join(true)}, not {' and '.join(given)}")
    if subject == "formula":
        faults = [syntax_error(block.text) for block in label.blocks]
        if broken := broken or any(faults):
            yield Finding("syntax", next(filter(None, faults), "does not compile"))
    elif broken:
        yield Finding(content, "its maths does not compile")

    if true == given == ["formula"]:
        for criterion, error in formula_errors(truth.blocks, label.blocks, broken):
            yield Finding(criterion if subject == "formula" else content, error)
    elif true == given == ["table"] and len(truth.blocks) == len(label.blocks):
        for right, other in zip(truth.blocks, label.blocks, strict=True):
            yield from table_errors(right.cells, other.cells)
    else:
        if true == given == ["table"]:
            fault = "splits a table" if len(label.blocks) > len(truth.blocks) else "joins tables"
            yield Finding("grid", fault)
        for criterion, error in text_errors(truth.blocks, label.blocks):
            yield Finding(criterion if subject == "text" else content, error)
        if true == given == ["code"]:
            yield from code_errors(truth.blocks, label.blocks)
