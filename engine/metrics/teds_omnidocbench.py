"""What OmniDocBench v1.6 does to a table before it matches or scores it, faults included.

The evaluator rebuilds the HTML with Beautiful Soup, then edits the result as a string. One pass
over the tags gives the same string, in a small part of the time.
"""

import re
import unicodedata
from functools import lru_cache
from html import escape, unescape

from pagemill.engine.formats.cell_text import tag_attributes
from pagemill.engine.formats.tables import check_length

_SIGNS = "&$\\\\\u200b✓✔☑✅✗✘✕✖❌"
_DASHES = "-‐‑‒–—―−－﹣"

# Most of a table is runs of rows or cells that need no change. Each run is one token, marked by
# the empty group. Any other token is a tag, a comment or a declaration.
_CELL = (
    r'td(?> colspan="\d++")?+(?> rowspan="\d++")?+(?> style="[^"<>&]*+")?+>'
    rf"(?!\s|[{_DASHES}]<)[^<{_SIGNS}]*+(?<!\s)</td>"
)
_ROW = rf"tr>(?><{_CELL})*+</tr>"
_MARKUP = re.compile(
    rf"(<(?:(?:{_CELL}(?><{_CELL})*+|{_ROW}(?><{_ROW})*+)()|(?:"
    r"""/?[a-zA-Z][^>=]*+(?>=\s*+(?>"[^"]*+"|'[^']*+')?+[^>=]*+)*+"""
    r"|!--(?s:.*?)(?:--(?=>)|\Z)|[!?/][^>]*+)>?))"
)
_INDENT = re.compile(r">[ \t\r]*+\n[ \t\r\n]*+<")
_NAME = re.compile(r"</?([a-zA-Z][^\s/>]*)")
_VOID = {"base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr"}
_UNWRAPPED = {"thead", "span"}

_TABLE = re.compile(r"<table\b[^<>]*>", re.IGNORECASE)
_LAYOUT = re.compile(r' (?:style|height|width|align|class)="[^"]*"')
_BARE_TAGS = re.compile(r"</?(?:sup|sub|span|div|p)>")
_COLGROUP = re.compile(r"<colgroup>(?:(?!<colgroup>).)*?</colgroup>")

_ENCLOSED = re.compile(r"\$\$([^<>$]*)\$\$|\$([^<>$]*)\$|\\\(([^<>$]*)\\\)|\\\[([^<>$]*)\\\]")
_COMMANDS = (
    "pm± mp∓ partial∂ emptyset∅ sim~ alphaα betaβ gammaγ deltaδ epsilonε thetaθ lambdaλ muμ piπ "
    "rhoρ sigmaσ tauτ phiφ omegaω DeltaΔ SigmaΣ OmegaΩ"
)
_SYMBOLS = {
    **dict.fromkeys(["✓", "✔", "☑", "✅", r"\checkmark", r"\surd"], "√"),
    **dict.fromkeys(["✗", "✘", "✕", "✖", "❌", r"\times"], "×"),
    **{"\\" + sign: sign for sign in "%#&_"},
    **{"\\" + entry[:-1]: entry[-1] for entry in _COMMANDS.split()},
}
_SYMBOL = re.compile("|".join(map(re.escape, _SYMBOLS)))
_SPECIAL = re.compile(f"[{_SIGNS}]")


def normalise_omnidocbench_table(html: str) -> str:
    """A whole HTML document that holds the table; empty if there is no table."""
    check_length(html)
    if "<table" not in html:
        return ""
    text = unicodedata.normalize("NFKC", unescape(_rebuild(html)).replace("\n", ""))
    opening = _TABLE.search(text)
    body = text[opening.end() :].rpartition("</table>")[0] if opening else ""
    body = _LAYOUT.sub("", body).replace("<tbody>", "").replace("</tbody>", "")
    document = " ".join(f'<html><body><table border="1" >{body}</table></body></html>'.split())
    return _COLGROUP.sub("", _BARE_TAGS.sub("", document))


def _rebuild(html: str) -> str:
    """An end tag closes all that was opened since its start tag, and a stray one is dropped."""
    html = _INDENT.sub("><", html) if "\n" in html else html
    # A tag that is cut off is text, as in Python's html.parser.
    last = html.rfind(">") + 1
    split = _MARKUP.split(html[:last])
    split[-1] += html[last:]
    parts = iter(split)
    pieces = [next(parts)]
    stack: list[tuple[str, str]] = []
    opened = {"td": 0, "th": 0, "math": 0}
    for markup, plain, text in zip(parts, parts, parts, strict=True):
        name, start, end = _respell(markup) if plain is None else ("", markup, None)
        if start is None:
            while opened.get(name):
                inner, end = stack.pop()
                opened[inner] -= 1
                if not opened["math"]:
                    pieces.append(end)
                if inner == name:
                    break
        else:
            if not opened["math"]:
                pieces.append(start)
            if end is not None:
                stack.append((name, end))
                opened[name] = opened.get(name, 0) + 1
        if text and not opened["math"]:
            pieces.append(_cell_text(text) if opened["td"] or opened["th"] else text)
    return "".join(pieces + [end for _, end in reversed(stack)])


@lru_cache(maxsize=256)
def _respell(tag: str) -> tuple[str, str | None, str | None]:
    """The name, and the start and end tags to write: no start for an end tag, no end if void."""
    named = _NAME.match(tag)
    if not named:
        return "", "", None
    name = named[1].lower()
    if tag[1] == "/":
        return name, None, None
    attributes = tag_attributes(tag[named.end() :])
    if name == "math":
        start, end = _cell_text(f"${attributes.get('alttext', '')}$"), ""
    elif name in _UNWRAPPED:
        start = end = ""
    else:
        written = "td" if name == "th" else name
        start = f"<{written}" + "".join(f' {k}="{v}"' for k, v in sorted(attributes.items()))
        start, end = (f"{start}/>", "") if name in _VOID else (f"{start}>", f"</{written}>")
    if name in _VOID or tag.endswith("/>"):
        return name, start + end, None
    return name, start, end


def _cell_text(text: str) -> str:
    text = text.strip()
    if _SPECIAL.search(text):
        text = unescape(text).replace("\u200b", "").strip()
        if len(text) <= 128 and (maths := _ENCLOSED.fullmatch(text)):
            text = "".join(maths.groups("")).strip()
        text = escape(_SYMBOL.sub(lambda symbol: _SYMBOLS[symbol[0]], text), quote=False)
    return "—" if len(text) == 1 and text in _DASHES else text
