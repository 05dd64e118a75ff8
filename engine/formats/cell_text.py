"""A table cell's text, from its HTML.

The text is plain and on one line, with inline maths in `$`. Scripts become maths, and other
markup is dropped.
"""

import re
from html import unescape

# What follows a tag's name. It may not hold a bare `<`, so that `a<b</td>` keeps its text.
TAG_REST = r"""(?=[\s/>])([^<>=]*+(?>=\s*+(?>"[^"]*+"|'[^']*+')?+[^<>=]*+){0,32}+)>"""

# Parsers write `1$\sim$2` and `$ \pm $` in cells, so a command or script is proof of maths.
# Without one, Pandoc's rule tells maths from prices. The LaTeX is the match's last group.
_LATEX = r"((?>\\.|[^$\\\n])++)"
CELL_MATHS = re.compile(
    rf"\$(?<!\\\$)(\$?)(?:(?=[^$\n]*?[\\^_]){_LATEX}\$\1|(?!\s){_LATEX}(?<!\s)\$\1(?!\d|[\^_]\{{))"
    r"|\\\(((?>\\[^()\n]|[^\\\n])++)\\\)"
)

_TAG = re.compile(rf"<(/?)([a-zA-Z][\w:-]*+){TAG_REST}")
_ATTRIBUTE = re.compile(r"""([^\s=/>]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""")
_BREAK = re.compile(rf"</?(?:br|hr|p|div|li|caption){TAG_REST}", re.IGNORECASE)
_OPENS_MATHS = {"sup": "^{", "sub": "_{", "math": "", "eq": ""}
_JOINED_SCRIPTS = re.compile(r"\}\$\$(?=[\^_]\{)")


def tag_attributes(rest: str) -> dict[str, str]:
    return {name.lower(): "".join(value) for name, *value in _ATTRIBUTE.findall(rest)}


def read_html_cell(html: str) -> str:
    text = _without_tags(html) if "<" in html or "&" in html else html
    if "\\(" in text:
        text = CELL_MATHS.sub(lambda maths: f"${maths[4].strip()}$" if maths[4] else maths[0], text)
    return " ".join(text.split())


def _without_tags(html: str) -> str:
    html = _BREAK.sub(" ", html)
    if "<" not in html:
        return unescape(html)
    first, *parts = _TAG.split(html)
    pieces = [unescape(first)]
    stack: list[tuple[str, int, str]] = []  # open maths: tag name, first piece, stated LaTeX
    for closing, name, rest, text in zip(*[iter(parts)] * 4, strict=True):
        name = name.lower()
        if closing and stack and stack[-1][0] == name:
            _close_maths(pieces, *stack.pop())
        # Nothing printed has scripts this deep, and each level copies the text within it.
        elif not closing and name in _OPENS_MATHS and len(stack) < 8:
            stack.append((name, len(pieces), unescape(tag_attributes(rest).get("alttext", ""))))
        pieces.append(unescape(text))
    while stack:
        _close_maths(pieces, *stack.pop())
    return _JOINED_SCRIPTS.sub("}{}", "".join(pieces))


def _close_maths(pieces: list[str], name: str, first: int, stated: str) -> None:
    latex = (stated or "".join(pieces[first:])).replace("$", "").strip()
    if opening := _OPENS_MATHS[name]:
        latex = latex and opening + re.sub(r"(?<!\\)[%#&]", r"\\\g<0>", latex) + "}"
    pieces[first:] = [f"${latex}$"] if latex else []
