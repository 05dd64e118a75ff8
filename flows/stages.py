"""The points at which a run can stop, in order. Free of Prefect, so that `--help` is quick."""

from typing import Literal, get_args

Until = Literal["ingest", "annotate", "vote", "synth", "degrade", "release", "train", "refine"]
STAGES: tuple[Until, ...] = get_args(Until)


def reaches(until: Until, stage: Until) -> bool:
    return STAGES.index(until) >= STAGES.index(stage)
