from pagemill.engine.ledger import Fate, amended


def test_only_pending_pages_change_and_a_files_row_gives_up_its_undrawn_ones():
    ledger = [
        Fate("a", 1, "rejected", "forgotten"),
        Fate("a", 2, "pending", "max_pages"),
        Fate("a", None, "pending", "max_pages", pages=3),
        Fate("b", None, "pending", "max_pages"),
    ]
    later = [Fate(*at, "accept") for at in (("a", 1), ("a", 2), ("a", 3), ("b", 1), ("new", 1))]
    found = amended(ledger, later)
    assert set(found) == {ledger[0], *later[1:4], Fate("a", None, "pending", "max_pages", pages=2)}
    assert amended(found, later) == found
