"""Prefect flows and the shipped recipes: order and fan-out only."""

from pathlib import Path

import pagemill.tasks  # noqa: F401 (it silences Prefect's telemetry, so it must come first)

RECIPES = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.toml"))}
