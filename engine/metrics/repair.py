"""LaTeX as parsers and annotators write it, respelt so that KaTeX draws what TeX would.

CDM's reference runs TeX without stopping at errors, so a stray `&`, a lone `\\left` or a double
superscript costs nothing there, where KaTeX refuses the whole formula. Unbalanced braces defeat the
reference too, and are not mended.
"""

import re
import unicodedata

from pagemill.engine.formats.latex import strip_delimiters, tokenise, write_latex
from pagemill.engine.metrics import commands

MAX_CHARACTERS = 30_000
MAX_TOKENS = 10_000
MAX_NESTING = 50

_ROW_GAP = re.compile(r"(\\\\)\*?\s*\[[-\d.\s]{1,20}(?:p ?t|e ?[mx]|[cm] ?m|i ?n) ?\]")
_ENDS = ("}", r"\end")
_ROW_ENDS = ("\\\\", r"\cr", r"\newline")


class _Unreadable(Exception):
    pass


def repair(latex: str) -> str:
    """Empty if the formula is beyond repair, defines macros or is over a limit."""
    if len(latex) > MAX_CHARACTERS:
        return ""
    latex = _ROW_GAP.sub(r"\1 ", unicodedata.normalize("NFC", strip_delimiters(latex)))
    tokens = [token for token in map(_spell, tokenise(latex)) if token]
    # A few definitions can expand to gigabytes, and KaTeX's own limit does not count all of them.
    if len(tokens) - tokens.count(" ") > MAX_TOKENS or not commands.DEFINITIONS.isdisjoint(tokens):
        return ""
    unread = ["}", *reversed(tokens)]
    try:
        written = _group(unread, 0)
    except _Unreadable:
        return ""
    return "" if unread else write_latex(written)


def _spell(token: str) -> str:
    if token[-1].isspace():
        return "\\ " if token[0] == "\\" else " "
    if token in commands.IGNORED or unicodedata.category(token[-1])[0] == "C":
        return ""
    return commands.RESPELT.get(token, token)


def _group(unread: list[str], depth: int, *, text: bool = False, rows: bool = False) -> list[str]:
    """Up to the closing brace. Like all that follow, it pops tokens off the end of `unread`."""
    written = _sequence(unread, depth, text, rows)
    while unread and unread[-1] == r"\end":
        unread.pop()
        _raw_argument(unread)
        written += ["{}", *_sequence(unread, depth, text, rows)]
    if not unread:
        raise _Unreadable
    unread.pop()
    return written


def _sequence(unread: list[str], depth: int, text: bool, rows: bool) -> list[str]:
    written: list[str] = []
    lefts: list[int] = []
    scripts = ""
    while unread and unread[-1] not in _ENDS:
        token = unread.pop()
        if token == "$":
            text = False
        elif token == " ":
            written += ["\\ "] * text
        elif token in ("^", "_", "'"):
            mark = "_" if token == "_" else "^"
            if mark in scripts and written[-1] != "'":
                written.append("{}")
                scripts = ""
            scripts += mark
            written += [token] if token == "'" else [token, *_argument(unread, depth)]
        else:
            scripts = ""
            if token == "&" or token in _ROW_ENDS:
                # The space keeps a bracket that opens the next row from being read as an option.
                written += ["&" if token == "&" else "\\\\ "] if rows else ["{}"]
                lefts = [] if rows else lefts
            elif token == r"\left":
                # It stays a plain delimiter unless a `\right` turns up in the same cell.
                lefts.append(len(written))
                written += [r"\big", *_delimiter(unread)]
            elif token == r"\right" and lefts:
                written[lefts.pop()] = r"\left"
                written += [token, *_delimiter(unread)]
            else:
                written += _atom(token, unread, depth + len(lefts), text)
    return written


def _atom(token: str, unread: list[str], depth: int, text: bool) -> list[str]:
    if depth > MAX_NESTING:
        raise _Unreadable
    if token == "{":
        return ["{", *_group(unread, depth + 1, text=text), "}"]
    if token == r"\begin":
        return _environment(unread, depth + 1)
    if token in commands.SIZES:
        return [r"\big" if token in (r"\right", r"\middle") else token, *_delimiter(unread)]
    if token in commands.TEXT_FONTS:
        return [commands.TEXT_FONTS[token], *_argument(unread, depth, text=True)]
    if token in commands.UNSEEN_ARGUMENTS:
        _take(unread, "*")
        _option(unread)
        for _ in range(commands.UNSEEN_ARGUMENTS[token]):
            _raw_argument(unread)
        return []
    written = [token]
    if token in (r"\operatorname", r"\hspace"):
        _take(unread, "*")
    if token.startswith((r"\sqrt", r"\x")) and (option := _option(unread)):
        written += ["[", "{", *_group(["}", *reversed(option)], depth + 1), "}", "]"]
    for _ in range(commands.ARGUMENTS.get(token, 0)):
        written += _argument(unread, depth, rows=token == r"\substack")
    return written


def _argument(
    unread: list[str], depth: int, *, text: bool = False, rows: bool = False
) -> list[str]:
    """In braces, without which KaTeX refuses the likes of `\\hat\\mathbf x`."""
    if depth > MAX_NESTING:
        raise _Unreadable
    if _take(unread, "{"):
        return ["{", *_group(unread, depth + 1, text=text, rows=rows), "}"]
    if not unread or unread[-1] in (*_ENDS, *_ROW_ENDS, "&", "^", "_", "$", r"\left", r"\right"):
        return ["{}"]
    return ["{", *_atom(unread.pop(), unread, depth + 1, text), "}"]


def _environment(unread: list[str], depth: int) -> list[str]:
    given = "".join(_raw_argument(unread)).rstrip("*")
    name, columns = commands.ENVIRONMENTS.get(given, "matrix"), ""
    if name == "array":
        _option(unread)
        columns = "{" + ("".join(t for t in _raw_argument(unread) if t in "lcr") or "c") + "}"
    elif given in ("alignat", "alignedat", "subarray"):
        _raw_argument(unread)
    body = _sequence(unread, depth, text=False, rows=True)
    if _take(unread, r"\end"):
        _raw_argument(unread)
    return [rf"\begin{{{name}}}{columns}", *body, rf"\end{{{name}}}"]


def _delimiter(unread: list[str]) -> list[str]:
    """TeX takes a missing delimiter as an empty one, and sets what follows as usual."""
    _take(unread, " ")
    if unread and unread[-1] in commands.DELIMITERS:
        return [unread.pop()]
    following = [token for token in unread[:-6:-1] if token != " "][:3]
    if following[::2] == ["{", "}"] and following[1] in commands.DELIMITERS:
        return _raw_argument(unread)
    return ["."]


def _take(unread: list[str], token: str) -> bool:
    while unread and unread[-1] == " ":
        unread.pop()
    found = bool(unread) and unread[-1] == token
    if found:
        unread.pop()
    return found


def _raw_argument(unread: list[str]) -> list[str]:
    if _take(unread, "{"):
        return [token for token in _until(unread, "}") if token != " "]
    return [unread.pop()] if unread and unread[-1] != "}" else []


def _option(unread: list[str]) -> list[str]:
    return _until(unread, "]") if _take(unread, "[") else []


def _until(unread: list[str], closing: str) -> list[str]:
    taken: list[str] = []
    depth = 0
    while unread:
        token = unread.pop()
        if token == closing and not depth:
            return taken
        depth += (token == "{") - (token == "}")
        taken.append(token)
    raise _Unreadable
