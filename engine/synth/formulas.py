"""Random formulas that KaTeX renders, spelt as the target convention spells them."""

from random import Random
from typing import Literal

from pagemill.engine.consensus.convention import tidy_latex
from pagemill.engine.synth.chemistry import draw_reaction
from pagemill.engine.synth.grammar import Rule, expand, read_template

FormulaKind = Literal["inline", "symbol", "display", "multiline", "matrix", "cases", "chemistry"]

_DISPLAYED: dict[FormulaKind, int] = {
    "display": 13,
    "multiline": 2,
    "matrix": 2,
    "cases": 2,
    "chemistry": 1,
}
_COMPOUND_TERMS = 2  # in one formula, which keeps it within a column


def draw_formula(rng: Random, kind: FormulaKind | None = None) -> str:
    """Bare LaTeX. Without a kind, any of those that stand on their own lines."""
    kind = kind or rng.choices(list(_DISPLAYED), list(_DISPLAYED.values()))[0]
    if kind == "chemistry":
        return tidy_latex(draw_reaction(rng))
    grammar = read_template("maths")
    compounds = iter(range(_COMPOUND_TERMS))
    # Real formulas come back to the same few letters.
    x, y = rng.sample(grammar["variables"], 2)
    rules: dict[str, Rule] = {
        **grammar,
        "x": [x],
        "y": [y],
        "f": [rng.choice(grammar["functions"]) + " "],
        "i": [rng.choice(grammar["indices"])],
        "n": [rng.choice(grammar["counts"])],
        "term": lambda: expand(
            rng, rules, "<product>" if next(compounds, None) is None else "<compound>"
        ),
    }
    return tidy_latex(expand(rng, rules, f"<{kind}>"))
