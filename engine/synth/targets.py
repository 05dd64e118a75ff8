"""Holds each block against the text that the browser shows, and cuts it where a column does."""

from collections.abc import Sequence
from dataclasses import replace

from pagemill.engine.document import PICTURES, Block
from pagemill.engine.errors import Rejected
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.formats.markdown import BULLET
from pagemill.engine.synth.survey import Part, Survey

_MATHS, _CELL, _ROW = "\x01\x02\x03"  # as survey.js marks them


def shown_blocks(blocks: Sequence[Block], survey: Survey) -> list[tuple[Block, Part]]:
    """A block for each column that a block reaches, so that every crop shows its whole target."""
    kept = [block for block in blocks if block.id not in survey.dropped]
    if odd := {block.id for block in kept} ^ survey.parts.keys():
        raise Rejected("text_mismatch", f"{min(odd)} is not both in the page and in its target")
    if len(kept) > len(survey.parts):
        raise Rejected("text_mismatch", "two blocks have one id")
    if not kept:
        raise Rejected("empty", "no block fits")
    return [pair for block in kept for pair in _cut(block, survey.parts[block.id])]


def _cut(block: Block, parts: list[Part]) -> list[tuple[Block, Part]]:
    # A box may reach into the next column with nothing but its padding.
    parts = [part for part in parts if part.lines] or [part for part in parts if part.solids]
    if not parts:
        raise Rejected("invisible", f"{block.id} shows nothing")
    if len(parts) > 1 and (block.cells or not block.text):
        raise Rejected("overflow", f"{block.id} is split between columns")
    if block.kind in PICTURES or (block.kind == "seal" and not parts[0].runs):
        return [(block, parts[0])]
    if block.kind == "code":
        _check_code(block, parts)
        return [(block, parts[0])]
    texts = _match(block, parts)
    if len(parts) == 1:
        return [(block, parts[0])]
    # The rest of a list item has no bullet.
    rest = replace(block, kind="text") if block.kind == "list" else block
    pieces = [replace(block, text=texts[0])]
    pieces += [replace(rest, id=f"{block.id}.{n}", text=t) for n, t in enumerate(texts[1:], 2)]
    return list(zip(pieces, parts, strict=True))


def _match(block: Block, parts: list[Part]) -> list[str]:
    """The block's text in each part. Only between two runs may spacing differ."""
    rest = " ".join(_spelling(block).split())
    texts: list[str] = []
    for part in parts:
        start = rest
        for index, run in enumerate(" ".join(run.split()) for run in part.runs):
            if block.kind == "list" and not (index or texts or rest.startswith(run)):
                run = BULLET.sub("", run + " ").strip()
            if not rest.startswith(run):
                raise Rejected("text_mismatch", f"{block.id} shows {run[:40]!r} for {rest[:40]!r}")
            rest = rest[len(run) :].lstrip()
        texts.append(start[: len(start) - len(rest)].strip().replace(_MATHS, "$"))
    if rest:
        raise Rejected("text_mismatch", f"{block.id} does not show {rest[:40]!r}")
    return texts


def _spelling(block: Block) -> str:
    if block.kind == "formula":
        return _MATHS + block.text + _MATHS
    if block.kind != "table":
        return _marked(block.text)
    rows = [_ROW] * max((cell.row + cell.rowspan for cell in block.cells), default=0)
    for cell in sorted(block.cells, key=lambda cell: cell.column):
        rows[cell.row] += f"{_CELL}{cell.rowspan}x{cell.colspan}{_CELL}{_marked(cell.text)}"
    return "".join(rows)


def _marked(text: str) -> str:
    return INLINE_MATHS.sub(rf"{_MATHS}\1{_MATHS}", text)


def _check_code(block: Block, parts: list[Part]) -> None:
    """Spaces count in code. Line ends do not, since each line may be an element."""
    if len(parts) > 1:
        raise Rejected("overflow", f"{block.id} is split between columns")
    if "".join(parts[0].runs).replace("\n", "").rstrip() != block.text.replace("\n", "").rstrip():
        raise Rejected("text_mismatch", f"{block.id} does not show its listing")
