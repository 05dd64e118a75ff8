"""Starts a Prefect server and workers on this machine, and registers the deployments with it."""

import os
import runpy
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from filelock import FileLock, Timeout

from pagemill.engine.errors import Outage, UserError
from pagemill.engine.s3_path import Location
from pagemill.flows import RECIPES
from pagemill.flows.preflight import machine_needs, require_all
from pagemill.flows.server import start_server
from pagemill.flows.start import FOLDER, anchored, check_paths, read_parameters
from pagemill.tasks.progress import show_progress


class Plan(NamedTuple):
    """Of the deployments."""

    name: str
    parameters: dict[str, Any]
    cron: str | None
    timezone: str
    pools: tuple[str, str]  # for data, and for training


def default_parameters(
    recipe: str, inputs: Sequence[Location] | None, store: Location | None
) -> dict[str, Any]:
    def absolute(place: Location | str) -> str:
        return str(anchored(str(place), Path.cwd()))

    given: dict[str, Any] = {"recipe": recipe if recipe in RECIPES else absolute(recipe)}
    given |= {"inputs": [*map(absolute, inputs)]} if inputs else {}
    return given | ({"store": absolute(store)} if store else {})


def serve(plan: Plan, home: Path, port: int, ready: Callable[[str], None]) -> None:
    """Until a signal comes. `ready` is given the address of the server's API."""
    os.environ[FOLDER] = str(Path.cwd())
    recipe = read_parameters(**plan.parameters)  # a mistake is refused now and not tonight
    check_paths(recipe)
    require_all(machine_needs(recipe, "refine"))
    if not home.exists():
        home.mkdir(parents=True)
        (home / ".gitignore").write_text("*\n")
    os.environ.update(
        PREFECT_HOME=str(home),
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(home / "ui"),  # not in site-packages
        PREFECT_SERVER_UI_API_URL="/api",
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        # In memory, a restart would lose the lease of a killed run and keep its place taken.
        PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE="prefect.server.concurrency.lease_storage.filesystem",
    )
    os.environ.setdefault("PREFECT_WORKER_QUERY_SECONDS", "3")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(home / "lock").acquire(blocking=False))
        except Timeout:
            raise UserError(f"a server is using {home}; stop it, or name another --home") from None
        with show_progress("start Prefect"):
            server = start_server(stack, home, port, lasting=True)
            _register(plan)
        from pagemill.flows.workers import work

        work(plan.pools, server, lambda: ready(os.environ["PREFECT_API_URL"]))


def register_only(plan: Plan) -> str:
    """With the server that Prefect's settings name, whose address is returned."""
    from prefect.client.orchestration import get_client
    from prefect.settings import get_current_settings

    if not (api := get_current_settings().api.url):
        raise UserError("--register needs a server; set PREFECT_API_URL")
    read_parameters(**plan.parameters)
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise Outage(f"no Prefect server answers at {api} ({error}); check PREFECT_API_URL")
    _register(plan)
    return api


def _register(plan: Plan) -> None:
    from prefect.client.schemas.schedules import CronSchedule
    from prefect.deployments.runner import DeploymentApplyError
    from prefect.exceptions import PrefectException

    from pagemill.flows.register import register

    try:
        schedule = (
            None if plan.cron is None else CronSchedule(cron=plan.cron, timezone=plan.timezone)
        )
    except ValueError:
        raise UserError(
            f"--cron {plan.cron!r} in {plan.timezone} is no schedule; "
            "write one such as --cron '0 2 * * *' --timezone Europe/Paris"
        ) from None
    try:
        register(plan.name, plan.parameters, schedule, plan.pools)
    except (DeploymentApplyError, PrefectException, httpx.HTTPError, ValueError) as error:
        raise Outage(f"Prefect refused the deployments: {error}") from None


if __name__ == "__main__":  # another spelling of `pagemill serve`
    sys.argv.insert(1, "serve")
    runpy.run_module("pagemill", run_name="__main__")
