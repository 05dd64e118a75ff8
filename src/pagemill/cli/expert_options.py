"""The options by which a command names one expert."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any, get_args

from pagemill.cli.options import positive
from pagemill.engine.errors import UserError
from pagemill.flows import RECIPES

if TYPE_CHECKING:
    from pagemill.engine.experts import Expert

SETTINGS = (
    "url",
    "model",
    "api_key_env",
    "concurrency",
    "max_tokens",
    "stall_seconds",
    "outage_seconds",
)


def add_expert(parser: ArgumentParser, *, required: bool) -> None:
    which = "an adapter, such as granite-docling or tesseract, or the recipe's expert or judge"
    parser.add_argument("--expert", required=required, metavar="NAME", help=which)
    url = "its server, such as http://localhost:8000/v1; repeat it for replicas"
    parser.add_argument("--url", action="append", help=url)
    parser.add_argument("--model", help="its name on the server, if not the adapter's own")
    parser.add_argument("--api-key-env", metavar="VARIABLE", help="holds the server's key")
    slots = "requests at once for each replica"
    parser.add_argument("--concurrency", type=positive, metavar="N", help=slots)
    parser.add_argument("--max-tokens", type=positive, metavar="N", help="of one reply")
    stall = "without a token, after which a request is sent again"
    parser.add_argument("--stall-seconds", type=positive, metavar="N", help=stall)
    outage = "of failures, after which the command stops"
    parser.add_argument("--outage-seconds", type=positive, metavar="N", help=outage)


def read_expert(options: Namespace) -> "Expert":
    from pydantic import ValidationError

    from pagemill.engine.experts import Expert

    table = _named(options.expert, options.recipe)
    table |= {name: value for name in SETTINGS if (value := getattr(options, name))}
    try:
        return Expert(**table)
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"][:1] == ("url",):  # not quoted, since it may hold a secret
            raise UserError("--url is not an address such as http://localhost:8000/v1") from None
        cause = first["msg"].removeprefix("Value error, ")
        raise UserError(f"--expert {options.expert}: {cause}") from None


def _named(name: str, recipe: str | None) -> dict[str, Any]:
    from pagemill.engine.experts import Adapter
    from pagemill.engine.recipe_files import load_recipe

    experts = load_recipe(recipe, RECIPES).readers if recipe else {}
    if name in experts:
        return experts[name].model_dump(exclude_unset=True)
    if name not in get_args(Adapter):
        names = ", ".join(dict.fromkeys([*experts, *get_args(Adapter)]))
        raise UserError(f"no expert {name}; choose from {names}")
    return {"adapter": name}
