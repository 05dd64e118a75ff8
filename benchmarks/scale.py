"""What Prefect, Ray and the store cost, what a second worker gives, and the driver's memory.

`pagemill run --until release` takes 5,000 pages (PAGEMILL_BENCH_PAGES) on two cores, and a tenth of
them on one. A run of ten pages on one core gives the fixed cost, with which the one-core time is
carried to the full size. The bare stage functions run on a sample, in two processes so that they
contend as the workers do. They leave out the release, so all of it counts as overhead.

So that this takes a quarter of an hour and not an hour, pages are drawn at 100 dpi, and give no
views and no crops. Less work makes the overhead a larger share. For sizing, the bare functions also
run on a few pages at the default settings.

All of a run's processes count, and the experts' server does not. It needs Linux and two cores.
"""

import json
import multiprocessing
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.meter import measure
from benchmarks.scale_bare import run_bare
from benchmarks.scale_pages import PAGES_A_FILE, mock_expert, write_articles
from benchmarks.table import PAGEMILL, Row
from pagemill.engine.recipe import Recipe
from pagemill.engine.recipe_files import load_recipe
from pagemill.engine.shards import count_finished
from pagemill.engine.store import open_store
from pagemill.flows import RECIPES

PAGES = int(os.environ.get("PAGEMILL_BENCH_PAGES", "5000"))
_BARE_PAGES, _DEFAULT_PAGES = 300, 40
_RECIPE = """
inputs = [{inputs}]
store = "{store}"
splits = {{ probe = 0.0, eval = 0.0 }}
synth.pages = 0
ingest.max_pages = {pages}
stage1.budget_tokens = {tokens}
stage1.shares = {{ real = 1.0 }}
"""
_STUDENT = """
student.model = "HuggingFaceTB/SmolVLM-256M-Instruct"
student.processor = { do_image_splitting = false, size = { longest_edge = 512 } }
"""
LIGHT = "ingest.dpi = 100\ndegrade.views = 0\nstage1.tasks = { page = 1.0 }\n"
_EXPERT = '[experts.{0}]\nadapter = "granite-docling"\nmodel = "{0}"\nurl = "{1}"\n'


@dataclass(frozen=True)
class Measured:
    pages: int
    wall: float
    cpu: dict[str, float]  # by the progress line that it came before
    peak: int  # the driver's resident bytes
    stored: Counter[str]
    pairs: int


def rows() -> Iterator[Row]:
    if len(cores := sorted(os.sched_getaffinity(0))[:2]) < 2:
        raise SystemExit("this benchmark needs two cores")
    with mock_expert() as url, tempfile.TemporaryDirectory() as scratch:
        yield from _measure(Path(scratch), url, cores)


def _measure(scratch: Path, url: str, cores: list[int]) -> Iterator[Row]:
    write_articles(scratch / "pages", PAGES)
    files = sorted((scratch / "pages").iterdir())
    few = files[: max(len(files) // 10, 2)]
    fixed = _run(scratch / "fixed.toml", files[:1], url, cores[:1])
    small = _run(scratch / "small.toml", few, url, cores[:1])
    full = _run(scratch / "full.toml", files, url, cores)

    defaults = write_recipe(scratch / "defaults.toml", files, url, "")
    light = load_recipe(str(scratch / "full.toml"), RECIPES)
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        bare, _ = _bare(pool, light, files[: _BARE_PAGES // PAGES_A_FILE], full)
        whole, made = _bare(pool, defaults, files[: _DEFAULT_PAGES // PAGES_A_FILE], full)
    for stage, seconds in whole.items():
        yield Row(f"bare, default settings: {stage}", 1000 * seconds, "CPU ms a page")
    for (what, unit), amount in made.items():
        yield Row(f"bare, default settings: {what}", amount, f"{unit} a page")
    for stage, seconds in bare.items():
        yield Row(f"bare: {stage}", 1000 * seconds, "CPU ms a page")
    for stage, seconds in full.cpu.items():
        yield Row(f"run: {stage}", 1000 * seconds / full.pages, "CPU ms a page")
    for place, size in full.stored.most_common():
        yield Row(f"stored: {place}", size / full.pages / 1000, "kB a page")

    each, total = sum(bare.values()), sum(full.cpu.values())
    start = sum(fixed.cpu.values()) - each * fixed.pages
    yield Row("bare stage functions", 1000 * each, "CPU ms a page")
    yield Row("overhead that does not grow with the pages", start, "CPU s")
    yield Row("overhead besides", 1000 * ((total - start) / full.pages - each), "CPU ms a page")
    yield Row(f"overhead on {full.pages:,} pages", 100 * (total / full.pages / each - 1), "%")
    # As if all but the fixed part grew with the work, which overstates it.
    heavy = start / full.pages / sum(whole.values()) + (total - start) / full.pages / each - 1
    yield Row("the same, carried to the default settings", 100 * heavy, "%")
    pace = (small.wall - fixed.wall) / (small.pages - fixed.pages)
    alone = fixed.wall + pace * (full.pages - fixed.pages)
    yield Row(f"two workers, {full.pages:,} pages", full.wall, "s")
    yield Row(f"one worker, carried from {small.pages:,} pages", alone, "s")
    yield Row("two workers against one", alone / full.wall, "times as fast")
    yield Row("two workers' busy cores", total / full.wall, "cores")
    for run in (small, full):
        yield Row(f"driver's memory, {run.pages:,} pages", run.peak / 1e6, "MB at peak")


def _bare(
    pool: ProcessPoolExecutor, recipe: Recipe, files: list[Path], full: Measured
) -> tuple[dict[str, float], dict[tuple[str, str], float]]:
    """For each page: seconds by stage, and what was made."""
    first, second = pool.map(run_bare, [recipe] * 2, [files[::2], files[1::2]])
    pages, pairs = len(files) * PAGES_A_FILE, first.pairs + second.pairs
    seconds = {stage: (own + second.seconds[stage]) / pages for stage, own in first.seconds.items()}
    if pairs:  # more pages propose more pairs each
        seconds["compare"] *= (full.pairs / full.pages) / (pairs / pages)
    return seconds, {key: (own + second.made[key]) / pages for key, own in first.made.items()}


def write_recipe(
    path: Path,
    files: list[Path],
    url: str,
    settings: str,
    model: Path | None = None,
    page_tokens: int = 500,
) -> Recipe:
    """Its store is `path` without the suffix."""
    pages, inputs = len(files) * PAGES_A_FILE, ", ".join(json.dumps(str(each)) for each in files)
    text = _RECIPE.format(
        inputs=inputs, store=path.with_suffix(""), pages=pages, tokens=page_tokens * pages
    )
    text += f'student.model = "{model}"\n' if model else _STUDENT
    path.write_text(text + settings + "".join(_EXPERT.format(name, url) for name in "abc"))
    return load_recipe(str(path), RECIPES)


def _run(recipe: Path, files: list[Path], url: str, cores: list[int]) -> Measured:
    pages, store = len(files) * PAGES_A_FILE, write_recipe(recipe, files, url, LIGHT).store
    command = ["taskset", "-c", ",".join(map(str, cores)), str(PAGEMILL), "run", str(recipe)]
    used = measure(*command, "--until", "release")
    cpu = used.steps | {"stop": used.cpu - sum(used.steps.values())}
    stored: Counter[str] = Counter()
    for name, size, _ in open_store(store).listing(""):
        top, _, rest = name.partition("/")
        stored[{"work": rest.partition("/")[0], "releases": top}.get(top, "other")] += size
    pairs = count_finished(open_store(store)).get("compare", 0)
    return Measured(pages, used.wall, cpu, used.own_peak, stored, pairs)
