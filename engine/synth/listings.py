"""Plausible source code, from a small grammar for each language."""

from itertools import count
from random import Random

from pagemill.engine.synth.grammar import Rule, expand, read_template

_BRACKETS = str.maketrans("‹›", "<>")
_WIDEST = 64  # characters in a line
_TRIES = 12


def draw_listing(rng: Random, lines: int) -> tuple[str, str]:
    """A language by its Pygments name, and whole definitions in it: at most `lines` lines."""
    grammar = read_template("code")
    language = rng.choice(list(grammar["languages"]))
    own = grammar["languages"][language]
    source: list[str] = []
    for attempt in count():
        room = max(1, lines) - len(source) - bool(source)
        if room < 1 or (attempt >= _TRIES and source):
            break
        rules: dict[str, Rule] = grammar["words"] | own
        # A definition keeps to its own few names.
        names = rng.sample(grammar["words"]["noun"], 4)
        rules |= {key: [name] for key, name in zip("abcd", names, strict=True)}
        rules |= {key.upper(): [name.title()] for key, name in zip("abcd", names, strict=True)}
        unit = expand(rng, rules, "<unit>" if attempt < _TRIES else "<line>")
        drawn = _indented(unit.translate(_BRACKETS), own["indent"][0])
        if len(drawn) <= room and max(map(len, drawn)) <= _WIDEST:
            source += ["", *drawn] if source else drawn
    return language, "\n".join(source)


def _indented(unit: str, step: str) -> list[str]:
    """In the grammar `¶` ends a line, and `⟦ ⟧` enclose lines that lie one level deeper."""
    lines, depth = [], 0
    for line in unit.replace("⟦", "¶⟦").replace("⟧", "¶⟧").split("¶"):
        depth += line.startswith("⟦") - line.startswith("⟧")
        if text := line.lstrip("⟦⟧"):
            lines.append(step * depth + text)
    return lines
