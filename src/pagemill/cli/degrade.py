"""Make scanned, copied, photographed and other views of pages, with labels to match."""

import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from typing import get_args

from pagemill.cli.options import add_page_folder, add_workers, positive, share, user_path
from pagemill.cli.result import Result, counted
from pagemill.engine.document import ViewCapture
from pagemill.engine.errors import UserError

EXAMPLE = "pagemill degrade ./pages --capture photo --views 2 --out ./views"

_CAPTURES = get_args(ViewCapture)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=user_path, metavar="DIR", help="a page folder, or a folder of images")
    add_page_folder(parser)
    paths = f"{', '.join(_CAPTURES)} (default: a mix of those that suit each page)"
    add("--capture", choices=_CAPTURES, metavar="C", help=paths)
    add("--views", type=positive, default=1, metavar="N", help="of each page (default: 1)")
    add("--seed", type=int, default=0, metavar="S", help="the same seed gives the same views")
    add("--severity", type=share, metavar="X", help="from 0 to 1 (default: drawn for each view)")
    side = "judge legibility with the view shrunk to this (default: at its own size)"
    add("--longest-side", type=positive, metavar="PX", help=side)
    for name, what in (("backgrounds", "pictures to lay sheets on"), ("maps", "Doc3D maps")):
        help = f"a file or folder of {what}; may be repeated"
        add(f"--{name}", action="append", default=[], type=user_path, metavar="P", help=help)
    add_workers(parser)


def execute(options: Namespace) -> Result:
    # The work is spread by process, and idle BLAS threads spin on the other workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from pagemill.engine.recipe import MAX_VIEWS, Degrade
    from pagemill.tasks.commands.degrade import degrade_to_folder

    if options.views > MAX_VIEWS:
        raise UserError(f"--views is over {MAX_VIEWS:,}; run several seeds instead")
    fixed = {} if options.severity is None else dict.fromkeys(_CAPTURES, (options.severity,) * 2)
    settings = Degrade(
        views=options.views, severity=fixed, backgrounds=options.backgrounds, maps=options.maps
    )
    tally = degrade_to_folder(
        options.folder.absolute(),
        out := options.out.absolute(),
        settings,
        capture=options.capture,
        seed=options.seed,
        longest_side=options.longest_side,
        workers=options.workers,
    )
    views, reasons = tally.captures.total(), Counter(each.reason for each in tally.rejects)
    missing = tally.pages * options.views - views
    lines = [f"{views:,} views of {tally.pages:,} pages in {out}"]
    if views:
        lines += [f"Paths: {counted(tally.captures)}; {tally.cropped:,} cropped"]
    if reasons:
        lines += [f"Refused: {counted(reasons)} (rejects.jsonl)"]
    if missing:
        lines += [f"{missing:,} views could not be made. Last refusal: {tally.rejects[-1].detail}"]
    summary = {
        "pages": tally.pages,
        "views": views,
        "missing": missing,
        "cropped": tally.cropped,
        "captures": tally.captures,
        "rejected": reasons.total(),
        "reasons": reasons,
        "out": str(out),
    }
    return Result(summary, "\n".join(lines), status=int(not views))
