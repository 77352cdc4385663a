"""Commands for the token by which nodes on one network become contacts."""

from typing import Annotated

import typer

from .command import Kith
from .inputs import read_link
from .render import Renderer
from .terminal import count


def _remind(kith: Kith) -> None:
    if kith.client.reach.get().mode == "direct":
        kith.hint("It takes effect after `kith network lan`.")


def new(kith: Kith) -> None:
    """Make a token, and join its fleet.

    Whoever has it becomes your contact as soon as you share a network. It is shown only now.

    Examples:
      kith fleet new
    """
    with kith.holding() as client:
        made = client.fleet.new()
        kith.answer(made, made.token or "")
        kith.hint("Keep it secret. The others run `kith fleet join TOKEN`.")
        _remind(kith)


def join(
    kith: Kith,
    token: Annotated[str, typer.Argument(metavar="TOKEN", help="- reads it from stdin.")],
) -> None:
    """Become a contact of each node on the network that has this token.

    Examples:
      kith fleet join - < token.txt
    """
    token = read_link(token)
    with kith.holding() as client:
        joined = client.fleet.join(token)
        kith.answer(joined, f"This device is in fleet {joined.id}.")
        _remind(kith)


def show(kith: Kith) -> None:
    """Show the fleet, and whom a token has made contacts.

    Examples:
      kith fleet show
    """
    now = kith.client.fleet.get()
    names = map(Renderer(kith.client).name, now.members)
    kith.answer(now, f"This device is in {f'fleet {now.id}' if now.id else 'no fleet'}.", *names)


def leave(
    kith: Kith,
    remove: Annotated[bool, typer.Option("--remove", help="Undo the contacts it made.")] = False,
) -> None:
    """Forget the token.

    Examples:
      kith fleet leave --remove
    """
    left = kith.client.fleet.leave(remove=remove)
    kept = f" It made {count(len(left.members), 'contact')}: --remove undoes that."
    kith.answer(left, f"This device is in no fleet.{kept if left.members else ''}")
