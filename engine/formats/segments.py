"""Lifts code, HTML tables and display maths out of a parser's Markdown.

Parsers put them anywhere, even mid-line and across blank lines, which CommonMark does not allow.
Every pattern stops at the next opener of its kind, so a looping reply is still read in linear time.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_ENVIRONMENTS = "equation|align|gather|multline|eqnarray"
_OPENER = re.compile(
    r"(?P<code>^[ \t]*+(?P<fence>`{3,}+|~{3,}+)(?P<language>[^`\n]*+)$)"
    r"|(?P<table>(?i:<table\b[^<>]*+>(?=\s*+<(?:t[rhdbf]|c[ao]|!--|/table))))"
    r"|(?P<hidden><!--(?>(?!<!--|-->).)*+-->|<(?P<tag>style|head)\b(?>(?!</?(?P=tag)\b).)*+</(?P=tag)>)"
    r"|\$\$(?P<dollars>(?>\\.|(?!\$\$)[^\\])++)\$\$"
    r"|\\\[(?P<brackets>(?>[^\\]|\\[^\[\]])++)\\\]"
    rf"|(?P<environment>\\begin\{{(?P<name>(?:{_ENVIRONMENTS})\*?)\}}"
    r"(?>(?!\\(?:begin|end)\{(?P=name)\}).)*+\\end\{(?P=name)\})"
    r"|\\.|`[^`\n]++`",  # an escaped character opens nothing, and nor does a code span
    re.MULTILINE | re.DOTALL,
)
MAY_OPEN = re.compile(
    rf"^```|^~~~|\$\$|\\\[|\\begin\{{(?:{_ENVIRONMENTS})|<(?:!--|table|style|head)", re.IGNORECASE
)
_WRAPPER = re.compile(r"\s*+`{3,}+ ?(?:markdown|md)[ \t]*+\n", re.IGNORECASE)
_TABLE_TAG = re.compile(r"<(/?)(table|t[rdh])\b[^<>]*+>?", re.IGNORECASE)
_QUOTE_MARK = re.compile(r"\n> ?")
_BLANK_LINE = re.compile(r"\n[ \t]*+\n")
_MATHS_SIGNS = re.compile(r"[\\^_=]")


class Segment(NamedTuple):
    kind: Literal["prose", "code", "table", "formula"]
    source: str
    language: str = ""


def segments(markdown: str) -> Iterator[Segment]:
    text = markdown.replace("\r\n", "\n").replace("\r", "\n")
    if wrapper := _WRAPPER.match(text):  # chat models fence their whole answer
        text = text[wrapper.end() :].rstrip().removesuffix("```")
    for segment in _split(text):
        language = segment.language.lower()
        holds_table = language == "html" and segment.source.lstrip().startswith("<table")
        if holds_table or language in ("markdown", "md"):
            yield from _split(segment.source)
        else:
            yield Segment("formula", segment.source.strip()) if language == "math" else segment


def _split(text: str) -> Iterator[Segment]:
    prose: list[str] = []
    kept = place = 0
    while match := _OPENER.search(text, place):
        lifted, place = _lift(text, match)
        if lifted or match["hidden"]:
            prose.append(text[kept : match.start()])
            kept = place
        if lifted:
            yield Segment("prose", "".join(prose))
            yield lifted
            prose = []
    yield Segment("prose", "".join(prose) + text[kept:])


def _lift(text: str, match: re.Match[str]) -> tuple[Segment | None, int]:
    """What starts at the match, and where to go on from."""
    if match["code"]:
        fence, language = match["fence"], "".join(match["language"].split()[:1])
        closer = re.compile(rf"\n[ \t]*+{fence}{fence[0]}*+[ \t]*+$", re.MULTILINE)
        closed = closer.search(text, match.end())
        code = text[match.end() + 1 : closed.start() if closed else None]
        return Segment("code", code, language), closed.end() if closed else len(text)
    if match["table"]:
        end = _table_end(text, match.start())
        return Segment("table", text[match.start() : end]), end
    latex = (match["dollars"] or match["brackets"] or match["environment"] or "").strip()
    if not latex:
        return None, match.end()
    starts_line = match.start() == 0 or text[match.start() - 1] == "\n"
    alone = starts_line and text[match.end() : match.end() + 1] in ("", "\n")
    line_start = text[text.rfind("\n", 0, match.start()) + 1]
    if line_start == ">":
        latex = _QUOTE_MARK.sub("\n", f"\n{latex}").strip()
    # \[1\] is an escaped citation, and a stray $$ must not swallow the paragraphs up to the next.
    citation = match["brackets"] and not alone and not _MATHS_SIGNS.search(latex)
    if line_start == "|" or citation or (match["dollars"] and _BLANK_LINE.search(latex)):
        return None, match.start() + 2
    return Segment("formula", latex), match.end()


def _table_end(text: str, start: int) -> int:
    """A table that is never closed ends with the paragraph that has its last row."""
    depth, last = 0, start
    for tag in _TABLE_TAG.finditer(text, start):
        last = tag.end()
        if tag[2].lower() == "table" and not (depth := depth + (-1 if tag[1] else 1)):
            return last
    return blank.start() if (blank := _BLANK_LINE.search(text, last)) else len(text)
