"""How a stage trains (docs/training.md)."""

import math
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from pagemill.engine.settings import Settings, Share, Size

Part = Literal["vision", "aligner", "language"]
PARTS: tuple[Part, ...] = get_args(Part)
Rate = Annotated[float, Field(strict=True, gt=0)]

# These change only the order of a sum, so a run may resume under other values.
PLACEMENT = {"workers", "batch_tokens", "gradient_checkpointing", "save_minutes", "save_steps"}


class Lora(Settings):
    rank: Size = 16
    alpha: Rate | None = None  # twice the rank
    dropout: Annotated[Share, Field(lt=1)] = 0.0


class Grpo(Settings):
    """NaviDC gives none of these (docs/training.md)."""

    replies: Annotated[Size, Field(ge=2)] = 8  # drawn for each sample, and compared
    temperature: Rate = 1.0
    kl: Annotated[float, Field(strict=True, ge=0)] = 0.0  # above 0, a second model is loaded
    samples_at_once: Size = 4  # whose replies a worker draws together


class Training(Settings):
    continues: bool = False  # an earlier stage, so a new assembly will not do
    freeze: tuple[Part, ...] = ()
    learning_rate: Rate = 1e-5
    learning_rates: dict[Part, Rate] = {}  # for the parts that differ
    warmup: Share = 0.03  # of the steps
    decay: Literal["cosine", "linear", "none"] = "cosine"
    weight_decay: Annotated[float, Field(strict=True, ge=0)] = 0.0
    max_gradient_norm: Rate = 1.0
    lora: Lora | None = None
    grpo: Grpo | None = None  # in place of supervised fine-tuning
    tokens_per_step: Size = 65_536  # supervised, over all workers
    samples_per_step: Size | None = None  # in place of `tokens_per_step`
    max_steps: Size | None = None
    workers: Size | None = None  # one for each GPU
    batch_tokens: Size | None = None  # of one forward pass, with images and padding
    gradient_checkpointing: bool = True
    save_minutes: Rate = 15
    save_steps: Size | None = None  # as well

    @model_validator(mode="after")
    def _something_learns(self) -> Self:
        if set(self.freeze) == set(PARTS):
            raise ValueError("freeze names every part; leave one to learn")
        return self


def rate_factor(training: Training, step: int, steps: int) -> float:
    """The share of its learning rate that a step takes, counting from 0. No step takes none."""
    warm = math.ceil(training.warmup * steps)
    if step < warm:
        return (step + 1) / warm
    past = (step - warm) / (steps - warm)
    factors = {"cosine": (1 + math.cos(math.pi * past)) / 2, "linear": 1 - past, "none": 1.0}
    return factors[training.decay]
