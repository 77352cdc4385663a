"""Every route and WebSocket, as everyone."""

import re

import httpx
import pytest
from fastapi import APIRouter
from websockets.exceptions import InvalidStatus

from kithmesh.api import open_node
from kithmesh.api.http import app
from kithmesh.api.http.derived import routes_of
from kithmesh.api.http.routing import routes_in
from kithmesh.features.contract import Feature, Service, operation

from ..agents.helpers import bearing
from .helpers import Phone, member, socket_of

REFUSALS = "that is for the owner|that is for agents|that is for a paired|only on the node's own"
OF_MEMBERS = {
    *("ping", "notices", "push", "session", "phones", "phones/links", "phones/{phone}"),
    *(
        "family/me",
        "family/members",
        "family/messages",
        "family/messages/{line}",
        "family/bots",
        "family/bots/{bot}",
    ),
    *("family/threads", "family/threads/{thread}"),
    *("family/threads/{thread}/messages", "family/threads/{thread}/answer"),
}
# Each has routes that an owner's phone may not call.
ONLY_AT_THE_MACHINE = {
    *("phrase", "logins", "session", "devices", "remote", "phones", "family", "engines"),
    *("network", "fleet", "mailbox", "mailboxes", "teams", "team-links", "kiosk"),
    *("vault", "mirrors", "voice", "terminals"),
}


def gets_in(http, verb, path, tls):
    """A body that no route takes is refused only after its caller has been admitted."""
    url = re.sub(r"\{\w+\}", "none", path)
    if verb == "SOCKET":
        with pytest.raises(InvalidStatus) as refusal:
            socket_of(http, url, tls)
        status, text = refusal.value.response.status_code, refusal.value.response.body.decode()
    else:
        with http.stream(verb, url, json=None if verb in ("GET", "DELETE") else [[]]) as answer:
            status, text = answer.status_code, "" if answer.is_success else answer.read().decode()
    assert status != 500, (verb, path)
    return status != 401 and not re.search(REFUSALS, text)


@pytest.mark.slow
def test_each_caller_reaches_just_the_routes_that_name_them(alice):
    paths = alice.http.get("/openapi.json").json()["paths"]
    routes = {
        (v.upper(), p): {*o["x-access"]} for p, verbs in paths.items() for v, o in verbs.items()
    }
    sockets = {("SOCKET", path): roles for path, verbs, roles in app.declared() if not verbs}
    assert sockets

    phone, bob, lost = Phone(alice), member(alice, "bob"), Phone(alice)
    alice.call("DELETE", f"/phones/{lost.me['phone']}")
    token = alice.post("/agents", {"name": "helper"})["token"]
    # Not even the owner's token is taken from another machine.
    (outside := Phone(alice, origin=phone.origin)).http.headers.update(alice.http.headers)
    with (
        bearing(alice, token) as agent,
        httpx.Client(base_url=alice.info()["api"], trust_env=False) as nobody,
    ):
        callers = [
            ("nobody", nobody, None),
            ("nobody", outside.http, phone.tls),
            ("nobody", lost.http, phone.tls),
            ("agent", agent, None),
            ("member", bob.http, phone.tls),
            ("phone", phone.http, phone.tls),
            ("host", alice.http, None),
        ]
        for role, http, tls in callers:
            reached = {route for route in routes | sockets if gets_in(http, *route, tls)}
            assert reached == {r for r, roles in (routes | sockets).items() if role in roles}, role


def test_every_route_says_who_may_call_it():
    routes = {
        f"{verb} {path[4:]}": roles
        for path, verbs, roles in app.declared()
        for verb in verbs or ["SOCKET"]
    }

    def of(role):
        return {route for route, roles in routes.items() if role in roles}

    assert [route for route, roles in routes.items() if not roles] == []
    assert of("nobody") == {"POST session"}
    assert {route.split()[1] for route in of("member")} == OF_MEMBERS
    barred = of("host") - of("phone")
    assert {re.split("[ /]", route)[1] for route in barred} == ONLY_AT_THE_MACHINE
    assert barred >= {
        "PUT engines/model",
        "POST phones/links",
        "PUT terminals/settings",
        "PUT vault",
    }
    assert not [route for route in of("agent") if re.search("terminal|family|voice|phone", route)]


def handwritten():
    (router := APIRouter()).get("/forgotten")(lambda: "open")
    return routes_in(router)


def derived():
    class Forgetful(Service):
        part = "forgetful"

        @operation("GET /forgotten")
        def get(self) -> str:
            return "open"

    return routes_of(Feature("forgetful", services=[Forgetful]))


@pytest.mark.parametrize("routes", [handwritten, derived])
async def test_a_route_that_says_nothing_is_closed_even_to_the_owner(tmp_path, monkeypatch, routes):
    monkeypatch.setattr(app, "_routes", lambda _: [*routes()])
    async with (
        open_node(tmp_path, online=False) as node,
        httpx.AsyncClient(trust_env=False) as http,
    ):
        headers = {"Authorization": f"Bearer {node.info.token}"}
        answer = await http.get(f"{node.info.api}/v1/forgotten", headers=headers)
    assert (answer.status_code, answer.json()["detail"]) == (403, "that route is open to nobody")
