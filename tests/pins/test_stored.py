"""Homes and peers keep every name that `stored.txt` holds."""

import pytest

from .stored import (
    DECLARED,
    IN_SOURCE,
    PIN,
    facts_of_declarations,
    facts_of_scenario,
    facts_of_source,
)


def pinned_under(start):
    return {subject: names for subject, names in PIN.read().items() if subject.startswith(start)}


@pytest.mark.slow
async def test_using_every_feature_stores_the_pinned_names(tmp_path):
    others = pinned_under((IN_SOURCE, DECLARED))
    pinned = {subject: names for subject, names in PIN.read().items() if subject not in others}
    PIN.check(await facts_of_scenario(tmp_path), pinned)


def test_features_declare_the_pinned_streams_and_types():
    PIN.check(facts_of_declarations(), pinned_under(DECLARED))


def test_the_names_that_the_scenario_does_not_reach_stand_in_the_source():
    pinned = pinned_under(IN_SOURCE)
    PIN.check(facts_of_source(pinned), pinned)
