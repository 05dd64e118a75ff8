"""The recipe's `[diagnosis]` (docs/recipes.md)."""

from typing import Annotated

from pydantic import Field

from pagemill.engine.settings import Count, Settings, Share, Size


class Diagnosis(Settings):
    clusters: Annotated[Size, Field(le=1000)] | None = None  # one for every 30 probe families
    probe_samples: Size = 1000
    mining_samples: Size = 5000
    eval_samples: Size = 1000
    max_tokens: Size = 4096
    hard_error: Share = 0.2
    rounds: Annotated[Size, Field(le=100)] = 1
    support_pages: Count = 2000  # the most that one round makes, over all clusters
    support_real_pages: Count = 200  # the most pending pages that one round has annotated
