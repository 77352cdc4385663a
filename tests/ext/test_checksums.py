import random
import zlib

import pytest

from kithmesh.ext import add_checksums, strip_checksums


@pytest.mark.parametrize("prefix", [b"", b"prefix"])
def test_rows_end_in_the_crc_of_zlib(prefix):
    rng = random.Random(0)
    rows = [(rng.randbytes(rng.randrange(40)), rng.randbytes(size)) for size in (*range(99), 9999)]
    stored = add_checksums(iter(rows), prefix)
    assert stored == [
        (prefix + key, value + zlib.crc32(prefix + key + value).to_bytes(4, "little"))
        for key, value in rows
    ]
    assert strip_checksums(stored, len(prefix)) == rows


def test_a_row_with_any_bit_flipped_or_cut_short_is_refused():
    whole = b"".join(*add_checksums([(b"key", b"a value of some length")], b""))
    flipped = ((int.from_bytes(whole) ^ 1 << n).to_bytes(len(whole)) for n in range(8 * len(whole)))
    for data in (*flipped, *(whole[:size] for size in range(len(whole)))):
        with pytest.raises(ValueError, match="checksum"):
            strip_checksums([(data[:3], data[3:])], 0)
