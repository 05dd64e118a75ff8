"""Run unattended: start a Prefect server and workers here, and refresh the store every night."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pagemill.cli.options import add_recipe, add_store, user_path
from pagemill.cli.result import Result
from pagemill.engine.errors import UserError

EXAMPLE = "pagemill serve mine.toml --input s3://bucket/scans --store s3://bucket/store"
_FLOWS = "refresh", "build", "train", "refine"


def add_arguments(parser: ArgumentParser) -> None:
    add_recipe(parser, default="local")
    add_store(parser, default=None)
    for name, default, metavar, help in (
        ("cron", "0 2 * * *", "WHEN", "when the refresh runs, or none"),
        ("timezone", "UTC", "ZONE", "of --cron"),
        ("name", "main", "NAME", "of the deployments, as in refresh/main"),
        ("pool", "pagemill-cpu", "NAME", "the work pool of build and refresh"),
        ("gpu-pool", "pagemill-gpu", "NAME", "the work pool of train and refine"),
    ):
        help += " (default: %(default)s)"
        parser.add_argument(f"--{name}", default=default, metavar=metavar, help=help)
    add = parser.add_argument
    add("--port", type=int, default=4200, metavar="N", help="on 127.0.0.1 (default: %(default)s)")
    home = "for the server's history and log (default: %(default)s)"
    add("--home", type=user_path, default=".pagemill-server", metavar="DIR", help=home)
    add("--register", action="store_true", help="only register, with the server at PREFECT_API_URL")


def execute(options: Namespace) -> Result:
    if not 0 <= options.port < 1 << 16:
        raise UserError(f"--port {options.port} is no port; give one from 1 to 65535")
    if not options.name.replace("-", "").replace("_", "").isalnum():
        raise UserError(f"--name {options.name}: use letters, digits, - and _")
    from pagemill.flows.serve import Plan, default_parameters, register_only, serve

    parameters = default_parameters(options.recipe, options.input, options.store)
    cron = None if options.cron == "none" else options.cron
    plan = Plan(options.name, parameters, cron, options.timezone, (options.pool, options.gpu_pool))
    summary: dict[str, object] = {"deployments": [f"{flow}/{plan.name}" for flow in _FLOWS]}
    if options.register:
        lines = ["Registered. Start a worker for each pool, where Pagemill is installed:\n"]
        for pool in dict.fromkeys(plan.pools):
            lines += [f"  DO_NOT_TRACK=1 prefect worker start --pool {shlex.quote(pool)} --limit 1"]
        lines.append(f"\nThen:\n\n{_commands(options)}")
        return Result(summary | {"api": register_only(plan)}, "\n".join(lines))

    def welcome(api: str) -> None:
        summary["api"] = api
        print(
            f"\nPrefect is at {api.removesuffix('/api')}. Ctrl-C stops it. In another terminal:\n\n"
            f"  export PREFECT_API_URL={api} DO_NOT_TRACK=1\n{_commands(options)}",
            file=sys.stderr if options.json else sys.stdout,
            flush=True,
        )

    serve(plan, options.home.absolute(), options.port, welcome)
    return Result(summary, "Stopped.")


def _commands(options: Namespace) -> str:
    beside = Path(sys.executable).with_name("prefect")
    prefect = shlex.quote(str(beside)) if beside.exists() else "prefect"
    lines = [f"  {prefect} deployment run {flow}/{options.name} --watch" for flow in _FLOWS]
    when = f"at {options.cron!r} ({options.timezone})" if options.cron != "none" else "only by hand"
    return "\n".join([*lines, "", f"The refresh runs {when}."])
