"""Every choice in the experiment. They were made on the probe, before anything read `eval`."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

from pagemill.engine.document import Split
from pagemill.engine.recipe import StageOne, StageTwo
from pagemill.engine.settings import Settings, Share, Size

Arm = Literal["stage2", "replay", "shuffled"]
ARMS: tuple[Arm, ...] = get_args(Arm)
_STEPS = {
    "samples_per_step": 32,
    "warmup": 0.05,
    "decay": "linear",
    "gradient_checkpointing": False,
    "batch_tokens": 4096,
    "save_minutes": 1,
}


class Setup(Settings):
    pages: dict[Split, Size] = {"train": 1250, "probe": 600, "eval": 500}
    held_out_crops: Size = 8  # of a page; more would add little, since a page is one family
    degraded: Share = 0.2  # of the pages, in every split
    mining_samples: Size = 5000
    support_pages: Size = 100  # the most that an arm may have synthesised for its clusters
    stage1: StageOne = StageOne.model_validate(
        _STEPS
        | {"budget_tokens": 240_000, "learning_rate": 3e-3, "tasks": {"text": 1}}
        | {"shares": {"synthetic": 0.8, "degraded": 0.2}}
    )
    stage2: StageTwo = StageTwo.model_validate(
        # The encoder is far from trained, so no arm freezes it as the paper's Stage II does.
        _STEPS
        | {"budget_tokens": 80_000, "learning_rate": 1e-3, "samples_per_step": 64, "freeze": ()}
    )
    # Each is a run of its own, with a whole schedule: half way through a longer run, the rate has
    # not yet fallen and the error is higher than those tokens can make it.
    budget_shares: tuple[Share, ...] = (0.5, 1.0)
    seeds: tuple[int, ...] = (1, 2, 3)

    def changed(self, changes: Mapping[str, Any]) -> "Setup":
        """A table of the changes keeps the keys that it does not name."""
        old = self.model_dump()
        tables = {k: old[k] | v for k, v in changes.items() if type(v) is type(old.get(k)) is dict}
        return Setup.model_validate(old | dict(changes) | tables)
