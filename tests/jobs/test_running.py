"""Assigning, the budget, and what goes wrong on the way."""

from decimal import Decimal

import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from kithmesh.api import Conflict, Forbidden, Invalid, Joining, Skill
from kithmesh.features.agents.jobs import Jobs, Membership, decisions, ledger, protocol
from kithmesh.features.agents.jobs.values import Award
from kithmesh.features.agents.tasks import Tasks
from kithmesh.store import Channel

from ..agents.helpers import actions, held, hire, mail
from ..helpers import until
from .helpers import fails, hangs, plan, team_of, waits_for


def award(skill, price, **more):
    terms = {"skill": skill, "price": price, "sensitivity": "public", **more}
    return {"title": "t", "description": "", "args": {"inputs": {}}, "job": terms}


async def answer_to(team, asker, body, to="bob/a"):
    sent = await team[asker].messages.send(to, "task.request", body)
    await team.mesh.settle()
    task = await team[asker].tasks.get(sent.id, wait=30)
    return task.error or task.state


async def test_a_node_works_only_once_joined_for_direct_contacts_and_at_its_price():
    async with team_of("bob", "carol") as team:
        alice, bob = team["alice"], team["bob"]
        with pytest.raises(Invalid, match="kith job join"):
            await bob.membership.offer("a", Skill(price=1))
        await team.hire("bob", "a", "2", floor="1", description="To French", capacity=2)
        (offer,) = alice.market.providers("FRENCH").items
        assert (offer.alias, offer.price, offer.capacity) == ("bob", 2, 2)
        assert await answer_to(team, "alice", award("a", "2")) == "completed"
        assert "below their price" in await answer_to(team, "alice", award("a", "1"))
        assert "no bid" in await answer_to(team, "alice", award("a", "1", bid="0" * 64))
        assert "do not offer" in await answer_to(team, "alice", award("b", "9"))
        assert not (await alice.tasks.invoke("bob", "a")).ok

        await bob.contacts.update("carol", trust="referred")
        assert "take no work" in await answer_to(team, "carol", award("a", "2"))
        await bob.membership.leave()
        assert "take no work" in await answer_to(team, "alice", award("a", "2"))
        assert (alice.market.providers().items, len(team.given)) == ([], 1)


async def test_work_goes_by_load_and_a_busy_worker_is_asked_again():
    async with team_of("bob", "carol", "dave") as team:
        go = trio.Event()
        for name in ("bob", "carol"):
            await team.hire(name, "a", "1", waits_for(go), capacity=1)
        other = await team["dave"].jobs.run(plan({"id": "x", "skill": "a", "to": "carol"}))
        await until(lambda: team.given)
        job = await team["alice"].jobs.run(plan(*({"id": id, "skill": "a"} for id in "pqr")))

        def errors():
            return [
                a.error for e in team["alice"].services[Jobs].now(job.id).tasks for a in e.awards
            ]

        await until(lambda: "rejected: they are busy" in errors())
        assert len(team.given) == 2
        go.set()
        job = await team.ended(job)
        assert (job.state, job.ledger.spent, len(team.given)) == ("completed", 3, 4)
        assert (await team.ended(other, "dave")).state == "completed"
        assert [p.bad for p in team["alice"].market.providers().items] == [0, 0]


async def test_a_stalled_worker_is_canceled_and_replaced_and_its_late_result_is_nothing():
    async with team_of("bob", "carol") as team:
        alice = team["alice"]
        await team.hire("bob", "a", "1", hangs)
        await team.hire("carol", "a", "2.25")
        job = await alice.jobs.run(plan("a", stall=1))
        (leaf,) = await until(
            lambda: (t := alice.services[Jobs].now(job.id).tasks)[0].progress and t
        )
        assert (leaf.state, leaf.progress, leaf.fraction) == ("working", "half of it", 0.5)
        assert alice.services[Jobs].now(job.id).ledger.reserved == 1
        job = await team.ended(job)
        assert (team.workers(job), job.ledger.spent) == ({"a": ["bob", "carol"]}, Decimal("2.25"))
        first = leaf.awards[0].task
        assert team["bob"].services[Tasks].now(first).state == "canceled"

        report, late = await alice.jobs.report(job.id), {"status": "completed", "payload": "late"}
        await team["bob"].messages.send("alice", "task.result", late, in_reply_to=first)
        await team["bob"].messages.send("alice", "task.result", late)
        second = job.tasks[0].awards[1].task
        await team["carol"].messages.send("alice", "task.result", late, in_reply_to=second)
        await team.mesh.settle()
        assert (alice.services[Jobs].now(job.id), await alice.jobs.report(job.id)) == (job, report)
        assert [each for each in actions(alice) if each.startswith("chain.")] == [
            f"chain.{each}"
            for each in ("created", "awarded", "released", "awarded", "charged", "completed")
        ]


async def test_a_result_that_asks_for_more_is_not_taken_and_its_dependents_are_skipped():
    async def greedy(node, task):
        body = {"status": "completed", "payload": "x", "cost": "1.01"}
        await node.messages.send("alice", "task.result", body, in_reply_to=task.id)

    async with team_of("bob") as team:
        await team.hire("bob", "a", "1", greedy)
        await team.hire("bob", "b", "1")
        job = await team.run("a", "b", {"id": "c", "skill": "b", "needs": "a"})
        assert [each.state for each in job.tasks] == ["failed", "completed", "skipped"]
        assert (job.state, job.ledger.spent, "more than was reserved" in job.error) == (
            "failed",
            1,
            True,
        )
        assert (await team["alice"].jobs.report(job.id)).missing == ["a: failed", "c: skipped"]


async def test_one_who_is_away_is_waited_for_until_the_deadline():
    async with team_of("bob") as team:
        await team.hire("bob", "a", "1")
        team.mesh.partition("bob")
        patient = await team["alice"].jobs.run(plan("a", stall=1, assign="bid", round_time=1))
        hasty = await team.run("a", stall=1, deadline=2)
        assert (hasty.error, hasty.ledger.available, team.workers(hasty)) == (
            "its deadline passed",
            10,
            {"a": ["bob"]},
        )
        await team.mesh.restart("alice")
        team.mesh.heal()
        assert (await team.ended(patient)).state == "completed"
        assert len(team.given) == 1


async def bidders(team):
    await team.hire("bob", "a", "2", floor="1.85")
    await team.hire("carol", "a", "3", floor="1")


async def test_bidders_undercut_each_other_for_three_rounds_and_the_reason_is_kept():
    async with team_of("bob", "carol") as team:
        await bidders(team)
        (leaf,) = (job := await team.run("a", assign="bid")).tasks
        assert [(str(bid.price), bid.round) for bid in leaf.bids] == [("1.85", 3), ("1.9", 2)]
        assert (team.workers(job), str(job.ledger.spent)) == ({"a": ["bob"]}, "1.85")
        assert leaf.awards[0].reason.startswith("best of 2 bids, from round 3, by score")
        assert (await team.run("a", assign="bid", rounds=1)).ledger.spent == 2
        assert team["carol"].messages.conversation("alice").items == []


async def test_a_bid_that_is_late_repeated_unasked_or_too_high_changes_nothing():
    async with team_of("bob", "carol", "dave") as team:
        alice = team["alice"]
        await bidders(team)
        team.mesh.partition("bob", "carol")
        job = await alice.jobs.run(plan("a", assign="bid", rounds=1, round_time=1))
        calls = await until(
            lambda: (b := alice.services[Jobs].state(job.id).works["a"].bidding) and b.calls
        )

        async def bid(name, call, price):
            channel = Channel.between(alice.address, team[name].address)
            said = protocol.Quote(price=price, lasts=600, free=1)
            post = protocol.MARKET.post(channel, said)
            await team[name].store.write(post._replace(reply_to=bytes.fromhex(call)))

        await bid("dave", calls[team["bob"].address], "0.1")
        team.mesh.partition("bob")
        await until(lambda: alice.services[Jobs].now(job.id).state == "completed")
        await bid("carol", calls[team["carol"].address], "0.1")
        team.mesh.heal()
        job = await team.ended(job)
        assert ([bid.price for bid in job.tasks[0].bids], job.ledger.spent) == ([3], 3)

        job = await team.run("a", assign="bid", rounds=1, budget="2.5")
        assert ([bid.price for bid in job.tasks[0].bids], team.workers(job)) == (
            [2],
            {"a": ["bob"]},
        )


async def test_a_bid_that_has_expired_is_not_awarded():
    async with team_of("bob", "carol") as team:
        await bidders(team)
        await team["bob"].membership.join(Joining(bids_last=1))
        team.mesh.partition("carol")
        job = await team["alice"].jobs.run(plan("a", assign="bid", rounds=1, round_time=2))
        await until(lambda: team["alice"].services[Jobs].state(job.id).works["a"].auctions == 2)
        assert team.given == []


async def short_of_budget(team, rebalance, budget):
    """b is allotted 2, and once bob has failed it costs 3. a leaves 1 of its 2 unspent."""
    await team.hire("bob", "a", "1")
    await team.hire("bob", "b", "1", fails)
    await team.hire("carol", "b", budget)
    tasks = "a", {"id": "b", "skill": "b", "after": "a"}
    return await team["alice"].jobs.run(plan(*tasks, budget="4", rebalance=rebalance))


@pytest.mark.parametrize(
    ("rebalance", "price", "state", "spent"),
    [("auto", "3", "completed", 4), ("auto", "3.01", "failed", 1), ("never", "3", "failed", 1)],
)
async def test_auto_moves_what_is_unspent_and_never_does_not(rebalance, price, state, spent):
    async with team_of("bob", "carol") as team:
        job = await team.ended(await short_of_budget(team, rebalance, price))
        assert (job.state, job.ledger.spent, job.ledger.ceiling) == (state, spent, 4)
        assert team["alice"].approvals.list(all=True).items == []


@pytest.mark.parametrize(
    ("price", "answer", "state", "ceiling"),
    [
        ("3", "approve", "completed", 4),
        ("3.5", "approve", "completed", 4.5),
        ("3", "refuse", "failed", 4),
        ("3", "cancel", "canceled", 4),
    ],
)
async def test_manual_asks_the_owner(price, answer, state, ceiling):
    async with team_of("bob", "carol") as team:
        alice, job = team["alice"], await short_of_budget(team, "manual", price)
        (asked,) = await until(lambda: alice.approvals.list().items)
        assert ("raises the ceiling to 4.5" in asked.reason) == (ceiling > 4)
        assert alice.services[Jobs].now(job.id).tasks[1].state == "waiting"
        with pytest.raises(Invalid):
            await alice.jobs.raise_budget(job.id, "3.9")
        await (
            alice.jobs.cancel(job.id)
            if answer == "cancel"
            else getattr(alice.approvals, answer)(asked.id)
        )
        job = await team.ended(job)
        assert (job.state, job.ledger.ceiling, alice.approvals.list().items) == (state, ceiling, [])
        with pytest.raises(Conflict):
            await alice.jobs.raise_budget(job.id, "9")


def group(*tasks, **fields):
    return {"id": "g", "hand_to": "bob", "tasks": [*tasks], **fields}


async def chain(team, do=None):
    """Alice knows only bob, who knows carol, who knows dave."""
    for one, other in (("alice", "carol"), ("alice", "dave"), ("bob", "dave")):
        await team[one].contacts.update(other, trust="public")
    for name in ("bob", "carol"):
        await team[name].membership.join(Joining(orchestrate=True))
    await team.hire("carol", "a", "1")
    await team.hire("dave", "b", "0.25", do)
    inner = {"id": "h", "hand_to": "any", "tasks": [{"id": "q", "skill": "b", "needs": "p"}]}
    return group({"id": "p", "skill": "a", "inputs": "x"}, inner, budget="6")


async def test_a_group_is_handed_on_under_a_narrower_mandate_and_costs_what_it_spent():
    async with team_of("bob", "carol", "dave") as team:
        handed, inputs = await chain(team), {"x": "uno", "y": "dos"}
        with pytest.raises(Invalid, match="past the plan's depth"):
            await team["alice"].jobs.run(plan(handed, inputs=inputs, depth=1))
        job = await team.run(handed, inputs=inputs)
        assert (job.state, job.tasks[0].awards[0].price, str(job.ledger.spent)) == (
            "completed",
            6,
            "1.25",
        )
        plans = [
            team[n].services[Jobs].created(team[n].jobs.list().items[0].id).plan
            for n in ("bob", "carol")
        ]
        assert [(p.budget, p.depth, [*p.inputs]) for p in plans] == [
            (6, 1, ["x"]),
            (2.625, 0, ["p"]),
        ]
        sections = (await team["alice"].jobs.report(job.id)).sections
        assert [(s.path, s.worker) for s in sections] == [
            (["g", "p"], team["bob"].address),
            (["g", "h", "q"], team["bob"].address),
        ]
        assert sections[1].text == f"b({ {'p': sections[0].text} })"


async def test_cancelling_reaches_the_whole_tree():
    async with team_of("bob", "carol", "dave") as team:
        alice = team["alice"]
        job = await alice.jobs.run(plan(await chain(team, hangs), inputs={"x": "uno"}))
        await until(
            lambda: "half of it" in (alice.services[Jobs].now(job.id).tasks[0].progress or "")
        )
        with pytest.raises(Forbidden):
            await team["bob"].jobs.raise_budget(team["bob"].jobs.list().items[0].id, "99")
        phone = await team.mesh.add("alice/phone")
        team.mesh.partition("alice")
        assert (await phone.jobs.cancel(job.id)).ledger.available == 10
        await team.mesh.settle()
        assert team["dave"].services[Tasks].now(team.given[-1][1].id).state == "canceled"
        assert [team[n].jobs.list().items[0].state for n in ("bob", "carol")] == ["canceled"] * 2


async def test_a_handed_plan_can_name_nothing_of_its_orchestrators():
    async with team_of("bob") as team:
        await team.hire("bob", "a", "1")
        await team["bob"].membership.join(Joining(orchestrate=True))
        own = (await team["bob"].files.add(b"mine")).id

        async def handing(price="5", **terms):
            args = plan({"id": "a", "skill": "a", "inputs": [*terms.get("inputs", ())]}, **terms)
            body = award(protocol.ORCHESTRATE, price) | {"args": args}
            return await answer_to(team, "alice", body, "bob/kith.orchestrator")

        for inputs in ({"x": {"note": "diary"}}, {"x": {"file": own}}):
            assert await handing(inputs=inputs) == "its inputs must come with it"
        assert "is 0.5, and it needs 1" in await handing("0.5", budget="100")
        assert await handing(depth=3, rebalance="manual") == "completed"
        taken = team["bob"].services[Jobs].created(team["bob"].jobs.list().items[0].id).plan
        assert (taken.budget, taken.depth, taken.rebalance) == (5, 2, "never")


async def test_reputation_is_what_i_and_my_contacts_saw_and_not_what_a_worker_says():
    async with team_of("bob", "carol", "dave") as team:
        alice, bob, dave = team["alice"], team["bob"], team["dave"]
        await team.hire("bob", "a", "1", fails)
        await team.hire("carol", "a", "2")

        def standing():
            return [(p.alias, p.reputation, p.witnesses) for p in alice.market.providers().items]

        job = await team.ended(await dave.jobs.run(plan("a")), "dave")
        assert standing() == [("bob", 0.5, 0), ("carol", 0.5, 0)], "dave has not joined"
        await dave.membership.join()
        boast = protocol.Outcomes(seen={protocol.veiled(bob.address, alice.address): (1000, 0)})
        await bob.store.write(
            protocol.MARKET.post(Channel.between(alice.address, bob.address), boast)
        )
        bob.services[Membership]._news = lambda *_: ()
        await team.mesh.settle()
        assert standing() == [("carol", 0.6667, 1), ("bob", 0.3333, 1)]
        assert team.workers(await team.run("a")) == {"a": ["carol"]}
        await dave.jobs.rate(job.id, "a", good=False)
        await team.mesh.settle()
        assert standing() == [("carol", 0.5, 1), ("bob", 0.3333, 1)]


async def test_an_agent_does_a_subtask_and_its_own_job_waits_for_approval():
    async with team_of("bob") as team:
        alice, bob = team["alice"], team["bob"]
        worker, asker = await hire(team.mesh, "bob"), await hire(team.mesh, "alice")
        await bob.membership.join()
        await bob.membership.offer("a", Skill(price=1, by="helper"))
        await team.mesh.settle()
        own = await alice.jobs.run(plan("a"))
        await alice.jobs.cancel(own.id)
        wish = plan({"id": "a", "skill": "a", "inputs": "x"}, inputs={"x": "uno"})
        approval = await held(asker.jobs.run(wish))
        assert asker.jobs.list().items == []
        id = (await alice.approvals.approve(approval)).result
        await team.mesh.settle()
        (task,) = [m for m in await mail(worker) if m.body["args"]["inputs"]]
        await worker.tasks.finish(task.id, {"text": task.body["args"]["inputs"]["x"].upper()})
        assert (await asker.jobs.get(id, wait=30)).state == "completed"
        assert [each.text for each in (await asker.jobs.report(id)).sections] == ["UNO"]
        assert [job.id for job in asker.jobs.list().items] == [id]


AMOUNTS, IDS, TASKS = st.decimals(0, 6, places=1), st.sampled_from("ab"), st.sampled_from("xyz")
AWARDS = st.builds(Award, task=TASKS, price=AMOUNTS)
DECISIONS = st.one_of(
    st.builds(decisions.Awarded, subtask=IDS, number=st.integers(0, 2), award=AWARDS),
    st.builds(decisions.Charged, subtask=IDS, task=TASKS, cost=AMOUNTS),
    st.builds(decisions.Released, subtask=IDS, task=TASKS),
    st.builds(decisions.Allotted, subtask=IDS, amounts=st.dictionaries(IDS, AMOUNTS)),
)


@given(st.lists(DECISIONS, min_size=20, max_size=60))
def test_no_decisions_in_any_order_pass_the_ceiling_or_charge_twice(taken):
    works = {id: ledger.Work(allotted=3) for id in "ab"}
    state = ledger.State(id="", device="", created_at=0, ceiling=7, works=works, version="")
    for decision in taken:
        state.take(decision)
        awards = [
            [a for a in work.awards if a.state != "released"] for work in state.works.values()
        ]
        assert max(map(len, awards)) <= 1
        assert sum(a.price if a.cost is None else a.cost for some in awards for a in some) <= 7


@pytest.mark.slow
async def test_one_who_is_away_is_not_let_go_for_one_who_costs_too_much_or_is_away_too():
    async with team_of("bob", "carol", "dave") as team:
        for name, price in (("bob", "1"), ("carol", "100"), ("dave", "1.5")):
            await team.hire(name, "a", price)
        team.mesh.partition("bob", "dave")
        await team.mesh.settle()
        patient = await team["alice"].jobs.run(plan("a", stall=1, budget=2))
        clock = await team.run("a", stall=1, budget=2, deadline=4)
        assert sorted(team.workers(clock)["a"]) == ["bob", "dave"]
        team.mesh.heal()
        assert (await team.ended(patient)).state == "completed"


async def test_no_price_and_no_fault_in_one_job_stops_the_node(monkeypatch):
    async with team_of("bob") as team:
        await team.hire("bob", "a", "1", waits_for(go := trio.Event()))
        await team.hire("bob", "b", "1")
        job = await team["alice"].jobs.run(plan("a", {"id": "b", "skill": "b", "needs": "a"}))
        await team["bob"].membership.offer("b", Skill(price=10**12))
        await team.mesh.settle()
        go.set()
        assert (await team.ended(job)).error.endswith("no ceiling can be so high")
        with monkeypatch.context() as patch:
            patch.setattr("kithmesh.features.agents.jobs.awarding.assign", None)
            assert (await team.run("a")).error == "an internal TypeError"
        assert (await team.run("a")).state == "completed"


async def test_a_file_past_the_quota_is_named_while_it_is_waited_for_and_then_fails_its_subtask():
    async def draws(node, task):
        await node.tasks.finish(
            task.id, "x", attachments=[await node.files.add(b"z" * 3_000_000, name="o.png")]
        )

    async with team_of("bob") as team:
        await (alice := team["alice"]).files.set_quota(1_000_000)
        await team.hire("bob", "a", "1", draws)
        await team.hire("bob", "b", "1")
        job = await alice.jobs.run(plan("a", {"id": "b", "skill": "b", "needs": "a"}, stall=2))
        await until(
            lambda: (
                "Waiting for o.png: " in (alice.services[Jobs].now(job.id).tasks[1].progress or "")
            )
        )
        assert (await team.ended(job)).error.startswith("b: o.png could not be fetched: ")
