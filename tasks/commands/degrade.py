"""Views of a page folder, or of a folder of images, as a page folder, in plain processes."""

import ctypes
import gc
import platform
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pagemill.engine.degrade.rows import Made, degrade_row, refusal
from pagemill.engine.degrade.shots import read_assets
from pagemill.engine.degrade.views import Rig
from pagemill.engine.document import Reject, ViewCapture
from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.formats.folder_images import list_pages
from pagemill.engine.formats.page_folder import METADATA, Row, read_rows
from pagemill.engine.ingest.export import replace_folder, replaceable
from pagemill.engine.recipe import Degrade
from pagemill.tasks.jobs import CRASH_ADVICE, Crash, Workers
from pagemill.tasks.pool import run_in_order
from pagemill.tasks.progress import Progress, show_progress


@dataclass
class Tally:
    pages: int
    captures: Counter[str] = field(default_factory=Counter)  # of the views kept
    cropped: int = 0
    rejects: list[Reject] = field(default_factory=list)


def degrade_to_folder(
    folder: Path,
    out: Path,
    settings: Degrade,
    *,
    capture: ViewCapture | None,
    seed: int,
    longest_side: int | None,
    workers: int,
) -> Tally:
    pages, listed = list_pages(folder), (folder / METADATA).exists()
    source, target = folder.resolve(), out.resolve()
    if target == source or (not listed and target.is_relative_to(source)):
        raise UserError(f"--out would put views among the pages of {folder}; name another folder")
    _reuse_memory()
    gc.freeze()  # or every full collection walks all the modules, in each worker and at exit
    earlier = replaceable(out)
    rows = list(read_rows(folder / METADATA)) if listed else [Row()] * len(pages)
    assets = read_assets(settings.backgrounds, settings.maps)
    rig, tally = Rig(assets, longest_side, settings.outline_points), Tally(len(pages))

    def work(_: None, number: int) -> Made:
        return degrade_row(pages[number], rows[number], capture, settings, seed, rig)

    def views(progress: Progress) -> Iterator[tuple[dict[str, object], bytes]]:
        results = run_in_order(Workers(work), min(workers, len(pages)), progress)
        for number, made in enumerate(results):
            if isinstance(made, Crash):
                why = Rejected("crashed", f"{made.cause}; {CRASH_ADVICE}")
                made = Made([], [refusal(pages[number], rows[number], why)])
            tally.rejects += made.rejects
            tally.captures.update(row["capture"] for row, _ in made.views)
            tally.cropped += sum(row["cropped"] for row, _ in made.views)
            yield from made.views

    with show_progress("degrade", len(pages)) as progress:
        replace_folder(out, earlier, views(progress), tally.rejects)
    return tally


def _reuse_memory() -> None:
    """glibc hands each freed image back to the kernel, and a tenth of the time goes in faults."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 256 << 20)
