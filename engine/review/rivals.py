"""Who read what, in as few words as a reviewer needs."""

from collections.abc import Callable, Sequence

from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.document import PICTURES, Block, Verdict
from pagemill.engine.metrics.text import printed
from pagemill.engine.review.content import show
from pagemill.engine.review.regions import place_of


def describe_readings(
    verdict: Verdict, ballots: Sequence[Ballot], findings: Sequence[str] = ()
) -> str:
    """The disputed blocks with their readers, then whatever each reader has besides."""
    readers = [(each.expert, _finder(each.blocks, each.text_only)) for each in ballots]
    disputed = []
    for index, (block, accepted) in enumerate(zip(verdict.blocks, verdict.accepted, strict=True)):
        if not accepted:
            # A verdict also lists what one expert alone saw, which may not be on the page at all.
            names = ", ".join(name for name, has in readers if has(block))
            disputed.append(f"[{place_of(index)}] {_line(block)}" + f"  ← {names}" * bool(names))
    parts = [["── disputed ──", *disputed]] if disputed else []
    parts += [["── self-judge ──", *findings]] if findings else []
    for ballot in ballots:
        if differences := _differences(ballot, verdict.blocks):
            parts.append([f"── {ballot.expert} ──", *differences])
    return "\n\n".join("\n".join(part) for part in parts)


def _differences(ballot: Ballot, chosen: Sequence[Block]) -> list[str]:
    if ballot.fault:
        return [f"(no reading: {ballot.fault})"]
    is_chosen = _finder(chosen, ballot.text_only)
    return [_line(b) for b in ballot.blocks if b.kind not in PICTURES and not is_chosen(b)]


def _finder(blocks: Sequence[Block], anywhere: bool) -> Callable[[Block], bool]:
    """Tells whether a block is among these. A text-only reader's lines may match `anywhere`."""
    whole, texts = printed(blocks), {printed([block]) for block in blocks}
    tables = {block.cells for block in blocks}

    def has(block: Block) -> bool:
        if anywhere:
            return printed([block]) in whole
        # A table may have the same words in other cells.
        return block.cells in tables if block.kind == "table" else printed([block]) in texts

    return has


def _line(block: Block) -> str:
    return f"{block.kind}: {show(block)}"
