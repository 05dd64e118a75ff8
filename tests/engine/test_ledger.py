import pytest

from pagemill.engine.errors import UserError
from pagemill.engine.ledger import Fate, check_rejects, count_pages


def rejects(count, reason):
    return [Fate(f"{n}.pdf", None, "rejected", reason) for n in range(count)]


def test_a_lost_page_is_noticed():
    fates = [Fate("a", 1, "accept"), Fate("a", None, "pending", pages=4)]
    assert count_pages(5, fates)["pending"] == 4
    with pytest.raises(AssertionError):
        count_pages(6, fates)


def test_mostly_damaged_input_stops_the_run_but_other_kinds_of_file_do_not():
    check_rejects(rejects(3, "unreadable"), opened=4, usable=1, max_share=0.5)
    check_rejects(rejects(90, "unsupported"), opened=100, usable=10, max_share=0.5)
    with pytest.raises(UserError, match="90 of 100 inputs"):
        check_rejects(rejects(90, "unreadable"), opened=100, usable=10, max_share=0.5)
    with pytest.raises(UserError, match=r"no input page is usable \(2 blank"):
        check_rejects(rejects(2, "blank"), opened=2, usable=0, max_share=0.5)
