"""The `pagemill` command. Each subcommand imports its libraries only when it runs."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

from pagemill.engine.errors import exit_status

if TYPE_CHECKING:
    from pagemill.cli.result import Result

_COMMANDS = (
    "run",
    "serve",
    "estimate",
    "status",
    "report",
    "ingest",
    "annotate",
    "vote",
    "synth",
    "degrade",
    "sheet",
    "train",
    "verify",
    "export",
    "calibrate",
    "score",
    "diagnose",
    "review",
    "judge",
    "forget",
    "collect",
    "doctor",
)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    name = arguments[0]
    if name not in _COMMANDS:
        _overview(arguments)
    command = import_module(f"pagemill.cli.{name}")
    parser = Parser(
        f"pagemill {name}", description=command.__doc__, epilog=f"example: {command.EXAMPLE}"
    )
    command.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args(arguments[1:])

    def execute() -> int:
        result: Result = command.execute(options)
        try:
            print(json.dumps(result.summary) if options.json else result.text, flush=True)
        except BrokenPipeError:  # as under `| head`; Python would flush again on its way out
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return result.status

    return exit_status(execute)


def _overview(arguments: Sequence[str]) -> NoReturn:
    """Answers a command line that does not start with a command."""
    parser = Parser(
        "pagemill",
        description="Turns documents into training data for a document-parsing model.",
        epilog="example: pagemill run local --input ./documents",
    )
    if not (name := arguments[0]).startswith("-"):
        close = get_close_matches(name, _COMMANDS, n=1)
        parser.error(f"no command {name}" + "".join(f" (did you mean {each}?)" for each in close))
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for each in _COMMANDS:
        commands.add_parser(each, help=import_module(f"pagemill.cli.{each}").__doc__)
    if not parser.parse_known_args(arguments[:1])[0].version:
        parser.error(f"name a command before {name}")
    from importlib.metadata import version

    print("pagemill", version("pagemill"))
    parser.exit()


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see {self.prog} --help\n")
