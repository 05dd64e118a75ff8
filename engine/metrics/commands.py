"""What CDM needs to know about LaTeX's commands, beyond what KaTeX knows."""


def _commands(names: str) -> list[str]:
    return [f"\\{name}" for name in names.split()]


DEFINITIONS = frozenset(
    _commands("def gdef edef xdef let futurelet newcommand renewcommand providecommand")
)

# They draw no glyph, and KaTeX refuses them in places where TeX carries on.
IGNORED = frozenset(
    _commands(
        "( ) [ ] @ - / limits nolimits displaylimits hline hdashline toprule midrule bottomrule "
        "nonumber notag begingroup endgroup global long expandafter noexpand relax"
    )
) | {"\\"}

RESPELT = {
    "#": r"\#",
    # In a parser's output a bare percent sign is a misspelt one. As a comment it would hide errors.
    "%": r"\%",
    "@": r"\char64 ",
    r"\verb": r"\mathtt",
    r"\pmb": r"\boldsymbol",
    r"\bgroup": "{",
    r"\egroup": "}",
    r"\operatornamewithlimits": r"\operatorname",
    r"\sp": "^",
    r"\sb": "_",
    **dict.fromkeys(_commands("dfrac tfrac cfrac"), r"\frac"),
    **dict.fromkeys(_commands("dbinom tbinom"), r"\binom"),
}

# Text is set as upright maths, as in the reference, so maths inside it needs no dollars.
TEXT_FONTS = {
    **dict.fromkeys(_commands("text textrm textnormal textup textmd textsc mbox hbox"), r"\mathrm"),
    **dict.fromkeys(_commands("textit textsl emph"), r"\mathit"),
    r"\textbf": r"\mathbf",
    r"\textsf": r"\mathsf",
    r"\texttt": r"\mathtt",
    r"\fbox": r"\boxed",
}

ARGUMENTS = {
    **dict.fromkeys(
        _commands(
            "sqrt substack operatorname boxed boldsymbol bm mathrm mathbf mathit mathsf mathtt "
            "mathbb mathcal mathscr mathfrak mathop mathbin mathrel hat widehat tilde widetilde "
            "bar overline underline vec dot ddot check breve acute grave mathring overbrace "
            "underbrace overrightarrow overleftarrow xrightarrow xleftarrow"
        ),
        1,
    ),
    **dict.fromkeys(_commands("frac binom overset underset stackrel"), 2),
}

# Dropped with this many arguments. Any further one is ordinary content.
UNSEEN_ARGUMENTS = {
    **dict.fromkeys(
        _commands("tag label vspace cline color textcolor colorbox cellcolor raisebox href"), 1
    ),
    **dict.fromkeys(_commands("multicolumn multirow fcolorbox rule"), 2),
}

SIZES = frozenset(
    [rf"\{size}{side}" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "m", "r")]
    + _commands("right middle")
)

DELIMITERS = frozenset("()[]|/<>.⟨⟩⌊⌋⌈⌉") | frozenset(
    _commands(
        "{ } | lbrace rbrace lbrack rbrack lparen rparen langle rangle lfloor rfloor lceil rceil "
        "vert lvert rvert Vert lVert rVert lgroup rgroup backslash uparrow downarrow updownarrow "
        "Uparrow Downarrow Updownarrow"
    )
)

_KEPT = "array matrix pmatrix bmatrix Bmatrix vmatrix Vmatrix smallmatrix cases dcases rcases"
_ALIGNED = "aligned align alignat alignedat flalign eqnarray split"
_CENTRED = "gathered gather multline equation displaymath"
ENVIRONMENTS = {
    **{name: name for name in _KEPT.split()},
    **dict.fromkeys(_ALIGNED.split(), "aligned"),
    **dict.fromkeys(_CENTRED.split(), "gathered"),
    "subarray": "smallmatrix",
    "tabular": "array",
}

_GREEK = (
    "alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi "
    "pi rho sigma tau upsilon phi varphi chi psi omega"
)
_CAPITAL_GREEK = "gamma delta theta lambda xi pi sigma upsilon phi psi omega"

# Given to KaTeX. The reference counts an ellipsis as three dots, and sets the limits of a named
# function beside it.
MACROS = {
    **dict.fromkeys(
        [*_commands("dots ldots cdots hdots dotsb dotsc dotsi dotsm dotso mathellipsis"), "…", "⋯"],
        "{...}",
    ),
    **{
        command: rf"\operatorname{{{command[1:]}}}"
        for command in _commands("lim liminf limsup max min sup inf det gcd Pr argmax argmin")
    },
    **{rf"\up{name}": rf"\{name}" for name in _GREEK.split()},
    **{rf"\Up{name}": rf"\{name.title()}" for name in _CAPITAL_GREEK.split()},
    **{rf"\{name.title()}": rf"\{name}" for name in ("hat", "tilde", "bar", "vec", "dot", "ddot")},
    # KaTeX's spaces end in one, and it fails on a script that follows, as in `25\,^\circ`.
    r"\relax": "",
    r"\notin": r"\not\in",
    r"\slash": "/",
    r"\dddot": r"\overset{...}",
    r"\textsuperscript": "^",
    r"\textsubscript": "_",
}
