"""Expands the grammars in `templates/`, where `<name>` is a rule and `<1-9>` a number."""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from random import Random
from typing import Any

# A list holds alternatives, which are expanded in turn. What a function returns is final.
Rule = Sequence[str] | Callable[[], str]
Rules = Mapping[str, Rule]

_SLOT = re.compile(r"<(\w+|\d+-\d+)>")


@cache
def read_template(name: str) -> dict[str, Any]:
    path = files("pagemill.engine.synth") / "templates" / f"{name}.toml"
    return tomllib.loads(path.read_text("utf-8"))


def expand(rng: Random, rules: Rules, text: str) -> str:
    if "<" not in text:
        return text
    parts = list(_split(text))
    for place in range(1, len(parts), 2):
        name = parts[place]
        if "-" in name:
            low, high = name.split("-")
            parts[place] = str(rng.randint(int(low), int(high))).zfill(len(low))
        else:
            rule = rules[name]
            if callable(rule):
                parts[place] = rule()
            else:  # `rng.choice` would be a third of the cost of a page's text
                parts[place] = expand(rng, rules, rule[int(rng.random() * len(rule))])
    return "".join(parts)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


@lru_cache(4096)
def _split(text: str) -> tuple[str, ...]:
    return tuple(_SLOT.split(text))
