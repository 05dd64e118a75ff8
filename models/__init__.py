"""Whatever runs a model: the experts, the student and its trainer."""

import os

# These libraries report to their makers unless told otherwise before they are imported.
for _switch in (
    "HF_HUB_DISABLE_TELEMETRY",
    "HF_HUB_DISABLE_UPDATE_CHECK",
    "HF_HUB_DISABLE_PROGRESS_BARS",
    "ORT_DISABLE_TELEMETRY",
):
    os.environ.setdefault(_switch, "1")
