"""Blocks to and from the Markdown that a parser is trained to write (docs/targets.md)."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pagemill.engine.document import PICTURES, Block, Kind
from pagemill.engine.formats.inline import PARSER, escape_inline, inline_text, parse_inline
from pagemill.engine.formats.segments import MAY_OPEN, Segment, segments
from pagemill.engine.formats.tables import parse_html_table, parse_pipe_table, write_html_table

MAX_CHARACTERS = 2_000_000
_BULLETS = "•·▪●◦■○‣➢►"
BULLET = re.compile(rf"^(?:[{_BULLETS}]\s*|[-–*]\s+)")
_NUMBERED = re.compile(r"\d{1,9}[.)] ")
_LETTERED = re.compile(r"\(?(\d{1,3}|[a-zA-Z]|[ivxIVX]{1,5})[.)] ")
_STARTS_A_BLOCK = re.compile(r"^(?=#{1,6}(?: |$)|[-+*](?: |$)|>|[-*_ ]{3,}$)")
_CLOSING_HASHES = re.compile(r"(?<![^ ])(?=#+$)")
_CAPTION = re.compile(
    r"<caption\b[^<>]*+>(.*?)(?=</caption|<t[rhdb]|\Z)", re.IGNORECASE | re.DOTALL
)
# "> 5 mg", "+ 5" and "* p < 0.05" open with a printed sign, unless the line before has that mark.
_PRINTED_SIGN = re.compile(r">=? ?(?!\d+[.)] )\d|\+ \d|\* [pP] ?[<=≤]")
_CELL = re.compile(r"<t[dh]\b", re.IGNORECASE)


def write_markdown(blocks: Sequence[Block]) -> str:
    return "\n\n".join(filter(None, map(block_markdown, blocks)))


def block_markdown(block: Block) -> str:
    match block.kind:
        case kind if kind in PICTURES:
            return ""
        case "table":
            return write_html_table(block.cells)
        case "formula":
            return "\n".join(["$$", *filter(str.strip, block.text.split("\n")), "$$"])
        case "code":
            longest = max(map(len, re.findall("`+", block.text)), default=0)
            fence = "`" * max(3, longest + 1)
            return f"{fence}{block.language}\n{block.text}\n{fence}"
        case "title":
            return "# " + _CLOSING_HASHES.sub(r"\\", _inline(block.text))
        case "list" if number := _LETTERED.match(block.text) or _NUMBERED.match(block.text):
            return number[0] + _line(block.text[number.end() :])
        case "list":
            return "- " + _line(block.text)
        case _:
            return _line(block.text)


def _inline(text: str) -> str:
    """Escaped only if it would be misread: a parser should not learn to write snake\\_case."""
    plain = " ".join(text.split())
    intact = parse_inline(plain) == plain and not MAY_OPEN.search(plain)
    return plain if intact else escape_inline(plain)


def _line(text: str) -> str:
    return _STARTS_A_BLOCK.sub(r"\\", _inline(text))


def parse_markdown(markdown: str) -> tuple[Block, ...]:
    """Reads any parser's dialect. Raises ValueError past the limits on size and on tables."""
    if len(markdown) > MAX_CHARACTERS:
        raise ValueError(f"{len(markdown):,} characters; a page may have {MAX_CHARACTERS:,}")
    blocks = (block for segment in segments(markdown) for block in segment_blocks(segment))
    return tuple(replace(block, id=f"b{number}") for number, block in enumerate(blocks))


def segment_blocks(segment: Segment) -> Iterator[Block]:
    match segment.kind:
        case "prose":
            yield from _prose(segment.source)
        case "table":
            if (caption := _CAPTION.search(segment.source)) and (text := parse_inline(caption[1])):
                yield Block("", "caption", text)
            if _CELL.search(segment.source):
                yield Block("", "table", cells=parse_html_table(segment.source))
        case kind:
            yield Block("", kind, segment.source, language=segment.language)


def _flat_lines(source: str) -> list[str]:
    """Indentation means nothing to a list of blocks, and a line without a bar ends a pipe table."""
    lines = [""]
    for line in map(str.strip, source.split("\n")):
        if _PRINTED_SIGN.match(line) and not lines[-1].startswith(line[0]):
            line = "\\" + line
        lines += ["", line] if lines[-1].startswith("|") and "|" not in line else [line]
    return lines


def _prose(source: str) -> Iterator[Block]:
    lines = _flat_lines(source)
    kind: Kind = "text"
    number, in_table = "", False
    for token in PARSER.parse("\n".join(lines)) if any(lines) else ():
        if token.level >= PARSER.options["maxNesting"] - 1:  # past which it drops text
            raise ValueError("quotes or lists are nested too deeply")
        if token.type == "table_open" and token.map:
            rows = (line.lstrip("> ") for line in lines[slice(*token.map)])
            yield Block("", "table", cells=parse_pipe_table("\n".join(rows)))
            in_table = True
        elif in_table:
            in_table = token.type != "table_close"
        elif token.type == "heading_open":
            kind = "title"
        elif token.type == "list_item_open":
            kind, number = "list", number + (f"{token.info}{token.markup} " if token.info else "")
        elif token.type == "fence":  # inside a quote
            yield Block("", "code", token.content.removesuffix("\n"), language=token.info.strip())
        elif token.type == "inline" or (token.type == "list_item_close" and number):
            children = token.children or []
            if any(child.type == "image" for child in children):
                yield Block("", "figure")
            text = (number + inline_text(children)).strip()
            if kind == "text" and len(text) > 1 and text[0] in _BULLETS:
                kind, text = "list", BULLET.sub("", text)
            if text:
                yield Block("", kind, text)
            kind, number = "text", ""
        elif token.type == "list_item_close":
            kind = "text"
