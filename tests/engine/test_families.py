from hypothesis import given
from hypothesis import strategies as st

from pagemill.engine.ingest.families import group_twins, place_documents
from pagemill.engine.recipe import Splits

SPLITS = Splits(probe=0.3, eval=0.3)
names = st.sampled_from("abcdefgh")
splits = st.sampled_from(["train", "probe", "eval"])
pages = st.dictionaries(names, st.sets(st.sampled_from("ABCDEFGH"), max_size=3))


@given(st.dictionaries(names, st.none() | splits), st.dictionaries(names, splits), pages)
def test_no_page_is_ever_in_two_splits_and_no_place_changes(wanted, before, pages):
    past = [(name.upper(), name, (name, split)) for name, split in before.items()]
    found = place_documents(wanted, pages, past, SPLITS)
    assert found.places.keys() | found.quarantined.keys() == wanted.keys()
    seen = {page: place[1] for page, _, place in past}
    for name, (family, split) in found.places.items():
        assert all(seen.setdefault(page, split) == split for page in pages.get(name, ()))
        assert wanted[name] in (None, split)
        assert name not in before or (family, split) == (name, before[name])


@given(pages)
def test_new_documents_alone_are_never_quarantined(pages):
    found = place_documents(dict.fromkeys(pages), pages, [], SPLITS)
    assert not found.quarantined
    assert all(
        found.places[a] == found.places[b] for a in pages for b in pages if pages[a] & pages[b]
    )


def test_twins_of_twins_show_one_page():
    assert [*map(group_twins([("d", "c"), ("b", "c"), ("e", "f")]), "abcdef")] == [*"abbbee"]
