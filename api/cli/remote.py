"""Commands for serving the app to other machines."""

from pathlib import Path
from typing import Annotated

import typer

from ..remote import DEFAULT_AT, Access, Remoting
from .command import Kith
from .inputs import shaped


def _show(kith: Kith, now: Remoting) -> None:
    if not now.access:
        return kith.answer(now, "Remote access is off.", *filter(None, [now.notice]))
    lines = [f"Remote access is on, at {now.access.at}.", *now.urls]
    if now.fingerprint:
        lines.append(f"A phone must trust {now.urls[0]}/authority.crt, whose SHA-256 is")
    kith.answer(now, *lines, *filter(None, (now.fingerprint, now.error, now.notice)))
    if not kith.attached:
        kith.hint("Phones are served while `kith up` runs.")
    return None


def on(
    kith: Kith,
    at: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to listen.")] = DEFAULT_AT,
    name: Annotated[
        list[str] | None, typer.Option(metavar="HOST[:PORT]", help="By which phones reach it.")
    ] = None,
    cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A PEM chain for that name.")
    ] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its private key.")] = None,
    push_host: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="Another push service to allow.")
    ] = None,
) -> None:
    """Serve the app to paired phones. It replaces all that was given before.

    Without --cert, the node is its own certificate authority.

    Examples:
      kith remote on
      kith remote on --name home.example.org --cert fullchain.pem --key privkey.pem
    """
    certificate, secret = (each and str(each.expanduser().absolute()) for each in (cert, key))
    fields = {"certificate": certificate, "key": secret, "push_hosts": push_host or []}
    access = shaped(Access, at=at, names=name or [], **fields)
    before, now = kith.client.remote.get(), kith.client.remote.turn_on(access)
    _show(kith, now)
    if before.fingerprint and now.fingerprint not in (None, before.fingerprint):
        kith.hint("A new name took a new authority: each phone must trust this one.")
    kith.hint("`kith phone pair` pairs one.")


def off(kith: Kith) -> None:
    """Stop serving phones. They stay paired.

    Examples:
      kith remote off
    """
    _show(kith, kith.client.remote.turn_off())


def status(kith: Kith) -> None:
    """Show where phones are served, and the authority's fingerprint.

    Examples:
      kith remote status
    """
    _show(kith, kith.client.remote.get())
