"""The structure of a formula or a table, without its content (NaviDC 4.3)."""

from collections.abc import Sequence
from dataclasses import replace

from pagemill.engine.document import Cell
from pagemill.engine.formats.latex import tokenise, write_latex
from pagemill.engine.formats.otsl import write_otsl
from pagemill.engine.metrics.repair import MAX_CHARACTERS, MAX_NESTING

CONTENT = "□"  # stands for a run of letters, digits and symbols


def _commands(names: str) -> frozenset[str]:
    return frozenset(f"\\{name}" for name in names.split())


# The syntax-token library. Any token that is in none of these sets is content.
_TWO_ARGUMENTS = _commands(
    "frac dfrac tfrac cfrac binom dbinom tbinom overset underset stackrel sideset"
)
_ONE_ARGUMENT = _commands(
    """sqrt hat widehat tilde widetilde bar overline underline vec dot ddot dddot check breve acute
    grave mathring overbrace underbrace overrightarrow overleftarrow xrightarrow xleftarrow
    xrightleftharpoons boxed cancel substack pmod mathrm mathbf mathit mathsf mathtt mathcal mathbb
    mathfrak mathscr boldsymbol bm"""
)
# Their argument is not maths, so `$`, `_` and `&` mean other things in it.
_OPAQUE = _commands("text textrm textbf textit textsf texttt mbox operatorname tag ce pu")
_OPTIONAL = _commands("sqrt xrightarrow xleftarrow xrightleftharpoons")
_SIGNS = frozenset([*"+-=<>/()[]|,;:!'", "\\{", "\\}", "\\|"]) | _commands(
    """sum prod coprod int iint iiint oint lim limsup liminf max min sup inf bigcup bigcap bigoplus
    bigotimes bigvee bigwedge limits nolimits over choose atop pm mp times div cdot circ ast oplus
    otimes cup cap wedge vee land lor setminus le leq ge geq leqslant geqslant ne neq approx sim
    simeq cong equiv propto ll gg in notin ni subset subseteq supset supseteq perp parallel mid to
    rightarrow leftarrow leftrightarrow Rightarrow Leftarrow Leftrightarrow longrightarrow
    Longrightarrow rightleftharpoons mapsto implies iff langle rangle lfloor rfloor lceil rceil
    lvert rvert lVert rVert vert Vert lbrace rbrace hline"""
)
_UNSEEN = frozenset(["\\,", "\\;", "\\:", "\\!", "~"]) | _commands(
    """quad qquad displaystyle textstyle scriptstyle nonumber notag big Big bigg Bigg bigl bigr Bigl
    Bigr biggl biggr Biggl Biggr"""
)
_WITH_COLUMNS = {"array", "subarray", "alignedat", "alignat", "alignat*"}
_CLOSERS = ("}", r"\right", r"\end")


def table_skeleton(cells: Sequence[Cell]) -> str:
    """A filled cell stays `<fcel>`: as `<ecel>` it would describe another table."""
    masked = [replace(cell, text=cell.text and CONTENT) for cell in cells]
    return write_otsl(masked).replace(CONTENT, "")


def formula_skeleton(latex: str) -> str:
    """Every argument gains braces, so that `x^2` and `y^{10}` have one skeleton.

    Raises ValueError where TeX would stop: at an unmatched brace, `\\left` or environment, a
    missing argument, a double script, or a stray `&`, `$`, `#` or `%`.
    """
    if len(latex) > MAX_CHARACTERS:
        raise ValueError(f"a formula may have {MAX_CHARACTERS:,} characters")
    unread = [token for token in reversed(tokenise(latex)) if not token[-1].isspace()]
    return write_latex(_run(unread, "", 0))


def _run(unread: list[str], closer: str, depth: int) -> list[str]:
    """The skeleton up to `closer`, which is consumed; an empty one is the formula's end."""
    written: list[str] = []
    scripts: set[str] = set()  # that the current base already has
    while unread:
        if unread[-1] == closer:
            unread.pop()
            return written
        if unread[-1] == "&" and closer != r"\end":
            raise ValueError("& is outside an environment")
        if unread[-1] in scripts:
            raise ValueError(f"a base has {unread[-1]} twice")
        scripts = scripts | {unread[-1]} if unread[-1] in ("^", "_") else set()
        item = _item(unread, depth)
        if item != [CONTENT] or written[-1:] != item:
            written += item
    if closer:
        raise ValueError(f"{closer} is missing")
    return written


def _item(unread: list[str], depth: int) -> list[str]:
    if depth > MAX_NESTING:
        raise ValueError("the formula is nested too deeply")
    token = _next(unread)
    if token in (*_CLOSERS, "$", "#", "%", "\\", "\\[", "\\]", "\\(", "\\)"):
        raise ValueError(f"a stray {token}")
    if token == "{":
        return ["{", *_run(unread, "}", depth + 1), "}"]
    if token == r"\left":
        opening, inner = _next(unread), _run(unread, r"\right", depth + 1)
        return [token, opening, *inner, r"\right", _next(unread)]
    if token == r"\begin":
        name = _verbatim(unread)
        columns = f"{{{_verbatim(unread)}}}" if name in _WITH_COLUMNS else ""
        inner = _run(unread, r"\end", depth + 1)
        if _verbatim(unread) != name:
            raise ValueError(f"{name} is closed under another name")
        return [f"\\begin{{{name}}}{columns}", *inner, f"\\end{{{name}}}"]
    if token in _OPAQUE:
        star = unread.pop() if unread[-1:] == ["*"] else ""
        _verbatim(unread)
        return [token + star, "{", CONTENT, "}"]
    if count := 2 if token in _TWO_ARGUMENTS else token in _ONE_ARGUMENT or token in ("^", "_"):
        written = [token]
        if token in _OPTIONAL and unread[-1:] == ["["]:
            written += [unread.pop(), *_run(unread, "]", depth + 1), "]"]
        for _ in range(count):
            written += _argument(unread, depth + 1)
        return written
    if token in _SIGNS or token in ("&", "\\\\"):
        return [token]
    return [] if token in _UNSEEN else [CONTENT]


def _argument(unread: list[str], depth: int) -> list[str]:
    if unread and unread[-1] in ("^", "_", "&"):
        raise ValueError("an argument is missing")
    item = _item(unread, depth)
    return item if item[:1] == ["{"] else ["{", *item, "}"]


def _verbatim(unread: list[str]) -> str:
    tokens = [_next(unread)]
    depth = int(tokens[0] == "{")
    while depth:
        tokens.append(_next(unread))
        depth += (tokens[-1] == "{") - (tokens[-1] == "}")
    return "".join(tokens[1:-1] if tokens[0] == "{" else tokens)


def _next(unread: list[str]) -> str:
    if not unread:
        raise ValueError("the formula ends too soon")
    return unread.pop()
