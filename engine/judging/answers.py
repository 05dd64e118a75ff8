"""What a judge is asked, and how it answers: a decision, and a finding for each criterion (eq. 4).

NaviDC puts the decision last. There it only repeats the findings, and its probability is always
near 1. Here it is the first token, so that its probability is the judge's confidence.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pagemill.engine.document import Block, Opinion
from pagemill.engine.judging.labels import CRITERIA, Finding, Label, Subject

YES, NO = "Yes", "No"
Decision = Literal["correct", "wrong", "unsure", "abstain"]

_PASSES, _FAILS = "ok", "wrong"
_DECISION = re.compile(r"\s*(yes|no)\b[\s.,:]*", re.IGNORECASE)
_FINDING = re.compile(r"^[-* \t]*(\w+)\**:\**[ \t]*(\S.*?)\s*$", re.MULTILINE)
_CORRECTION = re.compile(r'(?:row (\d{1,5}) column (\d{1,5}): )?"(.+?)" should be "(.*)"')


@dataclass(frozen=True, slots=True)
class Judgement:
    decision: Decision
    confidence: float  # the probability of the decision's token
    errors: tuple[Finding, ...] = ()

    def __str__(self) -> str:
        if self.decision == "abstain":
            return "abstains: its answer cannot be read"
        errors = "".join(f"; {criterion}: {error}" for criterion, error in self.errors)
        return f"{self.decision} ({self.confidence:.0%}){errors}"


def prompt_for(label: Label) -> str:
    kinds = sorted({block.kind.replace("_", " ") for block in label.blocks})
    claim = "layout" if label.layout else " and ".join(kinds) or "text"
    return (
        f"Red marks doubts. Does the rendering match the original {claim}? {YES} or {NO}, then a "
        f"line each for {', '.join(CRITERIA[label.subject])}: {_PASSES} or the error."
    )


def write_answer(findings: Sequence[Finding], *, explains: bool) -> str:
    lines = [NO if any(each.error for each in findings) else YES]
    for criterion, error in findings:
        said = (" ".join(error.split()) if explains else _FAILS) if error else _PASSES
        lines.append(f"{criterion}: {said}")
    return "\n".join(lines)


def read_answer(opinion: Opinion, subject: Subject, min_confidence: float) -> Judgement:
    """A Yes must be whole and pass every criterion. A No counts once it has reached a finding."""
    opening = _DECISION.match(opinion.reply)
    said = [
        Finding(name.lower(), "" if text.lower().rstrip(".") == _PASSES else text)
        for name, text in _FINDING.findall(opinion.reply[opening.end() :] if opening else "")
        if name.lower() in CRITERIA[subject]
    ]
    if not opening or not said or opinion.stop == "refused":
        return Judgement("abstain", 0)
    errors = tuple(dict.fromkeys(each for each in said if each.error))
    if opening[1].capitalize() == NO:
        return Judgement("wrong" if opinion.no >= min_confidence else "unsure", opinion.no, errors)
    if errors:  # it contradicts itself
        return Judgement("unsure", opinion.yes, errors)
    if opinion.stop != "stop" or {each.criterion for each in said} != set(CRITERIA[subject]):
        return Judgement("abstain", 0)
    return Judgement("correct" if opinion.yes >= min_confidence else "unsure", opinion.yes)


def corrected(block: Block, judgement: Judgement) -> Block | None:
    """The block as the findings would have it, if they name every change and its one place."""
    if judgement.decision != "wrong" or not judgement.errors:
        return None
    mended = block
    for _, error in judgement.errors:
        if not (change := _CORRECTION.fullmatch(error)) or error.endswith(
            '…"'
        ):  # a quote cut short
            return None
        row, column, old, new = change.groups()
        named = [
            c
            for c in mended.cells
            if not row or (c.row + 1, c.column + 1) == (int(row), int(column))
        ]
        if sum(text.count(old) for text in (mended.text, *(c.text for c in named))) != 1:
            return None
        cells = (
            replace(c, text=c.text.replace(old, new)) if c in named else c for c in mended.cells
        )
        mended = replace(mended, text=mended.text.replace(old, new), cells=tuple(cells))
    return mended if mended != block and (mended.text.strip() or mended.cells) else None
