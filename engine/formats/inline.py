"""Markdown's inline markup to and from a block's text, which is plain but for maths in `$`."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

# Pandoc's rule, which tells maths from prices: "$5 and $6" has a space before the second sign.
# A command or a script is proof of maths, so a digit may follow then, as in 5$\pm$2.
_INNER = r"(?>\\.|[^$\\\n])++"
INLINE_MATHS = re.compile(rf"(?<!\\)\$(?=\S)((?=[^$\n]*?[\\^_]){_INNER}|{_INNER}(?!\$\d))(?<=\S)\$")

# Parsers also write \( x \), and pad with spaces what is plainly LaTeX.
_BRACKETED = re.compile(r"\\\(((?>[^\\]|\\[^()])++)\\\)")
_PADDED = re.compile(r"\$((?>\\.|[^$\\])++)\$")
_LATEX = re.compile(r"\\[a-zA-Z%]|[_^]\s*\{")
_OPENING = re.compile(r"!?\[")
_LINK = re.compile(r"!?\[(?>\\.|[^\[\]]|\[[^\[\]]*+\])*+\]\(")
_BOLD = re.compile(r"(?<![0-9A-Za-z*)\]])\*\*(?=[^\s*])[^*$\\]{1,300}+\*\*(?!\*)")
_TIMES = re.compile(r"(?<=\d)\*(?=\d)")
_TAG = re.compile(r"<(/?)([a-zA-Z0-9]+)(?:\s*/?>|[^=]*=)")  # not the middle of "x<a and y>b"
_SCRIPTS = {"sup": "^", "sub": "_"}
_BREAKS = {"br", "p", "div", "li", "hr", "figure", "figcaption", "section", "header", "footer"}
_FORMATTING = set(
    "a b big body center code del em font h1 h2 h3 h4 h5 h6 html i img ins mark meta ol s small"  # noqa: SIM905
    " span strong u ul".split()
)
# Chinese and Japanese lines break without a space.
WIDE_BREAK = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef])\n(?=[\u3000-\u9fff\uff00-\uffef])")
_SPECIAL = re.compile(r"[\\*_`<&\[$~]")


def _maths(state: StateInline, silent: bool) -> bool:
    """Takes maths whole, before its underscores and backslashes are read as Markdown."""
    if state.src[state.pos] not in "$\\":
        return False
    span = state.src, state.pos, state.posMax
    match = INLINE_MATHS.match(*span) or _BRACKETED.match(*span)
    if not match and (padded := _PADDED.match(*span)):
        inner = padded[1]
        if _LATEX.search(inner) or (inner[0] == inner[-1] == " " and not inner[1:2].isdigit()):
            match = padded
    if not match or not match[1].strip():
        return False
    if not silent:
        state.push("text", "", 0).content = f"${match[1].strip()}$"
    state.pos = match.end()
    return True


def _bracket(state: StateInline, silent: bool) -> bool:
    """Takes a bracket that opens no link as text. The link rule is slow to find that out."""
    span = state.src, state.pos, state.posMax
    if not (opening := _OPENING.match(*span)) or _LINK.match(*span):
        return False
    if not silent:
        state.pending += opening[0]
    state.pos = opening.end()
    return True


def _stars(state: StateInline, silent: bool) -> bool:
    """Parsers mean bold by `**Note: **` and a product by 2*3*4, unlike CommonMark."""
    if silent or state.src[state.pos] != "*":
        return False
    if _TIMES.match(state.src, state.pos, state.posMax):
        state.pending += "*"
        state.pos += 1
        return True
    if not (bold := _BOLD.match(state.src, state.pos, state.posMax)):
        return False
    outer, state.pos, state.posMax = state.posMax, bold.start() + 2, bold.end() - 2
    state.md.inline.tokenize(state)
    state.pos, state.posMax = bold.end(), outer
    return True


def _new_parser() -> MarkdownIt:
    # Parsers indent prose, and wrap it in <div>, without meaning code or raw HTML by it.
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.disable(["code", "html_block", "reference"])
    parser.inline.ruler.before("escape", "maths", _maths)
    parser.inline.ruler.before("link", "bracket", _bracket)
    parser.inline.ruler.before("emphasis", "stars", _stars)
    return parser


PARSER = _new_parser()


def inline_text(tokens: Sequence[Token]) -> str:
    parts = []
    for token in tokens:
        if token.type in ("text", "text_special", "code_inline"):
            parts.append(token.content)
        elif token.type in ("softbreak", "hardbreak"):
            parts.append("\n")
        elif token.type == "html_inline" and not token.content.startswith("<!"):
            tag = _TAG.match(token.content)
            name = tag[2].lower() if tag else ""
            if tag and name in _SCRIPTS:
                parts.append("}$" if tag[1] else f"${_SCRIPTS[name]}{{")
            elif name not in _FORMATTING:
                parts.append(" " if name in _BREAKS else token.content)  # <name> may be the text
    text = WIDE_BREAK.sub("", "".join(parts))
    return " ".join(text.replace("}$$_{", "}_{").replace("}$$^{", "}^{").split())


def parse_inline(markdown: str) -> str:
    if not _SPECIAL.search(markdown):
        return " ".join(WIDE_BREAK.sub("", markdown).split())
    return inline_text(PARSER.parseInline(markdown)[0].children or ())


def escape_inline(text: str) -> str:
    """Escapes all that could be markup, outside the maths."""
    parts = INLINE_MATHS.split(text)
    return "".join(
        f"${part}$" if place % 2 else _SPECIAL.sub(_escaped, part)
        for place, part in enumerate(parts)
    )


def _escaped(sign: re.Match[str]) -> str:
    return "&#91;" if sign[0] == "[" else f"\\{sign[0]}"  # \[ would open display maths
