"""Send disputed pages to Label Studio, and bring people's decisions back."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from pagemill.cli.options import add_store, positive, user_path
from pagemill.cli.result import Result

if TYPE_CHECKING:
    from pagemill.engine.review.audit import Audit

EXAMPLE = "pagemill review export --out ./batch-1 --limit 200"
_IMPORT_EXAMPLE = "pagemill review import ./project-1.json"


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION", dest="action")
    about = "Write tasks.json and config.xml for a Label Studio project."
    export = _add_action(actions.add_parser("export", help=about), about, EXAMPLE)
    export.add_argument("--out", type=user_path, required=True, metavar="DIR", help="a new folder")
    limit = "tasks at most, the audit included (default: %(default)s)"
    export.add_argument("--limit", type=positive, default=100, metavar="N", help=limit)
    audit = "accepted pages, drawn at random (default: a tenth of the limit)"
    export.add_argument("--audit", type=_count, metavar="N", help=audit)
    export.add_argument("--seed", type=_count, default=0, help="of that draw (default: 0)")
    new = "leave out pages of earlier exports, even if they are not decided yet"
    export.add_argument("--new", action="store_true", help=new)
    url = "where you will serve DIR/images (default: images are inside tasks.json)"
    export.add_argument("--image-url", metavar="URL", help=url)

    about = "Store the decisions in Label Studio's JSON export."
    load = _add_action(actions.add_parser("import", help=about), about, _IMPORT_EXAMPLE)
    load.add_argument("files", nargs="+", type=user_path, metavar="FILE")


def _add_action(parser: ArgumentParser, about: str, example: str) -> ArgumentParser:
    parser.description, parser.epilog = about, f"example: {example}"
    add_store(parser)
    # With a default of its own, this would undo a --json that came before the action.
    as_json = "print one JSON object"
    parser.add_argument("--json", action="store_true", default=SUPPRESS, help=as_json)
    return parser


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text} is not a whole number")
    return int(text)


def execute(options: Namespace) -> Result:
    return _export(options) if options.action == "export" else _import(options)


def _export(options: Namespace) -> Result:
    from pagemill.engine.review.exporting import CONFIG_FILE, TASKS, export_tasks
    from pagemill.engine.store import open_store
    from pagemill.tasks.progress import show_progress

    store, out = open_store(options.store), options.out.absolute()
    with show_progress("export for review"):
        made = export_tasks(
            store,
            out,
            limit=options.limit,
            audit=options.audit,
            seed=options.seed,
            only_new=options.new,
            image_url=options.image_url,
        )
    count = made.disputed + made.audit
    summary = {"tasks": count, **asdict(made), "out": str(out) if count else None}
    if not count:
        return Result(summary, "No page is waiting for review.")
    lines = [
        f"{count:,} tasks: {made.disputed:,} disputed, {made.audit:,} audit; "
        f"{made.left:,} more disputed pages wait",
        f"In a new Label Studio project, paste {out / CONFIG_FILE} as the labelling config,",
        f"then import {out / TASKS}",
    ]
    return Result(summary, "\n".join(lines))


def _import(options: Namespace) -> Result:
    from pagemill.engine.review.importing import import_decisions
    from pagemill.engine.store import open_store

    found = import_decisions(open_store(options.store), options.files)
    lines = [
        f"{found.pages:,} pages: {found.confirmed:,} confirmed, {found.corrected:,} corrected, "
        f"{found.unusable:,} unusable, {found.unchanged:,} unchanged, {found.waiting:,} waiting, "
        f"{len(found.refused):,} refused"
    ]
    for each in found.refused:
        where = f" ({each.source}, page {each.page})" if each.source else ""
        lines.append(f"  task {each.task}{where}: {each.detail}")
    lines += _audit_lines(found.audit)
    if found.confirmed or found.corrected or found.unusable:
        lines.append("The next pagemill run uses these decisions.")
    return Result(asdict(found), "\n".join(lines), status=int(bool(found.refused)))


def _audit_lines(audit: "Audit") -> list[str]:
    lines = []
    if audit.interval:
        low, high = audit.interval
        lines.append(
            f"Audit: {audit.wrong:,} of {audit.pages:,} accepted pages were wrong, "
            f"{audit.error_rate:.1%} (95% interval {low:.1%} to {high:.1%})"
        )
    if audit.unsettled:
        lines.append(f"Audit: {audit.unsettled:,} pages are unsettled, and are not in the rate")
    return lines
