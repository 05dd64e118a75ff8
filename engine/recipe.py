"""A recipe: every setting of a run, typed and checked before anything starts (docs/recipes.md)."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    GetPydanticSchema,
    JsonValue,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_core import core_schema

from pagemill.engine.budget.settings import FirstBudget, SecondBudget
from pagemill.engine.consensus.rules import Vote
from pagemill.engine.diagnosis.settings import Diagnosis
from pagemill.engine.document import Kind, Split, ViewCapture
from pagemill.engine.experts import TEXT_ONLY, WITNESS, Expert
from pagemill.engine.judging.settings import SelfJudge
from pagemill.engine.s3_path import Location, location
from pagemill.engine.samples.settings import Samples
from pagemill.engine.settings import Count, Settings, Share, Size
from pagemill.engine.training import Part, Training
from pagemill.engine.upkeep.settings import Refresh

Dpi = Annotated[int, Field(strict=True, ge=50, le=600)]
UNNAMED = "inputs"
MAX_VIEWS = 1000
_WORKED: tuple[str, ...] = (
    "survey",
    "unpack",
    "draw",
    "compare",
    "pages",
    "reviewed",
    "support",
    "annotate",
    "vote",
    "judge",
    "self-judge",
    "synth",
    "html",
    "degrade",
    "samples",
    "release",
    "train",
    "predict",
)
MAX_SYNTHETIC_PAGES = 10_000_000


# Left out of the parameters that Prefect records, which may not exceed 512 kB.
Paths = Annotated[tuple[Path, ...], Field(exclude=True)]
_LOCATION = core_schema.no_info_plain_validator_function(
    location,
    json_schema_input_schema=core_schema.str_schema(),
    serialization=core_schema.to_string_ser_schema(),
)
Place = Annotated[Location, GetPydanticSchema(lambda *_: _LOCATION)]
Places = Annotated[tuple[Place, ...], Field(exclude=True)]


class Source(Settings):
    paths: Places
    licence: str | None = None
    capture: Literal["digital", "scan", "photo"] | None = None
    split: Split | None = None
    labels: bool = True


class Ingest(Settings):
    dpi: Dpi = 150
    passwords: Annotated[tuple[SecretStr, ...], Field(exclude=True)] = ()
    exclude: Places = ()
    max_pages: Size = 10_000
    max_pages_per_document: Size = 100
    max_expert_calls: Count | None = None
    candidates_per_page: Size = 3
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


class Synth(Settings):
    pages: Annotated[Count, Field(le=MAX_SYNTHETIC_PAGES)] = 10_000
    dpi: Dpi = 150
    templates: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    columns: Size | None = None
    elements: tuple[Kind, ...] = ()
    corpus: Paths = ()
    html: Paths = ()  # the user's own documents, compiled beside the `pages` built-in ones
    labels: bool = False  # whether a page's text may come from the accepted labels of its split
    families: tuple[str, ...] = ()


class Degrade(Settings):
    views: Annotated[Count, Field(le=MAX_VIEWS)] = 1
    weights: dict[ViewCapture, Annotated[float, Field(strict=True, ge=0)]] = {
        "photo": 0.35,
        "scan": 0.25,
        "copy": 0.12,
        "transmit": 0.12,
        "screenshot": 0.08,
        "screen": 0.08,
    }
    severity: dict[ViewCapture, tuple[Share, Share]] = {}  # from 0 to 1 for a path not named
    tries: Annotated[Size, Field(le=100)] = 6
    outline_points: Annotated[Size, Field(ge=4)] = 24
    backgrounds: Paths = ()
    maps: Paths = ()

    @model_validator(mode="after")
    def _can_draw(self) -> Self:
        if not any(self.weights.values()):
            raise ValueError("no path has a weight; give one, or set views = 0")
        for capture, (low, high) in self.severity.items():
            if low > high:
                raise ValueError(f"severity.{capture} runs backwards; write [{high}, {low}]")
        return self


class Student(Settings):
    model: str
    revision: str | None = None
    vision: str | None = None  # a Qwen2.5-VL, whose encoder is joined to a Qwen3 `model`
    processor: dict[str, JsonValue] = {}
    longest_side: Size = 2048
    max_aspect: Size = 50
    max_tokens: Size = 8192


class StageOne(Training, FirstBudget):
    pass


class StageTwo(Training, SecondBudget):
    freeze: tuple[Part, ...] = ("vision", "aligner")  # WeVisDoc 3.3


class Estimate(Settings):
    sample_files: Size = 200
    sample_pages: Size = 100
    pages_per_gpu_second: Annotated[float, Field(gt=0)] = 2.0  # for each expert
    gpu_hour_price: Annotated[float, Field(ge=0)] = 2.5
    judged_share: Share = 0.2  # of the annotated pages, if the recipe has a judge


class Resources(Settings):
    """What each worker of a stage is given. What is left out follows from the cluster."""

    cpus: Annotated[float, Field(gt=0)] | None = None
    gpus: Annotated[float, Field(ge=0)] | None = None
    workers: Size | None = None  # at most


class Cluster(Settings):
    address: str | None = None  # or else RAY_ADDRESS, or else a Ray of the run's own
    stages: dict[str, Resources] = {}

    @field_validator("stages")
    @classmethod
    def _stages_exist(cls, stages: dict[str, Resources]) -> dict[str, Resources]:
        for name in stages:
            if name not in _WORKED and not name.startswith(("annotate-", "self-judge-")):
                raise ValueError(f"no stage is called {name}; the stages are {', '.join(_WORKED)}")
        return stages


class Recipe(Settings):
    inputs: Places = ()
    sources: dict[str, Source] = {}
    store: Place = Path("pagemill-store")
    seed: Count = 0
    ingest: Ingest = Ingest()
    splits: Splits = Splits()
    experts: dict[str, Expert]  # in order of rank, which breaks ties in the vote
    vote: Vote = Vote()
    judge: dict[str, Expert] = {}  # one at most; it reads the pages on which no two experts agree
    self_judge: SelfJudge | None = None
    synth: Synth = Synth()
    degrade: Degrade = Degrade()
    samples: Samples = Samples()
    student: Student
    stage1: StageOne = StageOne()
    diagnosis: Diagnosis = Diagnosis()
    stage2: StageTwo = StageTwo()
    refresh: Refresh = Refresh()
    estimate: Estimate = Estimate()
    cluster: Cluster = Cluster()

    @property
    def all_sources(self) -> dict[str, Source]:
        return self.sources | ({UNNAMED: Source(paths=self.inputs)} if self.inputs else {})

    @property
    def calls_per_page(self) -> int:
        return sum(expert.adapter != WITNESS for expert in self.experts.values())

    @property
    def readers(self) -> dict[str, Expert]:
        """Every model that may be asked to read a page."""
        return self.experts | self.judge

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        if taken := {UNNAMED, "synthetic"} & set(self.sources):
            raise ValueError(f"sources.{min(taken)}: Pagemill uses that name; choose another")
        return self

    @model_validator(mode="after")
    def _experts_can_vote(self) -> Self:
        # One model under two names would confirm its own mistakes.
        voters = {(expert.adapter, expert.model) for expert in self.experts.values()}
        if len(voters) < len(self.experts) or len(voters - {(WITNESS, None)}) < 3:
            raise ValueError("experts: name at least three, each a different model")
        if all(expert.adapter in TEXT_ONLY for expert in self.experts.values()):
            raise ValueError("experts: text-only readers supply no label; add one that does")
        return self

    @field_validator("judge", mode="before")
    @classmethod
    def _judge_has_a_name(cls, given: object) -> object:
        if isinstance(given, dict) and isinstance(given.get("adapter"), str):
            raise ValueError("it needs a name, like an expert; write [judge.NAME]")
        return given

    @model_validator(mode="after")
    def _judge_is_independent(self) -> Self:
        if len(self.judge) > 1:
            raise ValueError(f"judge: {len(self.judge)} are named; keep one")
        for name, judge in self.judge.items():
            if judge.adapter in TEXT_ONLY:
                raise ValueError(f"judge.{name}: a text-only reader cannot judge; name a model")
            if name in self.experts:
                raise ValueError(f"judge.{name}: an expert has that name; choose another")
            # Under any adapter, a voter would only agree with itself.
            if judge.model in {expert.model for expert in self.experts.values()}:
                raise ValueError(f"judge.{name}: {judge.model} is a voter; name another model")
        return self
