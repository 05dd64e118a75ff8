"""Finds delimited spans in linear time.

A lazy pattern such as `\\[.*?\\]` rescans the rest of the text from every opener that is never
closed, which is what a looping reply is made of.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

MATHS = {"$$": "$$", "\\[": "\\]", "$": "$", "\\(": "\\)"}
INLINE = {"$": "$", "\\(": "\\)"}


class Span(NamedTuple):
    start: int
    end: int
    opener: str
    inner: str


def enclosed(text: str, pairs: Mapping[str, str]) -> Iterator[Span]:
    """From left to right, each opener up to the first of its closers. Earlier pairs go first."""
    last = {opener: text.rfind(closer) for opener, closer in pairs.items()}
    openers = re.compile("|".join(map(re.escape, pairs)))
    cursor = 0
    while found := openers.search(text, cursor):
        start = found.start()
        cursor = start + 1
        for opener, closer in pairs.items():
            inside = start + len(opener)
            if inside <= last[opener] and text.startswith(opener, start):
                stop = text.find(closer, inside)
                cursor = stop + len(closer)
                yield Span(start, cursor, opener, text[inside:stop])
                break


def rewrite(text: str, pairs: Mapping[str, str], change: Callable[[Span], str]) -> str:
    return splice(text, ((span.start, span.end, change(span)) for span in enclosed(text, pairs)))


def splice(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """Applies (start, end, replacement) changes, which must be in order and apart."""
    parts, cursor = [], 0
    for start, end, replacement in changes:
        parts += [text[cursor:start], replacement]
        cursor = end
    return "".join([*parts, text[cursor:]])


def blank(text: str, ranges: Iterable[tuple[int, int]]) -> str:
    """Overwrites with spaces, so that later offsets hold."""
    return splice(text, ((start, end, " " * (end - start)) for start, end in ranges))


def outermost(text: str, opener: str, closer: str) -> list[tuple[int, int]]:
    """Start and end of each balanced pair that no other balanced pair holds."""
    opened: list[int] = []
    found: list[tuple[int, int]] = []
    for mark in re.finditer(f"{re.escape(opener)}|{re.escape(closer)}", text):
        if mark[0] == opener:
            opened.append(mark.start())
        elif opened:
            start = opened.pop()
            while found and found[-1][0] > start:
                found.pop()
            found.append((start, mark.end()))
    return found


def up_to_brace(opener: str, change: Callable[[str], str], text: str) -> str:
    """Rewrites each match of the pattern `opener`, with all that follows it up to the next `}`."""
    head, brace, tail = text.rpartition("}")
    return re.sub(opener + r"([^}]*)\}", lambda found: change(found[1]), head + brace) + tail
