"""How a stage becomes a Prefect task."""

from prefect import task
from prefect.cache_policies import NO_CACHE

# The store alone says what is done.
stage_task = task(cache_policy=NO_CACHE, persist_result=False)
