"""A run as one self-contained page, whose size does not grow with the store."""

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


def write_report(store: Store, run: Run) -> None:
    store.create(run.report, run_html(store, gather(store, run), "../../").encode())


def run_html(store: Store, facts: Facts, root: str | None) -> str:
    """`root` is the way from the page to the store, for links. Without one they are only named."""
    run = facts.run
    cards = choose_cards(store, run.examples)
    judged = run.self_judge.examples if run.self_judge else ()
    diagnoses = [each.diagnosis for each in run.rounds]
    if run.diagnosis and not diagnoses:
        diagnoses = [from_weights(run.diagnosis)]
    return render(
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
        cards=cards,
        maths=typeset(formulas_of(cards)),
        pieces=pieces,
        table_rows=table_rows,
        exhibits=run_exhibits(store, [e for e in judged if is_kept(store, e.page, e.pairing)]),
    )
