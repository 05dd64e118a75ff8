"""Make a contact sheet of a page folder, and print a table of what its pages cover."""

from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor

from pagemill.cli.options import add_workers, make_folder, positive, user_path
from pagemill.cli.result import Result
from pagemill.engine.errors import UserError

EXAMPLE = "pagemill sheet ./pages --by template --out sheet.jpg"
_COUNTED = ("language", "columns", "element")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=user_path, metavar="DIR", help="a page folder, or a folder of images")
    out = "a .jpg or .png file (default: %(default)s)"
    add("--out", type=user_path, default="sheet.jpg", metavar="FILE", help=out)
    by = "a field of the metadata to group by (default: template, or else capture)"
    add("--by", metavar="FIELD", help=by)
    count = f"a field to count in each group; may be repeated (default: {', '.join(_COUNTED)})"
    add("--count", action="append", metavar="FIELD", help=count)
    each = "pages to show of each group (default: %(default)s)"
    add("--each", type=positive, default=3, metavar="N", help=each)
    add_workers(parser)


def execute(options: Namespace) -> Result:
    from pagemill.engine.report.contact_sheet import chosen_pages, contact_sheet, thumbnail
    from pagemill.engine.report.coverage import (
        coverage,
        coverage_markdown,
        describe,
        grouped,
        known_fields,
    )
    from pagemill.tasks.progress import show_progress

    out = options.out.absolute()
    if out.suffix.lower() not in (".jpg", ".jpeg", ".png") or out.is_dir():
        raise UserError(f"{out} cannot be the sheet; name a .jpg or .png file for --out")
    pages = describe(options.folder)
    if out.exists() and out.resolve() in {each.page.path.resolve() for each in pages}:
        raise UserError(f"{out} is one of the pages; name another file for --out")
    known = known_fields(pages)
    by = options.by or next((field for field in ("template", "capture") if field in known), None)
    counts = coverage(pages, by, options.count or [f for f in _COUNTED if f in known and f != by])
    chosen = chosen_pages(grouped(pages, by), options.each)
    tiles = []
    with (
        show_progress("sheet", len(chosen)) as progress,
        ThreadPoolExecutor(options.workers) as pool,
    ):
        for image in pool.map(thumbnail, (page for _, page in chosen)):
            tiles.append((chosen[progress.done][0], image))
            progress.done += 1
    make_folder(out.parent)
    contact_sheet(tiles).save(out, quality=60, optimize=True)
    summary = {"pages": len(pages), "sheet": str(out), "by": by, "coverage": counts}
    return Result(summary, f"{coverage_markdown(counts, by)}\n\nSheet: {out}")
