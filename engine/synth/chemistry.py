"""Balanced chemical equations in plain LaTeX, since the target has no mhchem."""

import re
from math import gcd, lcm
from random import Random
from typing import NamedTuple


class _Ion(NamedTuple):
    formula: str
    charge: int


_METALS = [
    _Ion(metal, charge)
    for charge, metals in enumerate(("Na K Li", "Mg Ca Ba Zn Cu Fe Ni Mn", "Al Fe Cr"), 1)
    for metal in metals.split()
]
_ANIONS = [
    _Ion(anion, charge)
    for charge, anions in enumerate(("Cl Br NO3 ClO4", "SO4 CO3 C2O4", "PO4"), 1)
    for anion in anions.split()
]
_HYDROGEN, _HYDROXIDE = _Ion("H", 1), _Ion("OH", 1)
_ARROWS = (r"\rightarrow", r"\longrightarrow", "=", r"\xrightarrow{\Delta}")

_Side = list[tuple[int, str]]


def draw_reaction(rng: Random) -> str:
    left, right = rng.choice((_combustion, _neutralisation, _exchange))(rng)
    common = gcd(*(count for count, _ in left + right))
    return f"{_side(left, common)} {rng.choice(_ARROWS)} {_side(right, common)}"


def _combustion(rng: Random) -> tuple[_Side, _Side]:
    carbon = rng.randint(2, 12)
    hydrogen, oxygen = 2 * carbon + rng.choice((2, 0, -2)), rng.randint(0, 1)
    fuel = f"C{carbon}H{hydrogen}{'O' * oxygen}"
    needed = 4 * carbon + hydrogen - 2 * oxygen
    return [(4, fuel), (needed, "O2")], [(4 * carbon, "CO2"), (2 * hydrogen, "H2O")]


def _neutralisation(rng: Random) -> tuple[_Side, _Side]:
    return _swap(rng.choice(_METALS), _HYDROXIDE, _HYDROGEN, rng.choice(_ANIONS))


def _exchange(rng: Random) -> tuple[_Side, _Side]:
    """A soluble salt and an alkali give a hydroxide."""
    alkali, metal = rng.choice(_METALS[:3]), rng.choice(_METALS[6:])
    return _swap(metal, rng.choice(_ANIONS[:5]), alkali, _HYDROXIDE)


def _swap(cation: _Ion, anion: _Ion, other_cation: _Ion, other_anion: _Ion) -> tuple[_Side, _Side]:
    left = [_salt(cation, anion), _salt(other_cation, other_anion)]
    return left, [_salt(cation, other_anion), _salt(other_cation, anion)]


def _salt(cation: _Ion, anion: _Ion) -> tuple[int, str]:
    """As much of it as holds six charges, which any pair of ions divides."""
    charge = lcm(cation.charge, anion.charge)
    formula = "".join(_times(ion.formula, charge // ion.charge) for ion in (cation, anion))
    return 6 // charge, "H2O" if formula == "HOH" else formula


def _times(formula: str, count: int) -> str:
    if count == 1:
        return formula
    return f"{formula}{count}" if re.fullmatch("[A-Z][a-z]?", formula) else f"({formula}){count}"


def _side(side: _Side, common: int) -> str:
    lowered = ((count // common, re.sub(r"\d+", r"_{\g<0>}", formula)) for count, formula in side)
    return "+".join(rf"{count if count > 1 else ''}\mathrm{{{each}}}" for count, each in lowered)
