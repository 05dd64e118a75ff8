"""What a recipe needs from this machine, checked before anything starts."""

from collections.abc import Callable, Iterator
from functools import partial

from pagemill.engine.browser import require_chromium, require_katex
from pagemill.engine.errors import UserError
from pagemill.engine.judging.calibration import read_calibration
from pagemill.engine.recipe import Recipe
from pagemill.engine.synth.fonts import require_fonts
from pagemill.engine.synth.text.wordnet import require_wordnet
from pagemill.flows.stages import Until, reaches
from pagemill.models.checkup import Check, require_expert
from pagemill.models.experts import runs_in_process
from pagemill.models.self_judge import as_server
from pagemill.models.weights import cached_weights, fetch_weights
from pagemill.tasks.progress import show_progress


def check_tools(recipe: Recipe, until: Until) -> Iterator[Check]:
    judge = recipe.self_judge if reaches(until, "vote") else None
    if reaches(until, "synth") or not recipe.all_sources or judge:
        yield _check("Chromium", require_chromium)
        yield _check("KaTeX", require_katex)
        yield _check("fonts", require_fonts)
        yield _check("WordNet", require_wordnet)
    if reaches(until, "annotate"):
        for name, expert in recipe.readers.items():
            if expert.url or expert.adapter == "tesseract":
                what = f"the server of {name}" if expert.url else "Tesseract"
                yield _check(what, partial(require_expert, expert))
    if judge and judge.url:
        yield _check("the self-judge's server", partial(require_expert, as_server(judge)))
    if judge and judge.calibration:
        yield _check("the self-judge's calibration", partial(read_calibration, judge.calibration))


def check_models(recipe: Recipe) -> Iterator[Check]:
    for model, revision in _models(recipe, "refine"):
        here = cached_weights(model, revision)
        yield Check(
            model, "" if here else f"{model} is not downloaded; run pagemill doctor --fetch"
        )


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


def _check(name: str, require: Callable[[], object]) -> Check:
    try:
        require()
    except UserError as error:
        return Check(name, str(error))
    return Check(name)
