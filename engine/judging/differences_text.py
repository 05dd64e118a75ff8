"""Where two texts differ, once both are in the one spelling that the vote compares."""

import re
from collections.abc import Iterator, Sequence
from textwrap import dedent
from typing import NamedTuple

from rapidfuzz.distance import Indel

from pagemill.engine.consensus.measures import words
from pagemill.engine.document import Block
from pagemill.engine.judging.labels import Finding
from pagemill.engine.metrics.text import CJK

_QUOTED = 24  # characters
_LEAST_PASSAGE = 3  # characters that make an omission, rather than a slip
_SPACED = re.compile(rf"[^\W{CJK}]")


class Edit(NamedTuple):
    right: Sequence[str]
    wrong: Sequence[str]
    before: Sequence[str]  # the token that both have in front, if any


def edits(truth: Sequence[str], given: Sequence[str]) -> list[Edit]:
    """The stretches of tokens that differ by more than where they are cut."""
    if "".join(truth) == "".join(given):
        return []
    found, start, other = [], 0, 0
    for same in Indel.opcodes(truth, given).as_matching_blocks():
        right, wrong = truth[start : same.a], given[other : same.b]
        if "".join(right) != "".join(wrong):
            found.append(Edit(right, wrong, truth[max(0, start - 1) : start]))
        start, other = same.a + same.size, same.b + same.size
    return found


def quoted(tokens: Sequence[str]) -> str:
    text = ""
    for token in tokens[: _QUOTED + 1]:
        apart = text and (_SPACED.match(text[-1]) or text[-1] in ",;:") and _SPACED.match(token)
        text += f" {token}" if apart and not (text[-1] == "," and token.isdigit()) else token
    return f'"{text[:_QUOTED].rstrip()}…"' if len(text) > _QUOTED else f'"{text}"'


def described(edit: Edit) -> str:
    if edit.right and edit.wrong:
        return f"{quoted(edit.wrong)} should be {quoted(edit.right)}"
    verb, tokens = ("lacks", edit.right) if edit.right else ("adds", edit.wrong)
    short = edit.before and len("".join(tokens)) < _LEAST_PASSAGE
    return f"{verb} {quoted(tokens)}" + f" after {quoted(edit.before)}" * bool(short)


def tokens_of(blocks: Sequence[Block]) -> list[str]:
    """Without a hyphen inside a word, which one reader keeps at a line's end and another drops."""
    tokens = ["", *words(blocks), ""]
    return [
        token
        for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if token != "-" or not all(len(each) > 1 and each.isalpha() for each in (before, after))
    ]


def text_errors(truth: Sequence[Block], given: Sequence[Block]) -> Iterator[Finding]:
    for edit in edits(tokens_of(truth), tokens_of(given)):
        fewer, more = sorted(len("".join(side)) for side in (edit.right, edit.wrong))
        passage = more >= 2 * fewer + _LEAST_PASSAGE
        yield Finding("completeness" if passage else "characters", described(edit))


def code_errors(truth: Sequence[Block], given: Sequence[Block]) -> Iterator[Finding]:
    """In a listing, lines and their depth are content. The width of one step is not."""
    right, other = _depths(truth), _depths(given)
    if len(right) != len(other):
        yield Finding("completeness", f"has {len(other)} lines, not {len(right)}")
    elif wrong := [n for n, (a, b) in enumerate(zip(right, other, strict=True), 1) if a != b]:
        yield Finding("characters", f"line {wrong[0]} is wrongly indented")


def _depths(blocks: Sequence[Block]) -> list[int]:
    lines = dedent("\n".join(block.text for block in blocks).expandtabs(4)).splitlines()
    indents = [len(line) - len(line.lstrip()) for line in lines if line.strip()]
    steps = sorted(set(indents))
    return [steps.index(indent) for indent in indents]
