"""What a model read in one region of a page, as blocks of the kind that its layout gave."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pagemill.engine.document import PICTURES, Block, Cell, Kind, Outline
from pagemill.engine.formats.inline import WIDE_BREAK, parse_inline
from pagemill.engine.formats.latex import strip_delimiters
from pagemill.engine.formats.markdown import BULLET, parse_markdown
from pagemill.engine.formats.otsl import parse_otsl
from pagemill.engine.geometry import Box, bounds

_DISPLAY = re.compile(r"(?<!\\)\\\[((?>[^\\]|\\[^\[\]])++)\\\]|\$\$([^$]++)\$\$")
_MATHS = re.compile(r"(\\\((?>[^\\]|\\[^()])++\\\)|(?<!\\)\$(?>\\.|[^$\\])++\$(?!\d))")
_SIGN = re.compile(r"\\[_*$%#&]|([\\*_`~\[])")
_MARKER = r"[•·▪●◦■○‣➢►]|[-–] |\d{1,3}[.)] "
_ITEM = re.compile(_MARKER)
_NEXT_ITEM = re.compile(rf"\n(?=[ \t]*+(?:{_MARKER}))")
_PARAGRAPH = re.compile(r"\n[ \t]*+\n")
_PAGE_NUMBER = re.compile(r"[-–— ]*(?:page )?\d{1,3}(?: ?(?:/|of) ?\d{1,4})?[-–— ]*", re.IGNORECASE)
_FENCED = re.compile(r"(`{3,})([^\s`]*)[ \t]*\n(.*?)\n?\1", re.DOTALL)
_LANGUAGE = re.compile(r"<_([^<>]{1,30})_>")
_OTSL = re.compile(r"<(?:[fel]cel|ched|rhed|srow)>")
_NUMBER = re.compile(r"[(（]([^()（）]{1,20})[)）]")


def region_blocks(kind: Kind, content: str, outline: Outline, rotation: int = 0) -> list[Block]:
    """From plain text with LaTeX in it, which is what the readers of crops write."""
    match kind:
        case _ if kind in PICTURES:
            blocks = [Block("", kind)]
        case "table":
            blocks = table_blocks(content)
        case "formula":
            blocks = formula_blocks(content)
        case "code":
            blocks = [block for block in [_code(content)] if block.text.strip()]
        case "text" | "list":
            blocks = [_paragraph(kind, part) for part in _parts(content)]
            blocks = [block for block in blocks if block.text]
        case _:
            blocks = [Block("", kind, text)] if (text := printed_text(content)) else []
    return placed(blocks, outline, rotation)


def placed(blocks: Sequence[Block], outline: Outline, rotation: int = 0) -> list[Block]:
    """Blocks that share a region get no outline: a crop of it would show more than its label."""
    own = outline if len(blocks) == 1 else ()
    return [replace(block, outline=own, rotation=rotation) for block in blocks]


def numbered(blocks: Iterable[Block]) -> tuple[Block, ...]:
    return tuple(replace(block, id=f"b{number}") for number, block in enumerate(blocks))


def printed_text(content: str) -> str:
    """Reads maths and tags, but not Markdown: the underscores of `__init__` are on the page."""
    inline = _DISPLAY.sub(lambda maths: rf"\({maths[1] or maths[2]}\)", content)
    parts = _MATHS.split(" ".join(WIDE_BREAK.sub("", inline).split()))
    parts[::2] = [_SIGN.sub(_literal, part) for part in parts[::2]]
    return parse_inline("".join(parts))


def _literal(sign: re.Match[str]) -> str:
    return f"&#{ord(sign[1])};" if sign[1] else sign[0]


def furniture_kind(kind: Kind, text: str) -> Kind:
    """For the models that call a page number a header or a footer."""
    return "page_number" if kind in ("header", "footer") and _PAGE_NUMBER.fullmatch(text) else kind


def table_blocks(content: str) -> list[Block]:
    """From OTSL, HTML or a pipe table.

    A broken table has no cells. It is then never confirmed, and the prose around it may be.
    """
    content = content.strip()
    try:
        if _OTSL.match(content):
            return [Block("", "table", cells=tuple(map(_printed_cell, parse_otsl(content))))]
        whole = content.lower().count("<table") == content.lower().count("</table")
        blocks = parse_markdown(content) if whole and not _OTSL.search(content) else ()
    except ValueError:
        blocks = ()
    return list(blocks) if any(block.cells for block in blocks) else [Block("", "table")]


def _printed_cell(cell: Cell) -> Cell:
    return replace(cell, text=printed_text(cell.text))


def formula_blocks(content: str) -> list[Block]:
    """Raises ValueError on maths that is never closed, the one sign of a cut in a service."""
    latex = strip_delimiters(content.strip()).strip()
    if not latex.startswith(("$", "\\[", "\\(")):
        return [Block("", "formula", latex)] if latex else []
    if latex.count("$$") % 2 or (latex.startswith("\\[") and "\\]" not in latex):
        raise ValueError(f"a formula is never closed: {latex[:40]!r}")
    blocks = list(parse_markdown(latex))
    if len(blocks) == 2 and blocks[0].kind == "formula" and _NUMBER.fullmatch(blocks[1].text):
        return [_tagged(blocks[0], blocks[1].text)]
    return blocks


def with_formula_numbers(blocks: Sequence[Block], numbers: Iterable[int]) -> list[Block]:
    """Moves each block listed in `numbers` into the formula beside it, as its tag.

    It stays text if no formula is beside it, or if that formula has several: LaTeX allows one.
    """
    claims: dict[int, list[int]] = {}
    formulas = [n for n, block in enumerate(blocks) if block.kind == "formula" and block.outline]
    for number in (number for number in numbers if blocks[number].outline):
        box = bounds(blocks[number].outline)
        gaps = {n: _gap(box, bounds(blocks[n].outline)) for n in formulas}
        # A formula in the next column can be nearer than its own, but not in reading order.
        beside = [(abs(n - number), gap, n) for n, gap in gaps.items() if gap is not None]
        if beside:
            claims.setdefault(min(beside)[2], []).append(number)
    joined = dict(enumerate(blocks))
    for formula, (number, *others) in claims.items():
        if not others and "\\tag" not in blocks[formula].text:
            whole = bounds(blocks[formula].outline + blocks[number].outline).outline
            tagged = _tagged(blocks[formula], joined.pop(number).text)
            joined[formula] = replace(tagged, outline=whole)
    return list(joined.values())


def _gap(number: Box, formula: Box) -> float | None:
    if not formula.top <= (number.top + number.bottom) / 2 <= formula.bottom:
        return None
    return max(number.left - formula.right, formula.left - number.right)


def _tagged(formula: Block, printed: str) -> Block:
    printed = printed.strip("$ ")
    bracketed = _NUMBER.fullmatch(printed)
    tag = f"\\tag{{{bracketed[1].strip()}}}" if bracketed else f"\\tag*{{{printed}}}"
    return replace(formula, text=f"{formula.text} {tag}")


def _code(content: str) -> Block:
    code, language = content.strip("\n"), ""
    if fenced := _FENCED.fullmatch(code.strip()):
        code, language = fenced[3], fenced[2]
    elif named := _LANGUAGE.match(code):
        code, language = code[named.end() :].strip("\n"), named[1]
    return Block("", "code", code, language=language.lower().replace("unknown", ""))


def _parts(content: str) -> list[str]:
    """A region may hold a whole list. In prose, a line that starts with "1. " is a coincidence."""
    content = _DISPLAY.sub(lambda maths: " ".join(maths[0].split()), content)
    parts: list[str] = []
    for paragraph in map(str.strip, _PARAGRAPH.split(content)):
        items = _NEXT_ITEM.split(paragraph)
        parts += items if _ITEM.match(paragraph) or len(items) > 2 else [paragraph]
    return parts


def _paragraph(kind: Kind, content: str) -> Block:
    text = printed_text(content)
    if kind == "list" or _ITEM.match(text):
        return Block("", "list", BULLET.sub("", text) or text)
    return Block("", kind, text)
