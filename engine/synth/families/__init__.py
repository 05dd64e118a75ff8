"""The document families (WeVisDoc 3.2), and the choice of one for a seed and a wish."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import get_args

from pagemill.engine.document import Kind
from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families.article import article
from pagemill.engine.synth.families.chart import chart, chart_structure
from pagemill.engine.synth.families.contract import contract
from pagemill.engine.synth.families.exam import exam
from pagemill.engine.synth.families.family import Family, load_family
from pagemill.engine.synth.families.financial import financial
from pagemill.engine.synth.families.form import form
from pagemill.engine.synth.families.magazine import magazine
from pagemill.engine.synth.families.manual import manual
from pagemill.engine.synth.families.newspaper import newspaper
from pagemill.engine.synth.families.notes import notes
from pagemill.engine.synth.families.receipt import receipt
from pagemill.engine.synth.families.report import report
from pagemill.engine.synth.families.slide import slide
from pagemill.engine.synth.families.textbook import textbook
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.text import LANGUAGES, Corpus, writer

_DOCUMENTS = (
    *(article, textbook, exam, report, financial, form, receipt),
    *(newspaper, magazine, slide, contract, manual, notes),
)
# A lone chart has no Markdown, so these are made only when named.
_CHARTS = (chart, chart_structure)
NAMES = tuple(each.name for each in (*_DOCUMENTS, *_CHARTS))
COLUMNS = sorted({count for each in _DOCUMENTS for count in each.columns})
_LANGUAGE_WEIGHTS = {"en": 5, "zh-Hans": 3}  # and 1 for any other


@dataclass(frozen=True, slots=True)
class Wanted:
    """A page has one of the templates and one of the languages, and all of the elements."""

    templates: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    columns: int | None = None
    elements: tuple[Kind, ...] = ()


def page_program(
    seed: int,
    wanted: Wanted = Wanted(),
    corpus: Corpus | None = None,
    extra: Sequence[str] = (),
) -> Program:
    # The page has a generator of its own, so a seed's chart and its twin draw the same numbers.
    choices, rng = Random(f"choices {seed}"), Random(seed)
    languages = _languages(wanted, corpus)
    [language] = choices.choices(languages, [_LANGUAGE_WEIGHTS.get(each, 1) for each in languages])
    chosen = choices.choice(_families(wanted, extra))
    columns = wanted.columns or choices.choice(chosen.columns)
    needs = frozenset(wanted.elements)
    page = Draft(rng, writer(rng, language, corpus), chosen.name, columns, needs)
    if chosen in (*_DOCUMENTS, *_CHARTS):
        return chosen.build(page)
    return _build_users(chosen, page)


def check_wanted(wanted: Wanted, corpus: Corpus | None = None, extra: Sequence[str] = ()) -> None:
    """Raises UserError unless some family can make such a page."""
    _languages(wanted, corpus)
    _families(wanted, extra)


def _build_users(chosen: Family, page: Draft) -> Program:
    try:
        program = chosen.build(page)
    except (Rejected, UserError):
        raise
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise UserError(f"the family {chosen.name} failed: {problem}") from error
    if not isinstance(program, Program):
        raise UserError(f"the family {chosen.name} made no page; return page.finish(...)")
    return program


def _languages(wanted: Wanted, corpus: Corpus | None) -> Sequence[str]:
    given = sorted(corpus.languages) if corpus else []
    _check_names("language", wanted.languages, [*dict.fromkeys((*LANGUAGES, *given))])
    return wanted.languages or given or LANGUAGES


def able_templates(wanted: Wanted, extra: Sequence[str] = ()) -> list[str]:
    """The families that can make such a page, if any can."""
    try:
        return [each.name for each in _families(wanted, extra)]
    except UserError:
        return []


def _families(wanted: Wanted, extra: Sequence[str]) -> list[Family]:
    users = [load_family(reference) for reference in dict.fromkeys(extra)]
    known: dict[str, Family] = {}
    for each in (*_DOCUMENTS, *_CHARTS, *users):
        if known.setdefault(each.name, each) is not each:
            raise UserError(f"two families are called {each.name}; rename your function")
    for name in wanted.templates:
        if name not in known and (":" in name or name.endswith(".py")):
            raise UserError(f"{name} is no template; give it as --family or in synth.families")
    _check_names("template", wanted.templates, list(known))
    _check_names("element", wanted.elements, get_args(Kind))
    named = [known[name] for name in wanted.templates] or [*_DOCUMENTS, *users]
    able = [each for each in named if _grants(each, wanted)]
    if not able:
        wishes = [f"{wanted.columns} columns"] * (wanted.columns is not None) + [*wanted.elements]
        others = ", ".join(name for name, each in known.items() if _grants(each, wanted))
        raise UserError(
            f"no {' or '.join(wanted.templates) or 'family of'} pages can have "
            f"{' and '.join(wishes)}; {f'try {others}' if others else 'ask for less'}"
        )
    return able


def _grants(each: Family, wanted: Wanted) -> bool:
    return wanted.columns in (None, *each.columns) and each.kinds.issuperset(wanted.elements)


def _check_names(what: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"there is no {what} called {name}; choose from {', '.join(known)}")
