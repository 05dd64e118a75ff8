"""Have one expert read a folder of pages. Run it again to resume."""

from argparse import ArgumentParser, Namespace

from pagemill.cli.expert_options import add_expert, read_expert
from pagemill.cli.options import add_workers, user_path
from pagemill.cli.result import Result, counted

EXAMPLE = "pagemill annotate ./pages --expert granite-docling --url http://gpu:8000/v1 --out ./read"


def add_arguments(parser: ArgumentParser) -> None:
    pages = "a page folder, or a folder of images"
    parser.add_argument("folder", type=user_path, metavar="DIR", help=pages)
    out = "for the readings; those that it already holds are not asked for again"
    parser.add_argument("--out", type=user_path, required=True, metavar="DIR", help=out)
    add_expert(parser, required=True)
    parser.add_argument("--recipe", help="a TOML file or a shipped name, whose experts to offer")
    add_workers(parser)


def execute(options: Namespace) -> Result:
    from pagemill.tasks.commands.annotate import annotate_folder

    out = options.out.absolute()
    done = annotate_folder(options.folder, read_expert(options), out, options.workers)
    lines = [f"{done.usable:,} of {done.pages:,} pages have a usable reading in {out}"]
    for title, counts in (("Unusable replies", done.faults), ("Rejected files", done.rejects)):
        if counts:
            lines.append(f"{title}: {counted(counts)}")
    return Result(vars(done) | {"out": str(out)}, "\n".join(lines))
