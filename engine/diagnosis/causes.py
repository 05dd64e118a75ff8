"""Why a reading went wrong, and what is done about a cluster."""

from typing import Literal

Fault = Literal["bad_target", "unreadable", "decoding"]
"""What more training would not mend."""
Cause = Literal[Fault, "weakness"]
Action = Literal[
    "more_probe",
    "repair_targets",
    "repair_images",
    "repair_decoding",
    "none",
    "model_limit",
    "support",
    "exposure",
]
BOOSTS: tuple[Action, ...] = ("support", "exposure")
