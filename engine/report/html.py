"""A run as one self-contained page, whose size does not grow with the store."""

from collections.abc import Callable

from markupsafe import Markup

from pagemill.engine.errors import one_line
from pagemill.engine.report.advice import next_steps, outcome
from pagemill.engine.report.agreement import BANDS
from pagemill.engine.report.coverage import coverage_tables
from pagemill.engine.report.curves import loss_curve
from pagemill.engine.report.diagnosis import from_weights, overview
from pagemill.engine.report.facts import OUTCOMES, Facts, funnel, gather
from pagemill.engine.report.gallery import choose_cards, formulas_of, is_kept, pieces, table_rows
from pagemill.engine.report.judged import run_exhibits
from pagemill.engine.report.maths import typeset
from pagemill.engine.report.pages import render
from pagemill.engine.report.summary import night_rows, support_text
from pagemill.engine.run import Run
from pagemill.engine.store import Store

_NOTICE = Markup('<!doctype html><meta charset="utf-8"><p>The report {}.')


def write_report(store: Store, run: Run) -> str:
    """Gives the fault that left it empty, if any: none may cost a finished run its result."""
    try:
        page, fault = run_html(store, gather(store, run), "../../"), ""
    except Exception as error:  # noqa: BLE001
        fault = f"failed ({_said(error)}); pagemill report --run {run.id} tries again"
        page = _encoded(_NOTICE.format(fault))
    store.create(run.report, page)
    return fault


def run_html(store: Store, facts: Facts, root: str | None) -> bytes:
    """`root` is the way from the page to the store, for links. Without one they are only named."""
    run = facts.run
    diagnoses = [each.diagnosis for each in run.rounds]
    if run.diagnosis and not diagnoses:
        diagnoses = [from_weights(run.diagnosis)]
    page = render(
        "report.html",
        run=run,
        facts=facts,
        store=store,
        root=root,
        outcome=list(outcome(facts)),
        advice=next_steps(store, facts),
        night=list(night_rows(store, run)),
        funnel=funnel(facts),
        outcomes=OUTCOMES,
        bands=BANDS,
        coverage=list(coverage_tables(facts.offer.coverage)) if facts.offer else [],
        loss_curve=loss_curve,
        diagnoses=[*map(overview, diagnoses)],
        support_text=support_text,
        gallery=_pictures(_gallery, store, run),
        exhibits=_pictures(_exhibits, store, run),
    )
    return _encoded(page)


def _gallery(store: Store, run: Run) -> str:
    if not (cards := choose_cards(store, run.examples)):
        return ""
    helpers = {"outcomes": OUTCOMES, "pieces": pieces, "table_rows": table_rows}
    return render("gallery.html", cards=cards, maths=typeset(formulas_of(cards)), **helpers)


def _exhibits(store: Store, run: Run) -> str:
    judged = run.self_judge.examples if run.self_judge else ()
    exhibits = run_exhibits(store, [e for e in judged if is_kept(store, e.page, e.pairing)])
    return render("exhibits.html", exhibits=exhibits) if exhibits else ""


def _pictures(part: Callable[[Store, Run], str], store: Store, run: Run) -> Markup:
    """These rest on documents and on a browser, and the figures should not fall with them."""
    try:
        return Markup(part(store, run))
    except Exception as error:  # noqa: BLE001
        return Markup('<p class="note">These could not be shown ({}).</p>').format(_said(error))


def _said(error: Exception) -> str:
    return f"{type(error).__name__}: {one_line(error)[:300]}"


def _encoded(page: str) -> bytes:
    return page.encode(errors="backslashreplace")  # a store's path need not be UTF-8
