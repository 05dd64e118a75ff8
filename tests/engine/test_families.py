from hypothesis import given
from hypothesis import strategies as st

from pagemill.engine.ingest.families import place_documents
from pagemill.engine.recipe import Splits

SPLITS = Splits(probe=0.3, eval=0.3)
names = st.sampled_from("abcdefgh")
splits = st.sampled_from(["train", "probe", "eval"])


@given(
    st.dictionaries(names, st.none() | splits),
    st.dictionaries(names, splits),
    st.lists(st.tuples(names, names)),
)
def test_no_tie_ever_joins_two_splits_and_no_place_changes(wanted, before, ties):
    known = {name: (name, split) for name, split in before.items()}
    ties = [(a, b) for a, b in ties if a in wanted and (b in wanted or b in known)]
    found = place_documents(wanted, known, ties, SPLITS)
    assert found.places.keys() | found.quarantined.keys() == wanted.keys()
    everywhere = known | found.places
    for a, b in ties:
        if a in found.places and b in everywhere:
            assert found.places[a][1] == everywhere[b][1]
    for name, place in found.places.items():
        assert place == known.get(name, place) and wanted[name] in (None, place[1])


@given(st.lists(st.tuples(names, names)))
def test_new_documents_alone_are_never_quarantined(ties):
    found = place_documents(dict.fromkeys("abcdefgh"), {}, ties, SPLITS)
    assert not found.quarantined
    assert all(found.places[a] == found.places[b] for a, b in ties)
