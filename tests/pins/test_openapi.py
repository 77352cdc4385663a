"""The HTTP API keeps everything that `openapi.txt` holds."""

import json

import pytest

from .openapi import PIN, document, facts

SEND, RECENT = "/v1/messages POST", "/v1/messages GET"


@pytest.fixture(scope="module")
def text():
    return json.dumps(document())


def test_the_openapi_document_keeps_what_is_pinned(text):
    PIN.check(facts(json.loads(text), PIN.read()))


def moved(before, after):
    pinned = facts(json.loads(before), {})
    return PIN.moved(pinned, facts(after, pinned))


def test_additions_and_new_prose_pass(text):
    changed = json.loads(text)
    recent = changed["paths"]["/v1/messages"]["get"]
    recent["description"] = "Other words."
    recent["parameters"].insert(0, {"name": "new", "in": "query", "schema": {"type": "string"}})
    changed["paths"]["/v1/new"] = {"get": recent}
    changed["components"]["schemas"]["Outgoing"]["properties"]["new"] = {"type": "string"}
    assert moved(text, changed) == []


def test_each_change_is_named(text):
    changed = json.loads(text)
    messages, schemas = changed["paths"]["/v1/messages"], changed["components"]["schemas"]
    del messages["post"]
    limit = next(each for each in messages["get"]["parameters"] if each["name"] == "limit")
    limit["schema"]["default"] = 5
    schemas["Outgoing"]["properties"]["new"] = {"type": "string"}
    schemas["Outgoing"]["required"].append("new")
    assert sorted(moved(text, changed)) == [
        f"{RECENT}: query limit: was `optional integer(default: 100, maximum: 1000, minimum: 1)`,"
        " and is `optional integer(default: 5, maximum: 1000, minimum: 1)`",
        f"{SEND}: is gone",
        "schema Outgoing: .new: is new and breaks callers: `required string`",
    ]


def test_a_schema_named_by_its_module_is_compared_by_structure(text):
    unnamed = text.replace('/Outgoing"', '/kithmesh__a"').replace('"Outgoing":', '"kithmesh__a":')
    for name in ("kithmesh__b", "Renamed"):
        changed = json.loads(unnamed.replace("kithmesh__a", name))
        assert moved(unnamed, changed) == []
        del changed["components"]["schemas"][name]["properties"]["to"]
        assert any(
            line.startswith(f"{SEND}: body > to: is gone") for line in moved(unnamed, changed)
        )
