"""A recipe: every setting of a run, typed and checked before anything starts (docs/recipes.md)."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    JsonValue,
    ValidationError,
    model_validator,
)

from pagemill.engine.errors import UserError
from pagemill.engine.textfiles import read_text

Share = Annotated[float, Field(strict=True, ge=0, le=1)]
Count = Annotated[int, Field(strict=True, ge=0)]
Size = Annotated[int, Field(strict=True, gt=0)]
Dpi = Annotated[int, Field(strict=True, ge=50, le=600)]
Adapter = Literal["granite-docling", "tesseract", "rapidocr"]
Stream = Literal["real", "synthetic", "degraded"]
TEXT_ONLY: frozenset[Adapter] = frozenset({"tesseract", "rapidocr"})


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Ingest(Settings):
    dpi: Dpi = 150
    max_pages: Size = 10_000
    max_reject_share: Share = 0.5


class Splits(Settings):
    salt: str = "pagemill"
    probe: Share = 0.02
    eval: Share = 0.02

    @model_validator(mode="after")
    def _leaves_training_pages(self) -> Self:
        if self.probe + self.eval >= 1:
            raise ValueError("probe and eval leave nothing to train on; lower them")
        return self


class Expert(Settings):
    adapter: Adapter
    model: str | None = None
    revision: str | None = None
    url: HttpUrl | None = None
    api_key_env: str | None = None
    concurrency: Size = 16
    longest_side: Size = 2048
    max_tokens: Size = 4096
    language: str = "eng"

    @model_validator(mode="after")
    def _fits_its_adapter(self) -> Self:
        if self.adapter in TEXT_ONLY and (self.model or self.url):
            raise ValueError(f"{self.adapter} takes no model or url; remove them")
        if self.adapter not in TEXT_ONLY and not self.model:
            raise ValueError("model is missing; give a model id, a folder or the served name")
        if self.url and (self.url.username or self.url.password or self.url.query):
            raise ValueError("url holds a secret or a query; name a variable in api_key_env")
        return self


class Vote(Settings):
    max_distance: Share = 0.05  # WeVisDoc's delta
    min_consensus: Share = 0.95  # NaviDC's tau


class Synth(Settings):
    pages: Count = 10_000
    dpi: Dpi = 150


class Degrade(Settings):
    views: Count = 1


class Student(Settings):
    model: str
    revision: str | None = None
    processor: dict[str, JsonValue] = {}
    longest_side: Size = 2048
    max_aspect: Size = 50
    max_tokens: Size = 8192


class Training(Settings):
    learning_rate: Annotated[float, Field(gt=0)] = 1e-5
    tokens_per_step: Size = 65_536
    max_steps: Size | None = None


class Stage(Training):
    budget_tokens: Size = 10_000_000
    max_repeats: Size = 4


class StageOne(Stage):
    shares: dict[Stream, Share] = {"real": 0.4, "synthetic": 0.3, "degraded": 0.3}

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        if abs(sum(self.shares.values()) - 1) > 1e-6:
            raise ValueError(f"shares add up to {sum(self.shares.values()):g}; make it 1")
        return self


class StageTwo(Stage):
    budget_tokens: Size = 2_000_000


class Diagnosis(Settings):
    clusters: Size = 16
    probe_samples: Size = 1000
    mining_samples: Size = 5000
    eval_samples: Size = 1000
    max_tokens: Size = 4096
    hard_error: Share = 0.2


class Recipe(Settings):
    # Left out of the parameters that Prefect records, which may not exceed 512 kB.
    inputs: tuple[Path, ...] = Field(default=(), exclude=True)
    store: Path = Path("pagemill-store")
    seed: Count = 0
    ingest: Ingest = Ingest()
    splits: Splits = Splits()
    experts: dict[str, Expert]  # in order of rank, which breaks ties in the vote
    vote: Vote = Vote()
    synth: Synth = Synth()
    degrade: Degrade = Degrade()
    student: Student
    stage1: StageOne = StageOne()
    diagnosis: Diagnosis = Diagnosis()
    stage2: StageTwo = StageTwo()

    @model_validator(mode="after")
    def _experts_can_vote(self) -> Self:
        # One model under two names would confirm its own mistakes.
        voters = {(expert.adapter, expert.model) for expert in self.experts.values()}
        if len(voters) < max(3, len(self.experts)):
            raise ValueError("experts: name at least three, each a different model")
        if all(expert.adapter in TEXT_ONLY for expert in self.experts.values()):
            raise ValueError("experts: text-only readers supply no label; add one that does")
        return self


def load_recipe(name: str, shipped: Mapping[str, Path]) -> Recipe:
    """Reads a shipped recipe by name, or a TOML file, over the shipped recipe that it `extends`."""
    path = shipped.get(name) or Path(expanduser(name))
    names = ", ".join(shipped)
    if not path.is_file():
        raise UserError(f"no recipe {name}; give a TOML file or a shipped name ({names})")
    table = _read_toml(path)
    if (base := table.pop("extends", None)) is not None:
        if str(base) not in shipped:
            raise UserError(f"{name}: extends {base!r}, which is not a shipped recipe ({names})")
        table = _merge(_read_toml(shipped[base]), table)
    _anchor_paths(table, path.absolute().parent)
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        raise UserError(f"{name}: {_explain(error)}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}; mend that line") from None


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    for key in base.keys() & changes.keys():
        if isinstance(base[key], dict) and isinstance(changes[key], dict):
            merged[key] = _merge(base[key], changes[key])
    return merged


def _anchor_paths(table: dict[str, Any], folder: Path) -> None:
    """Paths in a recipe file are relative to that file, wherever the command is run."""

    def anchor(value: object) -> object:
        if isinstance(value, str) and "://" in value:
            raise UserError(f"{value} is a URL; give a local path")
        return str(folder / expanduser(value)) if isinstance(value, str) else value

    if isinstance(table.get("inputs"), list):
        table["inputs"] = [anchor(value) for value in table["inputs"]]
    if "store" in table:
        table["store"] = anchor(table["store"])
    experts = table.get("experts")
    for owner in [table.get("student"), *(experts.values() if isinstance(experts, dict) else ())]:
        if isinstance(owner, dict) and str(owner.get("model")).startswith((".", "~")):
            owner["model"] = anchor(owner["model"])


def _explain(error: ValidationError) -> str:
    # A misspelt key is also a missing one, and the misspelling is the cause.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = ".".join(map(str, first["loc"]))
    match first["type"]:
        case "extra_forbidden":
            keys = _keys_beside(first["loc"])
            close = get_close_matches(str(first["loc"][-1]), keys, n=1)
            fix = f"did you mean {close[0]}?" if close else f"the keys there are {', '.join(keys)}"
            return f"unknown key {place}; {fix}"
        case "missing":
            return f'{place} is missing; add it, or start the file with extends = "local"'
        case "tuple_type":
            return f"{place} must be a list; put it in [brackets]"
        case "value_error":
            return ": ".join(filter(None, [place, str(first["ctx"]["error"])]))
        case _:
            return f"{place} = {first['input']!r}: {first['msg'].replace('Input', 'it')}"


def _keys_beside(place: tuple[int | str, ...]) -> list[str]:
    owner: Any = Recipe
    for key in place[:-1]:
        owner = get_args(owner)[1] if get_args(owner) else owner.model_fields[key].annotation
    return list(owner.model_fields)
