"""The recipe's [samples] table (docs/recipes.md)."""

from typing import Annotated

from pydantic import Field

from pagemill.engine.settings import Settings, Size


class Samples(Settings):
    max_crops: Size = 8  # of one page, for each task
    region_blocks: Annotated[Size, Field(ge=2)] = 6
