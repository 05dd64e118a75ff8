"""The `pagemill` command. Each subcommand imports its libraries only when it runs."""

import argparse
import json
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from pagemill.cli.result import Result
from pagemill.engine.errors import exit_status

_COMMANDS = (
    "run",
    "estimate",
    "status",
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
    parser = Parser(
        prog="pagemill",
        description="Turns documents into training data for a document-parsing model.",
        epilog="example: pagemill run local --input ./documents",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        command = import_module(f"pagemill.cli.{name}")
        subparser = subparsers.add_parser(
            name,
            help=command.__doc__,
            description=command.__doc__,
            epilog=f"example: {command.EXAMPLE}",
        )
        command.add_arguments(subparser)
        subparser.add_argument("--json", action="store_true", help="print one JSON object")
        subparser.set_defaults(execute=command.execute)
    options = parser.parse_args(arguments)

    def execute() -> int:
        result: Result = options.execute(options)
        print(json.dumps(result.summary) if options.json else result.text)
        return result.status

    return exit_status(execute)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see {self.prog} --help\n")
