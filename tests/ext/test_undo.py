from hypothesis import given
from hypothesis import strategies as st

from kithmesh import ext
from kithmesh.base import cbor

json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=8,
)


@given(json)
def test_a_value_is_read_as_it_was_written_however_short_its_floats_are(value):
    for row in (ext.check_body(value), cbor.encode(value, canonical=True)):
        assert repr(ext.row_value(row)) == repr(cbor.decode_trusted(row))


@given(st.lists(st.binary(max_size=60), min_size=1, max_size=6), st.data())
def test_an_undo_row_gives_back_the_old_values(pieces, data):
    values = st.none() | st.lists(st.sampled_from(pieces), max_size=30).map(b"".join)
    before, after = ({key: data.draw(values) for key in (b"a", b"b")} for _ in range(2))
    assert after | ext.undone(ext.undo_of(before, after), after.get) == before
