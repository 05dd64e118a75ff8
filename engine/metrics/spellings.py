"""One spelling for each thing that a text can say, so that no strict score measures dialect.

The result is for comparing only. Signs and scripts stay, which NFKC would lose: 10² is not 102.
"""

import re
import unicodedata
from collections.abc import Sequence

from pagemill.engine.formats.cell_text import CELL_MATHS


def _plain(character: str) -> str:
    return unicodedata.normalize("NFKC", character).replace("−", "-")


_CHARACTERS = {
    **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # full-width ASCII
    **{c: _plain(c) for c in "ﬀﬁﬂﬃﬄ…µ℃ϵϑϕℂℕℚℝℤ"},
    **{c: f"^{{{_plain(c)}}}" for c in "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ⁿⁱᵃᵇᶜᵈᵉ"},
    **{c: f"_{{{_plain(c)}}}" for c in "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎"},
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **dict.fromkeys("‘’′", "'"),
    **dict.fromkeys("“”″", '"'),
    **dict.fromkeys("\u00ad\u200b\ufeff", ""),
    **dict(zip("∼〜⋅∙∗⩽⩾✔∆", "~~··*≤≥✓Δ", strict=True)),
}
_CHARACTER = re.compile(f"[{''.join(_CHARACTERS)}]")

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
_SIGNS = (
    "pm± mp∓ times× div÷ cdot· ast* sim~ approx≈ le≤ leq≤ leqslant≤ ge≥ geq≥ geqslant≥ ne≠ neq≠ "
    "lt< gt> equiv≡ infty∞ partial∂ emptyset∅ in∈ to→ rightarrow→ leftarrow← uparrow↑ downarrow↓ "
    "dagger† ddagger‡ S§ prime' circ∘ degree° checkmark✓ surd√ bullet• mid| vert| "
    "varepsilonε varthetaθ varphiφ sum∑ prod∏ int∫ nabla∇ forall∀ exists∃ notin∉ subset⊂ "
    "subseteq⊆ cup∪ cap∩ propto∝ perp⊥ angle∠ triangle△ square□ Rightarrow⇒ Leftrightarrow⇔ "
    "leftrightarrow↔ ll≪ gg≫ langle⟨ rangle⟩ ellℓ hbarℏ oplus⊕ otimes⊗ because∵ therefore∴"
)
_FONTS = (
    "text textrm textbf textit mathrm mathbf mathit mathsf boldsymbol bm operatorname "
    "rm bf it left right displaystyle textstyle mathbb mathcal mathtt limits big Big bigl bigr"
)
_COMMANDS = {
    **{name: chr(code) for code, name in enumerate(_GREEK.split(), ord("α"))},
    **{name.title(): chr(code).upper() for code, name in enumerate(_GREEK.split(), ord("α"))},
    **{entry[:-1]: entry[-1] for entry in _SIGNS.split()},
    **dict.fromkeys([*_FONTS.split(), "quad", "qquad", *",;:! "], ""),
    **{sign: sign for sign in "%#&_${}"},
    **{name: name for name in ("log", "ln", "exp", "sin", "cos", "tan", "min", "max")},
    **dict.fromkeys(["dots", "ldots", "cdots"], "..."),
    **dict.fromkeys(["dfrac", "tfrac"], r"\frac"),
}
_TOKEN = re.compile(r"\\text\s*\{([^{}\\]*+)\}|(\\[a-zA-Z]+|\\.|[^\s~])")
_ARGUMENTS = {"^": 1, "_": 1, r"\frac": 2, r"\sqrt": 1}

_SPLIT_SCRIPT = re.compile(r"([\^_])\{[^{}\n]*\}(?: ?\1\{[^{}\n]*\})+")
_ALREADY_RAISED = re.compile(r"\^\{([∘°'*†‡®™]+)\}")
_RAISED_FIRST = re.compile(r"(\^\{[^{}\n]*\})(_\{[^{}\n]*\})")
_SHORT_SCRIPT = re.compile(r"([\^_])\{([^{}\n])\}")
# A space counts only between two words or two numbers. Thai and East Asian lines break anywhere.
_LETTER = r"[^\W\d_\u0e00-\u0e7f\u3000-\u9fff]"
_SPACES = re.compile("  +")
_IDLE_SPACE = re.compile(rf" (?!(?<={_LETTER} ){_LETTER}|(?<=\d )\d)")


def comparable_texts(texts: Sequence[str]) -> list[str]:
    """All at once, one to a line, because a pass costs more than a table's cell does."""
    if not texts:
        return []
    text = unicodedata.normalize("NFC", "\n".join([" ".join(text.split()) for text in texts]))
    text = CELL_MATHS.sub(lambda maths: _plain_maths(maths[2] or maths[3] or maths[4]), text)
    if not text.isascii():
        text = _CHARACTER.sub(lambda character: _CHARACTERS[character[0]], text)
    if "{" in text:
        text = _SPLIT_SCRIPT.sub(lambda run: re.sub(r"\} ?[\^_]\{", "", run[0]), text)
        text = _ALREADY_RAISED.sub(lambda marks: marks[1].replace("∘", "°"), text)
        text = _RAISED_FIRST.sub(r"\2\1", text)
        text = _SHORT_SCRIPT.sub(r"\1\2", text)
    return _IDLE_SPACE.sub("", _SPACES.sub(" ", text)).split("\n")


def _plain_maths(latex: str) -> str:
    """Symbols as characters, without fonts, and with braces round arguments and nothing else."""
    pieces = []
    wanted = 0  # arguments that the last command still takes
    groups: list[int] = []  # for each open brace, what was wanted when it opened
    for words, token in _TOKEN.findall(latex):
        if token == "{":
            pieces.append("{" if wanted else "")
            groups.append(wanted)
            wanted = 0
        elif token == "}":
            wanted = groups.pop() if groups else 0
            pieces.append("}" if wanted else "")
            wanted = max(wanted - 1, 0)
        elif plain := words or _COMMANDS.get(token[1:], token):
            pieces.append(f"{{{plain}}}" if wanted else plain)
            unknown = plain == token and token[1:].isalpha()
            takes = 0 if token == r"\_" else _ARGUMENTS.get(plain, int(unknown))
            wanted = wanted - 1 if wanted else takes
    return "".join(pieces)
