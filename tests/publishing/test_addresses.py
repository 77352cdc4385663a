"""The addresses of pages."""

import pytest

from kithmesh.api import Invalid
from kithmesh.features.social.publishing.urls import parse


@pytest.mark.parametrize("who", ["a" * 500_000, "a/" + "b" * 500_000], ids=["author", "path"])
def test_a_long_address_that_does_not_fit_is_refused_without_backtracking(who):
    """A pattern that tried each split of it would take hours."""
    with pytest.raises(Invalid):
        parse(f"kith://{who}?\nx")
