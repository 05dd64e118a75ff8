"""Turn PDFs, images and archives into a folder of page images."""

from argparse import ArgumentParser, Namespace

from pagemill.cli.options import add_page_folder, add_workers, positive, user_location
from pagemill.cli.result import Result, counted
from pagemill.engine.errors import UserError

EXAMPLE = "pagemill ingest ./scans 'reports/**/*.pdf' --out ./pages"


def add_arguments(parser: ArgumentParser) -> None:
    inputs = "files, folders, archives, globs or s3:// URLs"
    parser.add_argument("paths", nargs="+", type=user_location, metavar="PATH", help=inputs)
    add_page_folder(parser)
    keep = "no filter for blank, tiny or duplicate pages, and no turning by content"
    parser.add_argument("--keep-all", action="store_true", help=keep)
    parser.add_argument("--dpi", type=positive, default=150, help="for PDFs (default: %(default)s)")
    parser.add_argument("--password", action="append", default=[], help="to try on locked PDFs")
    parser.add_argument("--no-labels", action="store_true", help="do not read labels beside files")
    add_workers(parser)


def execute(options: Namespace) -> Result:
    from pagemill.engine.ingest.listing import check_inputs
    from pagemill.engine.recipe import Ingest, Source
    from pagemill.tasks.commands.ingest import ingest_to_folder

    check_inputs(options.paths)
    if not 50 <= options.dpi <= 600:
        raise UserError(f"--dpi is {options.dpi}; give 50 to 600")
    pages, rejects = ingest_to_folder(
        Source(paths=options.paths, labels=not options.no_labels),
        out := options.out.absolute(),
        Ingest(dpi=options.dpi, passwords=options.password),
        keep_all=options.keep_all,
        workers=options.workers,
    )
    reasons = counted(rejects)
    text = f"{pages:,} pages in {out}" + (f"\nRejected: {reasons} (rejects.jsonl)" * bool(rejects))
    summary = {"pages": pages, "rejected": rejects.total(), "reasons": rejects, "out": str(out)}
    return Result(summary, text)
