"""Making a new home one of an owner's devices, or linking again one whose key is retired."""

import os
import time
from contextlib import ExitStack, closing, suppress

import trio

from ..base.errors import Conflict, Forbidden, KithError, Unavailable
from ..base.files import Busy
from ..crypto import Device, Link
from ..crypto.linking import Applicant, Petition
from ..features.core.devices import TOPIC, default_name
from ..features.core.identity import check_name
from ..features.core.tickets import check_fresh
from ..features.network.connections import Endpoints
from ..store.store import open_logs
from ..store.succession import first_entry
from ..sync import Connection, frames, tcp
from ..sync.dialler import Dial
from .apps import App
from .home import Home
from .node import Node
from .running import open_home, own

_CONNECT_SECONDS = 3
_ANSWER_SECONDS = 15


async def join_device(
    link: str, home: str | os.PathLike[str] | None = None, *, name: str | None = None
) -> None:
    """Use a link from `devices.link`, whose device must be running. Then open the home to sync."""
    place = Home(home)
    with ExitStack() as stack:
        if place.is_blank:
            await own(place, stack)
        else:
            try:
                stack.enter_context(place.owned())
            except Busy:
                raise Conflict(
                    f"{place.path} has an identity already, and its node runs: join in a new home, "
                    "with --home DIR, or to link this one again stop the node first"
                ) from None
        await enrol(place, link, name or default_name(), tcp.dial)


def _retired(home: Home, link: Link) -> Device | None:
    """The device that the new one is to succeed. None in a blank home."""
    if home.is_blank:
        return None
    if home.exists and (old := home.device()).certificate.owner == link.certificate.owner:
        with open_logs(home.path, old) as logs:
            if logs.is_closed(logs.own) or logs.own not in logs.latest:
                return old
    raise Conflict(f"{home.path} has an identity already: join in a new home, with --home DIR")


async def enrol(home: Home, pasted: str, name: str, dial: Dial) -> None:
    """The caller owns the home."""
    link = Link.parse(pasted, "device")
    old = _retired(home, link)
    assert link.invite
    applicant = Applicant(link.certificate)
    ticket = check_fresh(link.invite, int(time.time())).ticket
    petition = Petition(ticket, applicant.application, check_name(name, "a device's name"))
    connection, answer = await _connect(link, applicant, dial), None
    try:
        with trio.move_on_after(_ANSWER_SECONDS):
            await connection.send(frames.encode(frames.Ask(0, TOPIC, petition.encode())))
            answer = frames.decode(await connection.receive())
    finally:
        await connection.aclose()
    if not isinstance(answer, frames.Answer) or answer.body is None:
        raise Forbidden("that link was used already, or has expired: run `kith device link` again")
    device, owner = applicant.welcomed(answer.body)
    device = device.succeeding(old) if old else device
    # The log comes before the key, since a key with no log is taken for a home that lost it.
    with open_logs(home.path, device) as logs:
        await logs.append(first_entry(device))
    endpoints = Endpoints(home.path)
    endpoints.learn({link.certificate.device: link.endpoints})
    await endpoints.save()
    home.install(device, owner)
    with closing(open_home(home)) as store:
        async with Node(store, home, App(), ["core"]).running():
            await store.introduce(link.certificate)


async def _connect(link: Link, applicant: Applicant, dial: Dial) -> Connection:
    for endpoint in link.endpoints:
        with trio.move_on_after(_CONNECT_SECONDS), suppress(KithError):
            return await dial(applicant.key, link.certificate.device, endpoint)
    raise Unavailable(
        f"the device that made the link does not answer at {', '.join(link.endpoints)}: "
        "run `kith up` there, and try again"
    )
