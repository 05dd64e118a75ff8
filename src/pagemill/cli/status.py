"""Show where every page is and why, the last finished run, and the work that the store holds."""

from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from pagemill.cli.options import add_store, positive
from pagemill.cli.result import Result, printable
from pagemill.engine.errors import UserError

if TYPE_CHECKING:
    from pagemill.engine.store import Store
    from pagemill.engine.upkeep.whereabouts import Account

EXAMPLE = "pagemill status report.pdf --page 3 --store ./pagemill-store"
_OUTCOMES = "accept", "review", "withhold", "rejected", "pending"


def add_arguments(parser: ArgumentParser) -> None:
    help = "a file, a folder, an archive or a page's id to look up"
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=help)
    parser.add_argument("--page", type=positive, metavar="N", help="only this page of SOURCE")
    parser.add_argument("--list", action="store_true", help="list every page")
    parser.add_argument("--outcome", choices=_OUTCOMES, help="list the pages with this outcome")
    parser.add_argument("--reason", help="list the pages with this reason")
    add_store(parser)


def execute(options: Namespace) -> Result:
    from pagemill.engine.report.summary import summary_object, summary_text
    from pagemill.engine.run import latest_run
    from pagemill.engine.shards import count_finished
    from pagemill.engine.store import open_store
    from pagemill.engine.upkeep.whereabouts import by_reason, latest_account

    if options.page and not options.source:
        raise UserError("--page needs a SOURCE; name the file")
    store = open_store(options.store)
    run, work, account = latest_run(store), count_finished(store), latest_account(store)
    unfinished, warning = _unfinished(store)
    reasons = by_reason(account.rows) if account else {}
    summary: dict[str, object] = {"run": run and run.id}
    summary |= summary_object(store, run) if run else {}
    summary |= {"finished_items": work, "unfinished": unfinished, "reasons": reasons}
    if options.source or options.list or options.outcome or options.reason:
        rows = _rows(store, account, options)
        lines = warning + ([*map(_line, rows)] or ["No page matches."])
        return Result(summary | {"rows": rows}, "\n".join(lines))

    lines = (
        [_row("Last run", run.id), summary_text(store, run)] if run else ["No run has finished."]
    )
    lines += warning
    if account:
        lines.append(_row("Where pages are", f"by {store.url(account.origin)}"))
    for outcome in _OUTCOMES:
        for reason, pages in reasons.get(outcome, {}).items():
            lines.append(f"{pages:>18,} {outcome:<9} {printable(reason)}".rstrip())
    items = ", ".join(f"{count:,} {stage}" for stage, count in work.items()) or "none"
    lines.append(_row("Finished items", items))
    if account:
        lines.append(
            "\nTo see the pages, add --list, --outcome OUTCOME, --reason REASON or a file."
        )
    return Result(summary, "\n".join(lines))


def _unfinished(store: "Store") -> tuple[dict[str, str] | None, list[str]]:
    from pagemill.engine.upkeep.journal import read_visits

    runs = [visit for visit in read_visits(store) if visit.kind == "run"]
    last = next((each for each in runs if each.state == "running"), runs[-1] if runs else None)
    if not last or last.state == "finished":
        return None, []
    started = datetime.fromtimestamp(last.started, UTC).isoformat(timespec="seconds")
    said = f"{last.state} at {last.stage or 'its start'}, started {started}"
    facts = {"state": last.state, "stage": last.stage, "started": started, "cause": last.cause}
    return facts, [_row("Unfinished run", f"{said}: {last.cause}" if last.cause else said)]


def _rows(store: "Store", account: "Account | None", options: Namespace) -> list[dict[str, Any]]:
    from pagemill.engine.upkeep.forget_files import spellings
    from pagemill.engine.upkeep.whereabouts import look_up, readings_of

    if not account:
        raise UserError("no run has listed its inputs yet; start one with pagemill run")
    found = account.rows
    if options.source:
        found = look_up(found, spellings(options.source), options.page)
        if found.is_empty():
            page = f"page {options.page} of " if options.page else ""
            raise UserError(f"the last run listed no {page}{options.source}; --list shows all")
    for name in ("outcome", "reason"):
        if wanted := getattr(options, name):
            found = found.filter(**{name: wanted})
    rows = found.to_dicts()
    if not options.source:
        return rows
    readings = readings_of(store, found["id"].drop_nulls().to_list())
    return [row | {"readings": readings.get(row["id"], [])} for row in rows]


def _line(row: dict[str, Any]) -> str:
    which = (
        f"page {row['page']}" if row["page"] else f"{row['pages']:,} page{'s' * (row['pages'] > 1)}"
    )
    read = ", ".join(f"{each['model']} ({each['stop']})" for each in row.get("readings", ()))
    why = ": ".join(filter(None, [row["reason"], row["detail"]]))
    fields = [row["source"], which, row["outcome"], why, *[f"read by {read}"] * bool(read)]
    return "\t".join(map(printable, fields))


def _row(name: str, value: str) -> str:
    return f"{name:<18} {printable(value)}"
