"""Start a Prefect server and workers on this machine, and register the deployments with it."""

import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock, Timeout

from pagemill.engine.errors import Outage, UserError, exit_status
from pagemill.flows import RECIPES
from pagemill.flows.server import start_server
from pagemill.flows.start import FOLDER, anchored, check_paths, read_parameters
from pagemill.tasks.progress import show_progress

_EXAMPLE = 'make serve ARGS="mine.toml --input s3://bucket/scans --store s3://bucket/store"'


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)

    def execute() -> int:
        _register_only(options) if options.register else _serve(options)
        return 0

    return exit_status(execute)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        "python -m pagemill.flows.serve", description=__doc__, epilog=f"example: {_EXAMPLE}"
    )
    add = parser.add_argument
    add("recipe", nargs="?", default="local", help=f"a TOML file, or one of: {', '.join(RECIPES)}")
    add("--input", action="extend", nargs="+", metavar="PATH", help="in place of the recipe's")
    add("--store", help="a folder or an s3:// address, in place of the recipe's")
    add("--cron", default="0 2 * * *", help="when the refresh runs, or none (default: %(default)s)")
    add("--timezone", default="UTC", help="of --cron (default: %(default)s)")
    add("--name", default="main", help="of the deployments, as in refresh/main")
    add("--pool", default="pagemill-cpu", help="the work pool of build and refresh")
    add("--gpu-pool", default="pagemill-gpu", help="the work pool of train and refine")
    add("--port", type=int, default=4200, help="on 127.0.0.1 (default: %(default)s)")
    add("--home", type=Path, default=Path(".pagemill-server"), help="for the server's history")
    add("--register", action="store_true", help="only register, with the server at PREFECT_API_URL")
    return parser


def _serve(options: Namespace) -> None:
    if not 0 <= options.port < 1 << 16:
        raise UserError(f"--port {options.port} is no port; give one from 1 to 65535")
    os.environ[FOLDER] = str(Path.cwd())
    parameters = _parameters(options)
    check_paths(read_parameters(options.recipe, options.input, options.store))
    home = options.home.absolute()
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
            server = start_server(stack, home, options.port, lasting=True)
            _register(options, parameters)
        from pagemill.flows.workers import work

        api = os.environ["PREFECT_API_URL"]
        welcome = (
            f"\nPrefect is at {api.removesuffix('/api')}. Ctrl-C stops it. In another terminal:\n\n"
            f"  export PREFECT_API_URL={api} DO_NOT_TRACK=1\n{_commands(options)}"
        )
        work([options.pool, options.gpu_pool], server, lambda: print(welcome, flush=True))


def _register_only(options: Namespace) -> None:
    from prefect.client.orchestration import get_client
    from prefect.settings import get_current_settings

    if not (api := get_current_settings().api.url):
        raise UserError("--register needs a server; set PREFECT_API_URL")
    parameters = _parameters(options)
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise Outage(f"no Prefect server answers at {api} ({error}); check PREFECT_API_URL")
    _register(options, parameters)
    print("Registered. Start a worker for each pool, where Pagemill is installed:\n")
    for pool in dict.fromkeys([options.pool, options.gpu_pool]):
        print(f"  DO_NOT_TRACK=1 prefect worker start --pool {shlex.quote(pool)} --limit 1")
    print(f"\nThen:\n\n{_commands(options)}")


def _parameters(options: Namespace) -> dict[str, Any]:
    """The deployments' defaults. A recipe that cannot be read is refused now and not tonight."""
    if not options.name.replace("-", "").replace("_", "").isalnum():
        raise UserError(f"--name {options.name}: use letters, digits, - and _")
    here = Path.cwd()
    recipe = options.recipe if options.recipe in RECIPES else str(anchored(options.recipe, here))
    inputs = [str(anchored(each, here)) for each in options.input or ()]
    store = options.store and str(anchored(options.store, here))
    read_parameters(recipe, inputs, store)
    given = {"recipe": recipe, "inputs": inputs, "store": store}
    return {name: value for name, value in given.items() if value}


def _register(options: Namespace, parameters: dict[str, Any]) -> None:
    from prefect.client.schemas.schedules import CronSchedule
    from prefect.deployments.runner import DeploymentApplyError
    from prefect.exceptions import PrefectException

    from pagemill.flows.register import register

    try:
        never = options.cron == "none"
        schedule = None if never else CronSchedule(cron=options.cron, timezone=options.timezone)
    except ValueError:
        raise UserError(
            f"--cron {options.cron!r} in {options.timezone} is no schedule; "
            "write one such as --cron '0 2 * * *' --timezone Europe/Paris"
        ) from None
    try:
        register(options.name, parameters, schedule, (options.pool, options.gpu_pool))
    except (DeploymentApplyError, PrefectException, httpx.HTTPError, ValueError) as error:
        raise Outage(f"Prefect refused the deployments: {error}") from None


def _commands(options: Namespace) -> str:
    beside = Path(sys.executable).with_name("prefect")
    prefect = shlex.quote(str(beside)) if beside.exists() else "prefect"
    lines = [
        f"  {prefect} deployment run {flow}/{options.name} --watch"
        for flow in ("refresh", "build", "train", "refine")
    ]
    when = f"at {options.cron!r} ({options.timezone})" if options.cron != "none" else "only by hand"
    return "\n".join([*lines, "", f"The refresh runs {when}."])


if __name__ == "__main__":
    sys.exit(main())
