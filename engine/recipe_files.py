"""Reads a recipe from TOML, and words its mistakes for people."""

import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from os.path import expanduser
from pathlib import Path
from types import NoneType
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from pagemill.engine.errors import UserError
from pagemill.engine.experts import Adapter
from pagemill.engine.recipe import Recipe
from pagemill.engine.textfiles import read_text

_EXTEND = ', or start the file with extends = "local"'
_TOP_KEYS = "extends", "inputs", "store", "seed"
_TOML_FIXES = {
    "[“”‘’„]": 'use straight quotes (")',
    "[\xa0\u2000-\u200b\u3000]": "type its spaces again, since one is not a plain space",
    r'"[^"]*\\': "write a path with /, and other text with backslashes in 'single quotes'",
    r"^\s*(//|;)": "start a comment with #",
    r"^\s*[\w.-]+:": "write key = value",
    r"=\s*(True|False|None|null)\b": "write true or false, or leave the key out",
    r"=\s*(?!true|false)[A-Za-z/.~]": "put text in quotes",
}
"""By what the line holds. It is never quoted, since it may hold a password."""


def load_recipe(name: str, shipped: Mapping[str, Path]) -> Recipe:
    """Reads a shipped recipe by name, or a TOML file, over the shipped recipe that it `extends`."""
    path = shipped.get(name) or Path(expanduser(name))
    names = ", ".join(shipped)
    if not path.is_file():
        if Path(f"{path}.toml").is_file():
            raise UserError(f"no recipe {name}; did you mean {name}.toml?")
        raise UserError(f"no recipe {name}; give a TOML file or a shipped name ({names})")
    table = _read_toml(path)
    while (base := table.pop("extends", None)) is not None:
        if str(base) not in shipped:
            raise UserError(f"{name}: extends {base!r}, which is not a shipped recipe ({names})")
        table = _merge(_read_toml(shipped[base]), table)
    _anchor_paths(table, path.absolute().parent)
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        raise UserError(f"{name}: {_explain(error)}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else ""
        fixes = (fix for sign, fix in _TOML_FIXES.items() if re.search(sign, line))
        fix = "give each once" if str(error).startswith("Cannot") else next(fixes, "mend that line")
        raise UserError(f"{path} is not valid TOML: {error}; {fix}") from None
    except RecursionError:
        raise UserError(f"{path} has brackets hundreds deep; a recipe needs a few") from None


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    for key in base.keys() & changes.keys():
        # Shares of tasks add up to 1, so another choice of tasks replaces the whole table.
        if isinstance(base[key], dict) and isinstance(changes[key], dict) and key != "tasks":
            merged[key] = _merge(base[key], changes[key])
    return merged


def _anchor_paths(table: dict[str, Any], folder: Path) -> None:
    """Paths in a recipe file are relative to that file, wherever the command is run."""

    def anchor(value: object, key: str = "") -> object:
        if not isinstance(value, str):
            return value
        if re.search(r"[\0-\x1f]", value):  # as "out\run" and "scans\new" are read
            raise UserError(f"the path {value!r} has a backslash that TOML took for a code; use /")
        if "://" in value:
            if key in ("inputs", "paths", "exclude", "store"):
                return value
            raise UserError(f"{value} is a URL; give a local path")
        if re.match(r"[A-Za-z]:[/\\]|\\\\", value):
            raise UserError(f"{value} is a Windows path; give this machine's, such as /mnt/c/scans")
        return str(folder / expanduser(value.replace("\\", "/")))

    def members(name: str) -> list[Any]:
        return list(table[name].values()) if isinstance(table.get(name), dict) else []

    lists = [(table, "inputs"), (table.get("ingest"), "exclude"), (table.get("synth"), "corpus")]
    lists.append((table.get("synth"), "html"))
    lists += [(table.get("degrade"), "backgrounds"), (table.get("degrade"), "maps")]
    for owner, key in lists + [(source, "paths") for source in members("sources")]:
        if isinstance(owner, dict) and isinstance(owner.get(key), list):
            owner[key] = [anchor(value, key) for value in owner[key]]
    if isinstance(synth := table.get("synth"), dict) and isinstance(synth.get("families"), list):
        synth["families"] = [anchor(f) if ".py:" in str(f) else f for f in synth["families"]]
    if "store" in table:
        table["store"] = anchor(table["store"], "store")
    if isinstance(own := table.get("self_judge"), dict) and "calibration" in own:
        own["calibration"] = anchor(own["calibration"])
    for owner in [table.get("student"), own, *members("experts"), *members("judge")]:
        if not isinstance(owner, dict) or owner.get("url"):  # a served name is no path here
            continue
        for key in ("model", "vision"):
            if str(owner.get(key)).startswith((".", "~")):
                owner[key] = anchor(owner[key])


def _explain(error: ValidationError) -> str:
    # A misspelt key is also a missing one, and the misspelling is the cause.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = ".".join(map(str, first["loc"]))
    match first["type"]:
        case "extra_forbidden" if len(first["loc"]) > 1 and first["loc"][-1] in _TOP_KEYS:
            return f"unknown key {place}; move {first['loc'][-1]} above the first [table]"
        case "extra_forbidden":
            keys = _keys_beside(first["loc"])
            close = get_close_matches(str(first["loc"][-1]), keys, n=1)
            fix = f"did you mean {close[0]}?" if close else f"the keys there are {', '.join(keys)}"
            return f"unknown key {place}; {fix}"
        case _ if first["loc"][:2] == ("ingest", "passwords"):
            return 'ingest.passwords must be a list of quoted strings, such as ["1234"]'
        case _ if first["loc"][2:3] == ("url",):  # not quoted, since it may hold a secret
            owner = ".".join(map(str, first["loc"][:2]))
            return f"{owner}.url is not an address such as http://localhost:8000/v1"
        case "missing" if first["loc"][-1] == "adapter":
            names = ", ".join(get_args(Adapter))
            return f"{place} is missing; add one of {names} (markdown suits any served model)"
        case "missing":
            return f"{place} is missing; add it" + _EXTEND * (len(first["loc"]) == 1)
        case "tuple_type":
            return f"{place} must be a list; put it in [brackets]"
        case "value_error":
            return ": ".join(filter(None, [place, str(first["ctx"]["error"])]))
        case _:
            return f"{place} = {first['input']!r}: {first['msg'].replace('Input', 'it')}"


def _keys_beside(place: tuple[int | str, ...]) -> list[str]:
    owner: Any = Recipe
    for key in place[:-1]:
        if isinstance(owner, type) and issubclass(owner, BaseModel):
            owner = owner.model_fields[str(key)].annotation
        else:  # a table of named tables
            owner = get_args(owner)[1]
        if NoneType in get_args(owner):
            owner = get_args(owner)[0]
    return list(owner.model_fields)
