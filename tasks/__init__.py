"""One thin Prefect task per stage, and the one place that hands shards to Ray."""

import os

# Prefect and Ray read these as they are imported. Left alone, both report to their makers.
ENVIRONMENT = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise Ray looks up a route to a public address and listens on the one that it finds.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Otherwise, under `uv run`, Ray uploads the working directory to its workers.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # At Ray's default of 15, workers starve on a busy laptop.
    "RAY_worker_niceness": "0",
    # Otherwise Ray's process titles overwrite the environment by which the sweeper knows them.
    "SPT_NOENV": "1",
}
os.environ.update(ENVIRONMENT)
