"""Prose and LaTeX from the grammars in `templates/`, where `<name>` stands for a rule."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from random import Random

_RULE = re.compile(r"<(\w+)>")
_RANGE = re.compile(r"<(\d+)-(\d+)>")


def pattern(rng: Random, rule: str) -> str:
    """One of a rule's alternatives, unexpanded, for texts that must be alike."""
    return rng.choice(_rules()[rule])


def expand(rng: Random, text: str) -> str:
    text = _RANGE.sub(lambda match: str(rng.randint(int(match[1]), int(match[2]))), text)
    return _RULE.sub(lambda match: expand(rng, pattern(rng, match[1])), text)


def phrase(rng: Random, text: str) -> str:
    """An expansion that starts with a capital, as a sentence, title or label does."""
    text = expand(rng, text)
    return text[0].upper() + text[1:]


@cache
def _rules() -> dict[str, list[str]]:
    folder = files("pagemill.engine.synth") / "templates"
    english, maths = (
        tomllib.loads((folder / name).read_text("utf-8")) for name in ("english.toml", "maths.toml")
    )
    return english | maths
