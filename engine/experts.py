"""One expert's settings in a recipe (docs/recipes.md)."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, HttpUrl, JsonValue, model_validator

from pagemill.engine.settings import Settings, Size

Adapter = Literal[
    "mineru",
    "paddleocr-vl",
    "dots",
    "navidc",
    "granite-docling",
    "markdown",
    "tesseract",
    "rapidocr",
    "text-layer",
]
WITNESS: Adapter = "text-layer"  # is heard on blocks, but is not one of the voters
TEXT_ONLY: frozenset[Adapter] = frozenset({"tesseract", "rapidocr", WITNESS})
PIPELINES: frozenset[Adapter] = frozenset({"paddleocr-vl"})  # have /health, but no /models

DEFAULTS: dict[str, dict[str, Any]] = {
    "mineru": {"model": "opendatalab/MinerU2.5-Pro-2605-1.2B", "longest_side": 4096},
    "paddleocr-vl": {
        "model": "PaddlePaddle/PaddleOCR-VL-1.6",
        "longest_side": 4096,
        "concurrency": 4,  # its service reads one page at a time, and a long queue looks stalled
    },
    "dots": {"model": "rednote-hilab/dots.mocr", "max_tokens": 16_384},
    "navidc": {"model": "StarDoc-AI/NaviDC-OCR", "longest_side": 4096},
    "granite-docling": {"model": "ibm-granite/granite-docling-258M"},
    "markdown": {"longest_side": 4096, "max_tokens": 8192},
}
# Set in `options`, these would change whom a request asks, about what, or how it is answered.
_RESERVED = frozenset({"model", "messages", "stream", "stream_options", "n", "file", "fileType"})


class Expert(Settings):
    adapter: Adapter
    model: str | None = None
    revision: str | None = None
    url: HttpUrl | tuple[HttpUrl, ...] | None = None  # several for replicas of one model
    api_key_env: str | None = None
    concurrency: Size = 64  # for each replica
    stall_seconds: Annotated[float, Field(gt=0)] = 120
    outage_seconds: Annotated[float, Field(gt=0)] = 180  # of failures, after which a run stops
    longest_side: Size = 2048
    max_tokens: Size = 4096
    language: str = "eng"
    prompt: str | None = None  # for the whole page, in place of the adapter's own
    system: str | None = None
    prompt_first: bool = False
    options: dict[str, JsonValue] = {}  # fields of every request, over the adapter's own

    @property
    def urls(self) -> tuple[HttpUrl, ...]:
        return self.url if isinstance(self.url, tuple) else (self.url,) if self.url else ()

    @model_validator(mode="before")
    @classmethod
    def _adapter_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        defaults = DEFAULTS.get(str(given.get("adapter")), {})
        return given | {key: value for key, value in defaults.items() if given.get(key) is None}

    @model_validator(mode="after")
    def _fits_its_adapter(self) -> Self:
        if self.adapter in TEXT_ONLY and (self.model or self.url):
            raise ValueError(f"{self.adapter} takes no model or url; remove them")
        if self.adapter not in TEXT_ONLY and not self.model:
            raise ValueError("model is missing; give a model id, a folder or the served name")
        if any(url.username or url.password or url.query for url in self.urls):
            raise ValueError("url holds a secret or a query; name a variable in api_key_env")
        return self

    @model_validator(mode="after")
    def _every_setting_is_heeded(self) -> Self:
        if not self.urls and self.adapter not in TEXT_ONLY | {"granite-docling"}:
            raise ValueError(f"url is missing; {self.adapter} runs on a server, so give its url")
        chat = self.prompt is not None or self.system is not None or self.prompt_first
        if not self.urls and (chat or self.options):
            raise ValueError("prompt, system, prompt_first and options need a url; remove them")
        if self.adapter in PIPELINES and chat:
            raise ValueError(f"{self.adapter} writes its own prompts; remove prompt and system")
        if (
            self.adapter == "dots"
            and self.longest_side != Expert.model_fields["longest_side"].default
        ):
            raise ValueError("dots sizes pages by its own rule; remove longest_side")
        if reserved := _RESERVED & set(self.options):
            raise ValueError(f"options.{min(reserved)} is set by Pagemill; remove it")
        return self
