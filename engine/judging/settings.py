"""The recipe's `[self_judge]` (docs/recipes.md)."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, HttpUrl, JsonValue, ValidationError, model_validator

from pagemill.engine.experts import Expert
from pagemill.engine.settings import Settings, Share, Size
from pagemill.engine.training import Lora, Part, Rate, Training


class Guide(Settings):
    """A model behind an OpenAI-compatible endpoint. The keys mean what an expert's do."""

    url: HttpUrl | tuple[HttpUrl, ...]
    model: str
    api_key_env: str | None = None
    sees_images: bool = False  # whether it is sent the original too
    concurrency: Size = 16
    max_tokens: Size = 4096
    stall_seconds: Annotated[float, Field(gt=0)] = 120
    outage_seconds: Annotated[float, Field(gt=0)] = 180
    options: dict[str, JsonValue] = {}

    @property
    def expert(self) -> Expert:
        return Expert(adapter="markdown", **self.model_dump(exclude={"sees_images"}))

    @model_validator(mode="after")
    def _is_a_sound_expert(self) -> Self:
        try:
            _ = self.expert
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return self


class Tuning(Training):
    """NaviDC gives no figures for its judge."""

    freeze: tuple[Part, ...] = ("vision",)
    learning_rate: Rate = 1e-4
    lora: Lora | None = Lora()
    samples_per_step: Size | None = 64


class SelfJudge(Settings):
    model: str = "Qwen/Qwen2.5-VL-7B-Instruct"
    revision: str | None = None
    url: HttpUrl | tuple[HttpUrl, ...] | None = None  # without one, it runs in a worker
    api_key_env: str | None = None
    concurrency: Size = 64
    side: Annotated[Size, Field(ge=256, le=4096)] = 1120  # of the square picture that it is shown
    processor: dict[str, JsonValue] = {}
    max_tokens: Size = 192  # of an answer
    min_confidence: Annotated[Share, Field(ge=0.5)] = 0.9
    min_precision: Share = 0.98
    calibration: Path | None = None
    # The rest shape its release and its training.
    pairs: Annotated[Size, Field(ge=2)] = 200_000
    explains: bool = True  # whether a finding says what is wrong, or only that something is
    skip: tuple[str, ...] = ()  # perturbations that it is not taught
    guide: Guide | None = None
    training: Tuning = Tuning()

    @model_validator(mode="after")
    def _every_setting_is_heeded(self) -> Self:
        urls = self.url if isinstance(self.url, tuple) else [self.url] if self.url else []
        if any(url.username or url.password or url.query for url in urls):
            raise ValueError("url holds a secret or a query; name a variable in api_key_env")
        if self.training.grpo:
            raise ValueError("training.grpo has no reward for a judge's answers; remove it")
        return self
