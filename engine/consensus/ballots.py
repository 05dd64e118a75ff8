"""Turns an expert's raw reply into a ballot, or says why it cannot vote."""

from collections import Counter
from dataclasses import dataclass, replace

from pagemill.engine.consensus.convention import conform
from pagemill.engine.document import Block
from pagemill.engine.experts import TEXT_ONLY, WITNESS, Adapter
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
    witness: bool = False  # a text layer: heard on blocks, but no voter


def cast_ballot(
    expert: str, adapter: Adapter, reply: str, stop: str, size: tuple[int, int]
) -> Ballot:
    ballot = Ballot(expert, adapter in TEXT_ONLY, witness=adapter == WITNESS)
    if stop != "stop":
        return replace(ballot, fault=_STOP_FAULTS.get(stop, stop))
    try:
        blocks = parse_reply(adapter, reply, *size)
    except ValueError:
        return replace(ballot, fault="malformed")
    text = " ".join(map(plain_text, blocks))
    if not text.strip():
        return replace(ballot, fault="empty")
    if loops(text, stretch=300):
        return replace(ballot, fault="looping")
    return replace(ballot, blocks=blocks if ballot.text_only else conform(blocks))


def loops(text: str, stretch: int = 1000) -> bool:
    """Whether `stretch` characters in a row say only what was said three times already.

    Counting shingles finds a loop of any period in linear time. The default suits text with its
    markup, in which a sparse table repeats itself at some length.
    """
    # Such a stretch holds one of these probes. On a page of usual length, that settles it sooner.
    probes = range(0, len(text) - _SHINGLE + 1, stretch)
    if len(probes) < 100 and all(text.find(text[n : n + _SHINGLE]) == n for n in probes):
        return False
    seen: Counter[str] = Counter()
    run = 0
    for start in range(len(text) - _SHINGLE + 1):
        shingle = text[start : start + _SHINGLE]
        run = run + 1 if seen[shingle] >= 3 else 0
        if run >= stretch:
            return True
        seen[shingle] += 1
    return False
