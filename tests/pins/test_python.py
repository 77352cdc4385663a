"""The Python API keeps everything that `python.txt` holds."""

import pytest

from .python import PIN, facts


async def test_the_documented_names_keep_their_signatures(tmp_path):
    PIN.check(await facts(PIN.read(), tmp_path / "home"))


@pytest.mark.parametrize(
    ("present", "is_kept"),
    [
        ("def(a, b=, new=, *, c=, other=)", True),
        ("def(a, new=, b=, *, c=)", False),
        ("def(a, b=, *, c=, new)", False),
        ("def(a, *, b=, c=)", False),
        ("def(a, b, *, c=)", False),
        ("def(a, b=)", False),
        ("async def(a, b=, *, c=)", False),
    ],
)
def test_only_optional_parameters_that_move_no_other_may_be_added(present, is_kept):
    assert PIN.keeps("def(a, b=, *, c=)", present) == is_kept
