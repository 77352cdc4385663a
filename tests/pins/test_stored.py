"""Homes and peers keep every name that `stored.txt` holds."""

import pytest

from .stored import IN_SOURCE, PIN, facts_of_scenario, facts_of_source


@pytest.mark.slow
async def test_using_every_feature_stores_the_pinned_names(tmp_path):
    pinned = {each: names for each, names in PIN.read().items() if not each.startswith(IN_SOURCE)}
    PIN.check(await facts_of_scenario(tmp_path), pinned)


def test_the_names_that_the_scenario_does_not_reach_stand_in_the_source():
    pinned = {each: names for each, names in PIN.read().items() if each.startswith(IN_SOURCE)}
    PIN.check(facts_of_source(pinned), pinned)
