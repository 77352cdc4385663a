"""Making a new home one of an owner's devices."""

import os
import time
from contextlib import ExitStack, closing, suppress

import trio

from ..base.errors import Conflict, Forbidden, KithError, Unavailable
from ..base.tasks import background
from ..crypto import Link
from ..crypto.linking import Applicant, Petition
from ..features.devices import TOPIC, default_name
from ..features.identity import check_name
from ..features.network.endpoints import Endpoints
from ..features.tickets import check_fresh
from ..store import Store
from ..sync import Connection, frames, tcp
from ..sync.dialler import Dial
from .home import Home
from .running import own

_CONNECT_SECONDS = 3
_ANSWER_SECONDS = 15


async def join_device(
    link: str, home: str | os.PathLike[str] | None = None, *, name: str | None = None
) -> None:
    """Use a link from `devices.link`, whose device must be running. Then open the home to sync."""
    place = Home(home)
    _check_blank(place)
    with ExitStack() as stack:
        await own(place, stack)
        await enrol(place, link, name or default_name(), tcp.dial)


def _check_blank(home: Home) -> None:
    if not home.is_blank:
        raise Conflict(f"{home.path} has an identity already: join in a new home, with --home DIR")


async def enrol(home: Home, pasted: str, name: str, dial: Dial) -> None:
    """The caller owns the home."""
    _check_blank(home)
    link = Link.parse(pasted, "device")
    assert link.invite
    applicant, ticket = (
        Applicant(link.certificate),
        check_fresh(link.invite, int(time.time())).ticket,
    )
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
    # The log comes before the key, since a key with no log is taken for a home that lost it.
    with closing(Store(home.path, device)) as store:
        async with background() as nursery:
            await nursery.start(store.run)
            await store.introduce(link.certificate)
    endpoints = Endpoints(home.path)
    endpoints.learn({link.certificate.device: link.endpoints})
    await endpoints.save()
    home.install(device, owner)


async def _connect(link: Link, applicant: Applicant, dial: Dial) -> Connection:
    for endpoint in link.endpoints:
        with trio.move_on_after(_CONNECT_SECONDS), suppress(KithError):
            return await dial(applicant.key, link.certificate.device, endpoint)
    raise Unavailable(
        f"the device that made the link does not answer at {', '.join(link.endpoints)}: "
        "run `kith up` there, and try again"
    )
