"""Remove documents, and all that came of them, from the store and from later releases."""

from argparse import ArgumentParser, Namespace
from collections import Counter

from pagemill.cli.options import add_store, add_workers
from pagemill.cli.result import Result, counted, printable

EXAMPLE = "pagemill forget documents/contract.pdf --dry-run"


def add_arguments(parser: ArgumentParser) -> None:
    help = "a file, an archive or ARCHIVE/MEMBER, also one that is no longer there"
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=help)
    add_store(parser)
    parser.add_argument("--dry-run", action="store_true", help="say what would go, and stop")
    add_workers(parser)


def execute(options: Namespace) -> Result:
    from pagemill.engine.checkpoint import checkpoint_folder
    from pagemill.engine.release import manifest_name
    from pagemill.engine.store import open_store
    from pagemill.engine.upkeep.forget import forget
    from pagemill.tasks.progress import show_progress

    store = open_store(options.store)
    with show_progress("trace" if options.dry_run else "forget"):
        done = forget(store, options.sources, dry_run=options.dry_run, workers=options.workers)
    releases = [store.url(manifest_name(each)) for each in done.releases]
    checkpoints = [store.url(checkpoint_folder(each)) for each in done.checkpoints]
    named, removed = ("Would forget", "Would remove") if options.dry_run else ("Forgot", "Removed")
    rows = [(named, source) for source in done.sources]
    rows.append(("Pages", f"{done.pages:,}"))
    rows.append((removed, counted(Counter(done.removed)) or "nothing: the store holds none of it"))
    rows += [("Still in release", each) for each in releases] or [("Releases", "none holds it")]
    rows += [("Trained on it", each) for each in checkpoints]
    rows += [("Relative, kept", each) for each in done.relatives]
    if releases:
        rows.append(("", "Releases are never changed. Run again for one without it."))
    summary = {
        "dry_run": options.dry_run,
        "sources": done.sources,
        "pages": done.pages,
        "removed": done.removed,
        "releases": releases,
        "checkpoints": checkpoints,
        "relatives": done.relatives,
    }
    return Result(summary, "\n".join(f"{name:<18} {printable(value)}" for name, value in rows))
