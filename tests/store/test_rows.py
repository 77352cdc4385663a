import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kithmesh.store.database import Database
from kithmesh.store.projections import Rows

keys = st.lists(st.sampled_from([b"\0", b"a", b"b"]), min_size=1, max_size=8).map(b"".join)


@pytest.fixture
def table(tmp_path):
    database = Database(tmp_path / "rows", ["rows"], 1, "", durable=False)
    with database.write() as txn:
        yield txn["rows"]
    database.close()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=500)
@given(st.lists(st.tuples(keys, st.none() | st.binary(max_size=2))), keys, keys)
def test_long_keys_behave_like_a_sorted_dictionary(table, writes, start, end):
    stored, model = Rows(table, 2), {}
    for key, value in writes:
        stored.write({key: value})
        model[key] = value
    assert {key: stored.get(key) for key in model} == model
    expected = sorted((k, v) for k, v in model.items() if v is not None and start <= k < end)
    assert list(stored.between(start, end)) == expected
    assert list(stored.between(start, end, reverse=True)) == expected[::-1]
    for key in model:
        stored.write({key: None})
    assert table.keys() == []
