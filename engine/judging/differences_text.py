"""Where two texts differ, once both are in the one spelling that the vote compares."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from textwrap import dedent
from typing import NamedTuple

from rapidfuzz.distance import Indel

from pagemill.engine.consensus.measures import words
from pagemill.engine.document import Block
from pagemill.engine.judging.labels import Finding
from pagemill.engine.metrics.text import CJK, plain_text

_QUOTED = 24  # characters
_LEAST_PASSAGE = 3  # characters that make an omission, rather than a slip
_MOST_CORRECTIONS = 4  # that are tried out; only the first error of a criterion is reported
_CONTEXTS = sorted(product(range(7), repeat=2), key=lambda sides: (sum(sides), sides[1]))
_WRITTEN = re.compile(rf"\\[a-zA-Z]+|[^\W\d_{CJK}]+|\d+|\S")
_SPACED = re.compile(rf"[^\W{CJK}]")


class Edit(NamedTuple):
    right: Sequence[str]
    wrong: Sequence[str]
    before: Sequence[str]  # the token that both have in front, if any


def edits(truth: Sequence[str], given: Sequence[str]) -> list[Edit]:
    """The stretches of tokens that differ by more than where they are cut."""
    if "".join(truth) == "".join(given):
        return []
    return [
        Edit(truth[right], given[wrong], truth[max(0, right.start - 1) : right.start])
        for right, wrong in _unmatched(truth, given)
    ]


def _unmatched(truth: Sequence[str], given: Sequence[str]) -> list[tuple[slice, slice]]:
    found, start, other = [], 0, 0
    for same in Indel.opcodes(truth, given).as_matching_blocks():
        right, wrong = slice(start, same.a), slice(other, same.b)
        if "".join(truth[right]) != "".join(given[wrong]):
            found.append((right, wrong))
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


def explained(
    found: Sequence[Edit], truth: str, given: str, spelt: Callable[[str], list[str]] | None = None
) -> list[str]:
    """Each edit in words. A short one quotes the label as it is written, so it can be applied.

    That needs sources which differ by these edits alone, and not also in what `spelt` evens out.
    """
    spelt = spelt or (lambda text: tokens_of([Block("", "text", text)]))
    ours, theirs = (list(_WRITTEN.finditer(text)) for text in (truth, given))
    ranges = _unmatched([token[0] for token in ours], [token[0] for token in theirs])
    errors = list(map(described, found))
    if not found or len(ranges) != len(found):
        return errors
    goal = "".join(spelt(truth))
    distance = Indel.distance(goal, "".join(spelt(given)))
    for number, where in enumerate(ranges[:_MOST_CORRECTIONS]):
        old, new = _replacement(ours, theirs, *where)
        if old and Indel.distance(goal, "".join(spelt(given.replace(old, new)))) < distance:
            errors[number] = f'"{old}" should be "{new}"'
    return errors


def _replacement(
    ours: list[re.Match[str]], theirs: list[re.Match[str]], right: slice, wrong: slice
) -> tuple[str, str]:
    """With as few of the tokens around it as make it occur once in the label."""

    def written(tokens: list[re.Match[str]]) -> str:
        return tokens[0].string[tokens[0].start() : tokens[-1].end()] if tokens else ""

    for before, after in _CONTEXTS:
        if before > wrong.start or wrong.stop + after > len(theirs):
            continue
        old, new = (
            written(tokens[max(0, part.start - before) : part.stop + after])
            for tokens, part in ((theirs, wrong), (ours, right))
        )
        if max(len(old), len(new)) > _QUOTED or set(old + new) & set('"\n'):
            continue
        if old and new and theirs[0].string.count(old) == 1:
            return old, new
    return "", ""


def tokens_of(blocks: Sequence[Block]) -> list[str]:
    """Without a hyphen inside a word, which one reader keeps at a line's end and another drops."""
    tokens = ["", *words(blocks), ""]
    return [
        token
        for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if token != "-" or not all(len(each) > 1 and each.isalpha() for each in (before, after))
    ]


def text_errors(truth: Sequence[Block], given: Sequence[Block]) -> Iterator[Finding]:
    ours, theirs = tokens_of(truth), tokens_of(given)
    found = edits(ours, theirs)
    if found and Counter(ours) == Counter(theirs):
        yield Finding("characters", f"{quoted(found[0].wrong or found[0].right)} is out of order")
        return
    right, other = (" ".join(map(plain_text, blocks)) for blocks in (truth, given))
    for edit, error in zip(found, explained(found, right, other), strict=True):
        fewer, more = sorted(len("".join(side)) for side in (edit.right, edit.wrong))
        if more >= 2 * fewer + _LEAST_PASSAGE:
            yield Finding("completeness", described(edit))
        else:
            yield Finding("characters", error)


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
