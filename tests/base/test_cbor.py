import pytest

from kithmesh.base import cbor
from kithmesh.base.errors import Malformed


@pytest.mark.parametrize(
    "encoded",
    [
        pytest.param("0101", id="trailing bytes"),
        pytest.param("a2616101616102", id="a repeated key"),
        pytest.param("a10101", id="a key that is not text or bytes"),
        pytest.param("9f01ff", id="indefinite length"),
        pytest.param("d8236161", id="a regex"),
        pytest.param("d81c81d81d00", id="a cycle"),
        pytest.param("d9ffff01", id="an unknown tag"),
        pytest.param("81" * 100 + "01", id="deep nesting"),
        pytest.param("9b7fffffffffffffff", id="a huge announced length"),
        pytest.param("62fffe", id="bad UTF-8"),
        pytest.param("c201", id="a bignum without bytes"),
        pytest.param("", id="nothing"),
    ],
)
def test_refuses(encoded):
    with pytest.raises(Malformed):
        cbor.decode(bytes.fromhex(encoded))


def test_keeps_what_json_can_hold():
    value = {"a": [1, -(2**70), 0.5, None, True, "é" * 5000], "b": b"\0"}
    assert cbor.decode(cbor.encode(value)) == value


@pytest.mark.parametrize("value", [True, -1, 1 << 63, 1.0, "1"])
def test_a_whole_number_is_nothing_else(value):
    with pytest.raises(Malformed):
        cbor.uint(value)
