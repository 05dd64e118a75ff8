"""The nightly refresh: a capped build, the gates, the diff, `latest`, and then the training."""

from datetime import UTC, datetime

from pagemill.engine.budget.publish import latest_release, make_latest
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import read_manifest
from pagemill.engine.run import Run
from pagemill.engine.store import Store
from pagemill.engine.upkeep.diff import diff_releases
from pagemill.engine.upkeep.gates import check_night, recall
from pagemill.flows.build import build
from pagemill.tasks.handover import Trainer, hand_over
from pagemill.tasks.ingest import with_room
from pagemill.tasks.progress import show_progress
from pagemill.tasks.report import report


def refresh(store: Store, recipe: Recipe, accept: str | None, trainer: Trainer | None) -> Run:
    """Runs inside a flow. `accept` names a held night that a person has cleared."""
    started, past = datetime.now(UTC), recall(store, accept)
    run = _build(store, recipe)
    manifest = read_manifest(store, run.releases[0])
    with show_progress("gates and diff"):
        run.night = night = check_night(store, recipe.refresh, run, past, started)
        night.overridden = accept
        night.diff = diff_releases(store, latest_release(store, 1), manifest.id)
    if not night.held:
        make_latest(store, manifest)
    try:
        if not night.held and trainer and recipe.refresh.train:
            night.training = hand_over(store, recipe, manifest, trainer)
    finally:  # the night counts, whatever becomes of its training
        report(store, run)
    return run


def _build(store: Store, recipe: Recipe) -> Run:
    """`max_pages` is what one night may add: as a total, it would be spent once and for good."""
    cap = recipe.ingest.max_pages
    # Failed nights, removed files and a new expert all leave more than `cap` pages to be read.
    run = build.fn(with_room(store, recipe, cap), latest=False, new_pages=cap)
    run.max_pages = cap
    return run
