"""One expert's settings in a recipe (docs/experts.md)."""

from typing import Annotated, Literal, Self

from pydantic import Field, HttpUrl, model_validator

from pagemill.engine.settings import Settings, Size

Adapter = Literal["granite-docling", "tesseract", "rapidocr", "text-layer"]
WITNESS: Adapter = "text-layer"  # is heard on blocks, but is not one of the voters
TEXT_ONLY: frozenset[Adapter] = frozenset({"tesseract", "rapidocr", WITNESS})


class Expert(Settings):
    adapter: Adapter
    model: str | None = None
    revision: str | None = None
    url: HttpUrl | tuple[HttpUrl, ...] | None = None  # several for replicas of one model
    api_key_env: str | None = None
    concurrency: Size = 16  # for each replica
    stall_seconds: Annotated[float, Field(gt=0)] = 120
    longest_side: Size = 2048
    max_tokens: Size = 4096
    language: str = "eng"

    @property
    def urls(self) -> tuple[HttpUrl, ...]:
        return self.url if isinstance(self.url, tuple) else (self.url,) if self.url else ()

    @model_validator(mode="after")
    def _fits_its_adapter(self) -> Self:
        if self.adapter in TEXT_ONLY and (self.model or self.url):
            raise ValueError(f"{self.adapter} takes no model or url; remove them")
        if self.adapter not in TEXT_ONLY and not self.model:
            raise ValueError("model is missing; give a model id, a folder or the served name")
        if any(url.username or url.password or url.query for url in self.urls):
            raise ValueError("url holds a secret or a query; name a variable in api_key_env")
        return self
