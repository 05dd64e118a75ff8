"""Turns an expert's raw reply into a ballot, or says why it cannot vote."""

from collections import Counter
from dataclasses import dataclass

from pagemill.engine.document import Block
from pagemill.engine.experts import TEXT_ONLY, Adapter
from pagemill.engine.formats.replies import parse_reply
from pagemill.engine.metrics.text import plain_text

_STOP_FAULTS = {"length": "cut_off", "repetition": "looping"}
_SHINGLE = 32


@dataclass(frozen=True)
class Ballot:
    expert: str
    text_only: bool
    blocks: tuple[Block, ...] = ()
    fault: str = ""  # why it cannot vote


def cast_ballot(
    expert: str, adapter: Adapter, reply: str, stop: str, size: tuple[int, int]
) -> Ballot:
    text_only = adapter in TEXT_ONLY
    if stop != "stop":
        return Ballot(expert, text_only, fault=_STOP_FAULTS.get(stop, stop))
    try:
        blocks = parse_reply(adapter, reply, *size)
    except ValueError:
        return Ballot(expert, text_only, fault="malformed")
    text = " ".join(map(plain_text, blocks))
    if not text.strip():
        return Ballot(expert, text_only, fault="empty")
    if loops(text, stretch=300):
        return Ballot(expert, text_only, fault="looping")
    return Ballot(expert, text_only, blocks)


def loops(text: str, stretch: int = 1000) -> bool:
    """Whether `stretch` characters in a row say only what was said three times already.

    Counting shingles finds a loop of any period in linear time. The default suits text with its
    markup, in which a sparse table repeats itself at some length.
    """
    seen: Counter[str] = Counter()
    run = 0
    for start in range(len(text) - _SHINGLE + 1):
        shingle = text[start : start + _SHINGLE]
        run = run + 1 if seen[shingle] >= 3 else 0
        if run >= stretch:
            return True
        seen[shingle] += 1
    return False
