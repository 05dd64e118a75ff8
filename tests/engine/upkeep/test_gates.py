"""The gates, over nights whose ledgers and votes are written by hand."""

from datetime import UTC, datetime

import pytest

from pagemill.engine.document import Case, Ref, Voter
from pagemill.engine.errors import UserError
from pagemill.engine.ledger import Fate, count_pages
from pagemill.engine.review.cases import write_cases
from pagemill.engine.run import Run, record_run, write_ledger
from pagemill.engine.upkeep.gates import check_night, recall
from pagemill.engine.upkeep.settings import Refresh


def pages(name, count, fate="accept"):
    return {f"{name}{number}": fate for number in range(count)}


CORPUS = pages("old", 900) | pages("hard", 100, "review")


def built(store, corpus, folder="in"):
    fates, cases = [], []
    for name, fate in corpus.items():
        source, ref = f"{folder}/{name}", Ref(name, "shard", name)
        if fate in ("accept", "review"):
            fates.append(Fate(source, 1, fate))
            cases.append(Case(name, source, 1, ref, ref, (Voter("a", "dots", ref),), fate))
        else:
            fates.append(Fate(source, 1, "accept" if fate == "reviewed" else "rejected", fate))
    run = Run(max_pages=1, pages=count_pages(len(fates), fates), releases=["r"])
    write_cases(store, cases)
    write_ledger(store, run, fates)
    return run


@pytest.fixture
def night(store):
    def night(corpus, accept=None, folder="in", **settings):
        past = recall(store, accept)
        run = built(store, corpus, folder)
        run.night = check_night(store, Refresh(**settings), run, past, datetime.now(UTC))
        record_run(store, run)
        return run

    return night


@pytest.mark.parametrize(
    ("fate", "setting"), [("corrupt", "max_reject_share"), ("review", "max_agreement_fall")]
)
def test_a_bad_batch_stays_held_however_much_that_is_good_surrounds_it(night, fate, setting):
    assert not night(CORPUS).night.held
    spoilt = CORPUS | pages("bad", 8, fate) | pages("fine", 2)
    first = night(spoilt)
    (why,) = first.night.held
    assert setting in why and first.id in why
    assert night(spoilt).night.held == [why]
    assert night(spoilt | pages("later", 500)).night.held == [why]
    assert not night(CORPUS | pages("fine", 2) | pages("later", 500)).night.held


def test_accepting_a_night_clears_its_pages_for_good_and_no_others(night):
    night(CORPUS)
    spoilt = CORPUS | pages("bad", 8, "review")
    held = night(spoilt)
    (why,) = night(spoilt | pages("worse", 5, "corrupt"), accept=held.id).night.held
    assert "5 of the 5" in why
    last = night(spoilt).night
    assert not last.held and (last.standard.agreed, last.standard.voted) == (900, 1000)


def test_only_a_held_night_can_be_accepted(night):
    passed = night(CORPUS)
    for name in (passed.id, "true", "../x"):
        with pytest.raises(UserError, match="not a held night"):
            night(CORPUS, accept=name)


def test_reviewing_the_disputed_pages_lifts_the_hold(night):
    night(CORPUS)
    assert night(CORPUS | pages("bad", 8, "review")).night.held
    assert not night(CORPUS | pages("bad", 8, "reviewed")).night.held


def test_one_bad_file_is_chance_but_one_each_night_is_not(night):
    night(CORPUS)
    assert not night(CORPUS | pages("bad", 1, "corrupt")).night.held
    assert night(CORPUS | pages("bad", 2, "corrupt")).night.held
    assert night(CORPUS | pages("bad", 2, "corrupt")).night.held


def test_a_small_corpus_does_not_dilute_a_night_either(night):
    assert not night(pages("old", 10)).night.held
    assert night(pages("old", 10) | pages("bad", 3, "corrupt")).night.held


def test_copies_and_blank_pages_are_no_damage(night):
    assert not night(CORPUS | pages("copy", 900, "duplicate"), max_reject_share=0.0).night.held


def test_moved_files_are_not_new(night):
    night(CORPUS)
    moved = night(CORPUS | pages("bad", 8, "review"), folder="elsewhere").night
    assert moved.new_pages == 8 and moved.held


def test_a_store_from_pagemill_run_is_the_standard(store, night):
    record_run(store, built(store, CORPUS))
    assert night(CORPUS | pages("bad", 8, "review")).night.held


def test_losing_most_of_the_corpus_is_held_until_it_is_back_or_accepted(night):
    night(CORPUS)
    assert "max_lost_share" in night(pages("old", 100)).night.held[0]
    back = night(CORPUS).night
    assert not back.held and not back.new_pages
    assert not night(pages("old", 100), accept=night(pages("old", 100)).id).night.held
