"""Delete unreferenced shards and abandoned drafts from the store."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter

from pagemill.cli.options import add_store, add_workers
from pagemill.cli.result import Result

EXAMPLE = "pagemill collect --dry-run"


def add_arguments(parser: ArgumentParser) -> None:
    add_store(parser)
    parser.add_argument("--dry-run", action="store_true", help="say what would go, and stop")
    help = "keep all that a run of the last N days used (default: %(default)s)"
    parser.add_argument("--keep-days", type=_days, default=14, metavar="N", help=help)
    help = "also delete models' replies that nothing refers to, although they were paid for"
    parser.add_argument("--readings", action="store_true", help=help)
    add_workers(parser)


def execute(options: Namespace) -> Result:
    from pagemill.engine.store import open_store
    from pagemill.engine.upkeep.collect import collect, total_size
    from pagemill.tasks.progress import show_progress

    store = open_store(options.store)
    with show_progress("collect"):
        found = collect(
            store,
            keep_days=options.keep_days,
            readings=options.readings,
            dry_run=options.dry_run,
            workers=options.workers,
        )
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for name, unit in found.deleted.items():
        kind = f"{name.split('/')[1]} shards" if unit.kind == "shards" else unit.kind
        counts[kind] += 1
        sizes[kind] += unit.size
    paid = total_size(found.paid.values())
    verb = "Would delete" if options.dry_run else "Deleted"
    lines = [f"{verb} {sizes.total() / 1e6:,.1f} MB" if counts else "Nothing to delete."]
    lines += [f"{size / 1e6:>12,.1f} MB  {counts[k]:,} {k}" for k, size in sizes.most_common()]
    if found.paid:
        spared = f"{len(found.paid):,} unreferenced shards of paid readings ({paid / 1e6:,.1f} MB)"
        lines.append(f"Kept {spared}; --readings deletes them too.")
    summary = {
        "dry_run": options.dry_run,
        "bytes": sizes.total(),
        "kinds": {kind: {"count": counts[kind], "bytes": size} for kind, size in sizes.items()},
        "deleted": list(found.deleted),
        "readings_kept": {"count": len(found.paid), "bytes": paid},
    }
    return Result(summary, "\n".join(lines))


def _days(text: str) -> int:
    if not text.isdecimal() or len(text) > 6:
        raise ArgumentTypeError(f"{text} is not a whole number of days")
    return int(text)
