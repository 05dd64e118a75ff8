"""Make synthetic pages with exact targets, as a folder of page images."""

import gc
import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from typing import get_args

from pagemill.cli.options import add_page_folder, add_workers, positive, user_path
from pagemill.cli.result import Result, counted
from pagemill.engine.document import Kind
from pagemill.engine.errors import UserError

EXAMPLE = "pagemill synth --pages 100 --seed 1 --template article --language en --out ./pages"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--pages", type=positive, default=100, metavar="N", help="to make (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="S", help="the same seed gives the same pages")
    add_page_folder(parser)
    add("--dpi", type=positive, default=150, metavar="D", help="50 to 600 (default: %(default)s)")
    for name, kind, metavar, help in (
        ("template", str, "T", "a family, such as article or slide (default: all)"),
        ("language", str, "L", "en, zh-Hans, zh-Hant, mixed, or a language of the corpus"),
        ("corpus", user_path, "P", "a file or folder of your own text"),
        ("family", str, "F", "your own family, as FILE.py:FUNCTION or MODULE:FUNCTION"),
    ):
        help += "; may be repeated"
        add(f"--{name}", action="append", default=[], type=kind, metavar=metavar, help=help)
    element = "a kind of block that every page must have, such as table; may be repeated"
    add("--element", action="append", default=[], choices=get_args(Kind), metavar="K", help=element)
    add("--columns", type=positive, metavar="N", help="of the body text")
    html = "compile your own HTML files or folders instead; --pages and --seed do not apply"
    add("--html", action="extend", nargs="+", default=[], type=user_path, metavar="P", help=html)
    add_workers(parser)


def execute(options: Namespace) -> Result:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads spin
    gc.disable()  # imports leave no garbage, and searching them for it is a tenth of start-up
    from pagemill.engine.recipe import MAX_SYNTHETIC_PAGES, Synth
    from pagemill.tasks.commands.synth import synthesise_to_folder

    gc.freeze()
    gc.enable()
    if not 50 <= options.dpi <= 600:
        raise UserError(f"--dpi is {options.dpi}; give 50 to 600")
    if options.html:
        return _compile_html(options)
    if options.pages > MAX_SYNTHETIC_PAGES:
        raise UserError(f"--pages is over {MAX_SYNTHETIC_PAGES:,}; run several seeds instead")
    settings = Synth(
        pages=options.pages,
        dpi=options.dpi,
        templates=options.template,
        languages=options.language,
        columns=options.columns,
        elements=options.element,
        corpus=options.corpus,
        families=options.family,
    )
    out = options.out.absolute()
    rejects = synthesise_to_folder(settings, options.seed, out, options.workers)
    reasons = counted(rejects)
    text = f"{settings.pages:,} pages in {out}"
    text += f"\nSeeds rejected and replaced: {reasons} (rejects.jsonl)" * bool(rejects)
    summary = {"pages": settings.pages, "rejected": rejects.total(), "reasons": rejects}
    return Result(summary | {"out": str(out)}, text)


def _compile_html(options: Namespace) -> Result:
    from pagemill.tasks.commands.html import html_to_folder

    for name in ("template", "language", "corpus", "family", "element", "columns"):
        if getattr(options, name):
            raise UserError(f"--{name} shapes built-in pages; leave it out with --html")
    out = options.out.absolute()
    pages, rejects, missing = html_to_folder(options.html, options.dpi, out, options.workers)
    reasons = Counter(each.reason for each in rejects)
    lines = [f"{pages:,} pages in {out}"]
    if rejects:
        counts = counted(reasons)
        lines.append(f"Rejected: {counts} (rejects.jsonl)")
    if missing:
        named = ", ".join(map(repr, missing[:3])) + ", …" * (len(missing) > 3)
        lines.append(f"Drawn without {named}: a document loads only files in its own folder")
    summary = {"pages": pages, "rejected": len(rejects), "reasons": reasons, "missing": missing}
    return Result(summary | {"out": str(out)}, "\n".join(lines), status=0 if pages else 1)
