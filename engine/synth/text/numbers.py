"""Numbers, units and formulas, which every language shares."""

from random import Random

from pagemill.engine.synth.formulas import draw_formula
from pagemill.engine.synth.grammar import Rule, read_template


def number_rules(rng: Random) -> dict[str, Rule]:
    return {
        **read_template("numbers"),
        "maths": lambda: f"${draw_formula(rng, 'inline')}$",
        "symbol": lambda: f"${draw_formula(rng, 'symbol')}$",
    }
