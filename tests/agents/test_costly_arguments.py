"""No schema and arguments hold a node up. Those here would take hours, if nothing stopped them."""

import random
import re
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, ConfigDict, Field

from kithmesh.api import Offer, Outgoing, tool
from kithmesh.api.testing import open_mesh
from kithmesh.features.agents.tasks import TaskDispatcher, Tasks

from ..helpers import PATIENCE, until
from .helpers import actions, endpoint

SLUG, AMBIGUOUS, BAD = "^([a-z]+-?)+$", "^(a|a)*$", "a" * 60 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
OBJECTS = [{"n": n} for n in range(20_000)]


def nested(leaf, wrap=lambda inner: [inner], depth=50):
    for _ in range(depth):
        leaf = wrap(leaf)
    return leaf


def doubling(keyword):
    return {"type": "array", keyword: [{"items": {"$ref": "#"}}] * 2}


LAUGHS = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(50)} | {"d50": {}}
# A schema, arguments that are refused, and arguments that are taken.
CASES = {
    "pattern": ({"properties": {"s": {"pattern": SLUG}}}, {"s": BAD}, {"s": "a-" * 5000}),
    "lookahead": ({"items": {"pattern": r"^(?=.*\d)(\w+\s?)*$"}}, ["1" + BAD], ["größe 1"]),
    "braces": ({"items": {"pattern": "^/u/{id}/a{2}$"}}, ["/u/1/aa"], ["/u/{id}/aa"]),
    "names": ({"propertyNames": {"pattern": SLUG}}, {BAD: 1}, {"a": 1}),
    "additional": (
        {"patternProperties": {SLUG: {}}, "additionalProperties": False},
        {BAD: 1},
        {"a": 1},
    ),
    "unevaluated": (
        {"allOf": [{"patternProperties": {SLUG: {}}}], "unevaluatedProperties": False},
        {BAD: 1},
        {"a": 1},
    ),
    "draft": (
        {"$schema": DRAFT_7, "pattern": SLUG, "items": {"$ref": "#"}},
        [[BAD]],
        [["a"]],
    ),
    "unique": ({"uniqueItems": True}, [*OBJECTS, {"n": 7.0}], [*OBJECTS, {"n": True}]),
}
SLOW_CASES = {
    "ambiguous": ({"items": {"pattern": AMBIGUOUS}}, [BAD], ["aa"]),
    "long": ({"items": {"pattern": r"\s+$"}}, [" " * 900_000 + "x"], ["x "]),
    "any": (doubling("anyOf"), nested(1), nested([])),
    "all": (doubling("allOf"), nested([]), [[]]),
    "laughs": ({"items": {"$ref": "#/$defs/d0"}, "$defs": LAUGHS}, [1], []),
    "endless": ({"items": {"$ref": "#/items"}}, [1], []),
    "many": (
        {"contains": {"type": "integer"}, "unevaluatedItems": False},
        [1] * 50_000 + ["x"],
        [1] * 50_000,
    ),
}


async def is_taken(mesh, args):
    call = await mesh["bob"].tasks.invoke("alice", "job", args, timeout=0)
    await mesh.settle()
    if (task := mesh["bob"].services[Tasks].now(call.id)).is_over:
        assert task.error.startswith("the arguments are wrong at $")
        return False
    async with mesh["alice"].services[TaskDispatcher].take("job") as taken:
        await mesh["alice"].tasks.finish(taken.id)
    return taken.args == args


@pytest.mark.parametrize(
    "case", [*CASES, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW_CASES)]
)
async def test_costly_arguments_are_refused_and_good_ones_taken(case):
    schema, bad, good = (CASES | SLOW_CASES)[case]
    async with open_mesh("alice", "bob") as mesh:
        await mesh["alice"].tools.offer("job", Offer(parameters=schema))
        assert [await is_taken(mesh, bad), await is_taken(mesh, good)] == [False, True]


@tool
async def echo(text: str):
    return text


async def test_one_callers_costly_calls_delay_nobody_else():
    async with open_mesh("alice", "bob", "carol", tools=[echo]) as mesh:
        alice, bob, carol = mesh.nodes
        await alice.tools.offer("job", Offer(parameters={"pattern": AMBIGUOUS}))
        calls = [await bob.tasks.invoke("alice", "job", BAD, timeout=0) for _ in range(30)]
        await until(lambda: len(alice.tasks.list().items) == len(calls))
        assert (await carol.tasks.invoke("alice", "echo", {"text": "hi"})).value == "hi"
        assert not alice.services[Tasks].now(calls[-1].id).is_over
        assert "too long" in (await bob.tasks.get(calls[0].id, wait=PATIENCE)).error


@pytest.mark.slow
async def test_a_flood_of_quick_checks_takes_turns_with_other_callers():
    async with open_mesh("alice", "bob", "carol", tools=[echo]) as mesh:
        alice, bob, carol = mesh.nodes
        call = Outgoing(to="alice", type="tool.invoke", body={"name": "echo", "args": {"text": 1}})
        await bob.messages.send_batch([call] * 200)
        await alice.store.engine.stepped.until(lambda: actions(alice, action="call"))
        assert (await carol.tasks.invoke("alice", "echo", {"text": "hi"})).value == "hi"
        await mesh.settle()
        done = actions(alice, action="call")
        assert (done.count("call.failed"), done[-1]) == (200, "call.failed")


class Sum(BaseModel):
    op: Literal["+"]
    of: "Sum | Product | int"


class Product(BaseModel):
    op: Literal["*"]
    of: "Sum | Product | int"


class Settings(BaseModel):
    model_config = ConfigDict(regex_engine="python-re")
    config: dict[Annotated[str, Field(pattern=SLUG)], int]


@tool
async def typed(
    term: Sum | Product | None = None,
    settings: Settings | None = None,
    word: Annotated[str, Field(pattern=re.compile(f"{SLUG}|!$"))] = "",
    line: Annotated[str, Field(pattern=SLUG)] = "a",
):
    return [type(term).__name__, settings and settings.config, word]


async def test_a_functions_own_types_keep_to_the_budget_too():
    def term(depth):
        return {"term": nested(1, lambda inner: {"op": "+", "of": inner}, depth)}

    async with open_mesh("alice", "bob", tools=[typed]) as mesh:

        async def call(args):
            return await mesh["bob"].tasks.invoke("alice", "typed", args)

        good = term(5) | {"settings": {"config": {"a": 1}}, "word": BAD}
        assert (await call(good)).value == ["Sum", {"a": 1}, BAD]
        for bad in (term(50), {"settings": {"config": {BAD: 1}}}, {"line": BAD}, {"line": "a\n"}):
            assert (await call(bad)).error.startswith("the arguments are wrong")


async def test_a_reference_to_a_server_is_never_fetched():
    asked = []
    with endpoint(lambda *request: asked.append(request)) as url:
        async with open_mesh("alice", "bob") as mesh:
            await mesh["alice"].tools.offer("job", Offer(parameters={"items": {"$ref": url}}))
            assert not await is_taken(mesh, [1]) and not asked


def random_value(draw, depth=2):
    kind = draw.randrange(3) if depth else 0
    inner = [random_value(draw, depth - 1) for _ in range(draw.randrange(4) if kind else 0)]
    if kind == 2:
        return {draw.choice(["a", "b", "ab"]): each for each in inner}
    return inner if kind else draw.choice([0, 1, 1.0, True, None, "a", "b", "1"])


def random_schema(draw, depth=3):
    def inner():
        return random_schema(draw, depth - 1)

    if not depth or draw.random() < 0.15:
        return draw.choice([True, False, {"type": "integer"}, {"pattern": "a"}])
    single = (
        "additionalProperties unevaluatedProperties unevaluatedItems items contains if then else"
    )
    makers = dict.fromkeys(single.split(), inner)
    makers |= dict.fromkeys(["allOf", "anyOf", "oneOf", "prefixItems"], lambda: [inner(), inner()])
    makers |= dict.fromkeys(
        ["properties", "patternProperties", "dependentSchemas"],
        lambda: {draw.choice("ab"): inner()},
    )
    makers |= {"uniqueItems": lambda: True, "$ref": lambda: "#/$defs/shared"}
    return {keyword: makers[keyword]() for keyword in draw.sample([*makers], 3)}


def test_the_budgeted_keywords_agree_with_the_librarys_own():
    from kithmesh.features.agents.tasks.arguments import checker_for

    draw, shared = random.Random(1), {"properties": {"a": True}, "prefixItems": [True]}
    for _ in range(600):
        schema = {"allOf": [random_schema(draw)], "$defs": {"shared": shared}}
        schema |= dict.fromkeys(["unevaluatedProperties", "unevaluatedItems"], draw.random() < 0.5)
        for value in (random_value(draw) for _ in range(5)):
            is_valid = Draft202012Validator(schema).is_valid(value)
            assert (checker_for(schema)(value) is None) == is_valid, (schema, value)
