"""What a recipe needs from this machine, checked before anything starts."""

from collections.abc import Iterator, Mapping
from functools import partial

from pagemill.engine.degrade.assets import BACKGROUND_SUFFIXES, MAP_SUFFIXES, asset_files
from pagemill.engine.errors import UserError
from pagemill.engine.judging.calibration import read_calibration
from pagemill.engine.recipe import Degrade, Recipe, Synth
from pagemill.engine.synth.pages import check_settings
from pagemill.engine.system import Missing, advice
from pagemill.flows.packages import Require, failure, needs
from pagemill.flows.stages import Until, reaches
from pagemill.models.checkup import require_expert
from pagemill.models.experts import runs_in_process
from pagemill.models.self_judge import as_server
from pagemill.models.weights import cached_weights, fetch_weights
from pagemill.tasks.progress import show_progress


def machine_needs(recipe: Recipe, until: Until) -> dict[str, Require]:
    """What does not come and go, as a server does. No mistake here may wait for a paid stage."""
    readers = recipe.readers.values() if reaches(until, "annotate") else ()
    languages = [each.language for each in readers if each.adapter == "tesseract"]
    judge = recipe.self_judge if reaches(until, "vote") else None
    # Without inputs, the sample documents are synthesised first.
    writes = reaches(until, "synth") or not recipe.all_sources
    wanted = needs(languages, typesets=writes or bool(judge), writes=writes)
    if reaches(until, "synth"):
        wanted["the settings of [synth]"] = partial(_check_synth, recipe.synth)
    if reaches(until, "degrade") and (recipe.degrade.backgrounds or recipe.degrade.maps):
        wanted["the files of [degrade]"] = partial(_check_degrade, recipe.degrade)
    if judge and judge.calibration:
        wanted["the self-judge's calibration"] = partial(read_calibration, judge.calibration)
    return wanted


def server_needs(recipe: Recipe, until: Until) -> dict[str, Require]:
    wanted: dict[str, Require] = {
        f"the server of {name}": partial(require_expert, expert)
        for name, expert in recipe.readers.items()
        if expert.url and reaches(until, "annotate")
    }
    if (judge := recipe.self_judge) and judge.url and reaches(until, "vote"):
        wanted["the self-judge's server"] = partial(require_expert, as_server(judge))
    return wanted


def model_needs(recipe: Recipe) -> dict[str, Require]:
    return {each[0]: partial(_require_cached, *each) for each in _models(recipe, "refine")}


def require_all(wanted: Mapping[str, Require]) -> None:
    """All the missing packages are named at once, so that one command installs them."""
    errors = [error for error in map(failure, wanted.values()) if error]
    if missing := [each for each in errors if isinstance(each, Missing)]:
        raise UserError(f"{'; '.join(each.cause for each in missing)}: {advice(missing)}")
    if errors:
        raise errors[0]


def fetch_models(recipe: Recipe, until: Until) -> None:
    for model, revision in _models(recipe, until):
        if not cached_weights(model, revision):
            with show_progress(f"download {model}"):
                fetch_weights(model, revision)


def _models(recipe: Recipe, until: Until) -> Iterator[tuple[str, str | None]]:
    for expert in recipe.readers.values():
        if reaches(until, "annotate") and expert.model and runs_in_process(expert):
            yield expert.model, expert.revision
    if (judge := recipe.self_judge) and not judge.url and reaches(until, "vote"):
        yield judge.model, judge.revision
    if reaches(until, "release"):
        yield recipe.student.model, recipe.student.revision
        if recipe.student.vision:
            yield recipe.student.vision, None


def _require_cached(model: str, revision: str | None) -> None:
    if not cached_weights(model, revision):
        raise UserError(f"{model} is not downloaded; add --fetch, or let the first run fetch it")


def _check_synth(settings: Synth) -> None:
    for path in settings.corpus:
        if not path.exists():
            raise UserError(f"synth.corpus: no file or folder at {path}; check the path")
    if settings.corpus or settings.labels:  # they bring languages, which only reading them tells
        settings = settings.model_copy(update={"languages": ()})
    check_settings(settings, None)


def _check_degrade(settings: Degrade) -> None:
    asset_files(settings.backgrounds, BACKGROUND_SUFFIXES)
    asset_files(settings.maps, MAP_SUFFIXES)
