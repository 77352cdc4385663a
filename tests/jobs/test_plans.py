"""What is refused before anything is sent, and what a model may plan."""

import json
from decimal import Decimal

import pytest

from kithmesh.api import Invalid, NewModel, Unavailable
from kithmesh.features.agents.jobs.parsing import from_json, from_yaml
from kithmesh.features.agents.jobs.plans import plan_of

from ..agents.helpers import endpoint
from ..vault.helpers import lay
from .helpers import leaves, plan, team_of


def step(id, **fields):
    return {"id": id, "skill": "a", **fields}


SECRET = {"x": {"text": "s", "sensitivity": "private"}}
REFUSED = [
    (plan(step("p", needs="q"), step("q", after="p")), "cycle: . waits for . waits for ."),
    (plan({"id": "g", "tasks": [step("p", needs="g")]}), "cycle"),
    (plan("a", "fly"), "for fly, nobody can offer you the skill 'fly'"),
    (plan(step("p"), step("q"), budget="2.99"), "budget of the plan is 2.99, and it needs 3"),
    (plan(step("p", budget="1")), "budget of p is 1, and it needs 1.5"),
    (plan({"id": "g", "budget": "2", "tasks": [step("p"), step("q")]}), "budget of g is 2"),
    (plan("a", "a"), "two steps or inputs are called 'a'"),
    (plan(step("p", needs="z")), "no step has that id"),
    (plan(step("p", inputs="z")), "no such input"),
    (plan({"id": "p"}), "needs a skill or else tasks"),
    (plan(step("p", to="carol")), "carol does not offer"),
    (plan({"id": "g", "hand_to": "any", "tasks": [step("p")]}), "a group with its skills"),
    (plan({"id": "g", "hand_to": "bob", "tasks": [step("p")]}, depth=0), "past the plan's depth"),
    (plan(step("p", inputs="x", to="bob"), inputs=SECRET), "x, which is private"),
    (plan(step("p", inputs="x"), inputs=SECRET, sensitivity="private"), "name its one worker"),
    (
        plan(step("p", inputs="x"), step("q", needs="p", sensitivity="public"), inputs={"x": "t"}),
        "q is given p, which is friends",
    ),
    (plan("a", budget="1,50"), "wrong at budget"),
    (plan("a", budget="0.0000001"), "6 decimal places"),
    (plan("a", budget="NaN"), "wrong at budget"),
    (plan(step("p", skil="a")), "tasks.0.skil"),
    (plan(*(step(f"s{n}") for n in range(201))), "at most 200"),
]


async def test_a_plan_that_cannot_run_is_refused_with_its_cause_and_nothing_is_written():
    async with team_of("bob", "carol") as team:
        await team.hire("bob", "a", "1.50")
        heads = dict(team["alice"].store.logs.heads)
        for bad, cause in REFUSED:
            with pytest.raises(Invalid, match=cause):
                await team["alice"].jobs.run(bad)
        preview = await team["alice"].jobs.preview(
            plan(step("p", budget="2"), {"id": "g", "tasks": [step("q"), step("r"), step("s")]})
        )
        assert [str(leaf.allotted) for leaf in leaves(preview.tasks)] == ["2", *["2.666666"] * 3]
        assert (preview.least, team["alice"].store.logs.heads) == (6, heads)


def test_a_file_is_read_exactly():
    yaml = "title: no\nbudget: 0.1\nstall: 2m\ninputs:\n  at: 12:30\n"
    yaml += "tasks:\n- id: 1\n  skill: a\n  needs:\n"
    read = plan_of(from_yaml(yaml))
    assert (read.title, read.budget, read.stall) == ("no", Decimal("0.1"), 120)
    assert read.inputs["at"].value == "12:30"
    text = json.dumps(plan("a", budget=0)).replace("0", "999999999999.999999")
    assert str(plan_of(from_json(text)).budget) == "999999999999.999999"
    for bad in ("a: 1\na: 2", "a: &x [1]\nb: *x", "a: [", "", "a: 1\n---\nb: 2", "[" * 5000):
        with pytest.raises(Invalid):
            from_yaml(bad)


async def test_a_worker_gets_its_own_inputs_and_only_what_it_is_cleared_for(tmp_path):
    async with team_of("bob", "carol") as team:
        alice = team["alice"]
        await team.hire("bob", "a", "1")
        await team.hire("carol", "a", "2")
        await alice.vault.use(lay(tmp_path / "v", {"n.md": "---\nx: hush\n---\nbrief%% hush %%"}))
        inputs = {"one": "uno", "two": "dos", "note": {"note": "n"}}
        with pytest.raises(Invalid, match="note, which is private"):
            await alice.jobs.run(plan(step("p", inputs="note"), inputs=inputs))
        await alice.vault.mark("n", "friends")
        await alice.contacts.set_rule("bob", "friends", "deny")
        steps = step("p", inputs=["one", "note"]), step("q", needs="p"), step("r", after="q")
        job = await team.run(*steps, inputs=inputs)
        assert team.workers(job) == {"p": ["carol"], "q": ["carol"], "r": ["bob"]}
        first = {"one": "uno", "note": "brief"}
        assert [task.args["inputs"] for _, task in team.given] == [first, {"p": f"a({first})"}, {}]
        for name in ("bob", "carol"):
            said = team[name].messages.conversation("alice").model_dump_json()
            assert not any(word in said for word in ("dos", "hush", "Leaflet"))


async def test_a_models_plan_is_checked_and_sets_no_terms():
    async with team_of("bob") as team:
        alice, asked = team["alice"], []
        await team.hire("bob", "a", "1")
        terms = {"budget": "3", "inputs": {"text": "a secret"}}
        with pytest.raises(Unavailable, match="no model"):
            await alice.jobs.decompose("Do it", terms)
        good = {"title": "T", "budget": "99", "tasks": [step("p", inputs=["text"], to="self")]}
        replies = [json.dumps(plan("fly")), f"Sure!\n```json\n{json.dumps(good)}\n```", *["no"] * 3]

        def model(body, _):
            asked.append(body["messages"][-1]["content"])
            return 200, {"choices": [{"message": {"content": replies.pop(0)}}]}

        with endpoint(model) as url:
            await alice.engines.set_model(NewModel(url=url, name="m"))
            preview = await alice.jobs.decompose("Do it", terms)
            with pytest.raises(Invalid, match="made no plan"):
                await alice.jobs.decompose("Do it", terms)
        assert "'fly'" in asked[1] and "a secret" not in str(asked)
        assert (preview.plan.budget, preview.plan.tasks[0].to, team.given) == (3, None, [])
        assert (await team.ended(await alice.jobs.run(preview.plan))).state == "completed"
