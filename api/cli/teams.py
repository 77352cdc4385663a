"""Commands that onboard a team: links for many uses, rosters, and the kiosk."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ...base.errors import Invalid, Unavailable
from ...base.files import replacing
from ...crypto.teams import HEADING
from ...features.home.teams import (
    KIOSK_AT,
    KIOSK_INVITES,
    MAX_LIST_BYTES,
    ImportedRoster,
    RosterPreview,
    Team,
)
from .command import Advertise, Expires, Kith, Mode, everything
from .inputs import STDIN, read_text, seconds_in
from .outputs import check_folder, start_of
from .terminal import count, dated, note, table

_POLL_SECONDS = 1

TeamArgument = Annotated[str, typer.Argument(metavar="TEAM", help="A team's name or id.")]
File = Annotated[str, typer.Argument(metavar="FILE", help="- reads it from stdin.")]


def invite(
    kith: Kith,
    uses: Annotated[int, typer.Option(metavar="N", help="How many may join by it.")] = 50,
    label: Annotated[str, typer.Option(metavar="TEXT", help="Your name for the link.")] = "",
    expires: Expires = "7d",
    advertise: Advertise = None,
) -> None:
    """Print a link that makes a contact of each who uses it.

    Examples:
      kith team invite --uses 200 --expires 30d --label spring
    """
    seconds = seconds_in(expires)
    made = kith.client.team_links.create(
        uses, label=label, expires_in=seconds, advertise=advertise or ()
    )
    kith.hand_over(made, "one person" if uses == 1 else f"{uses:,} people", "add")
    kith.hint(f"`kith team revoke {made.id}` ends it.")


def links(kith: Kith) -> None:
    """List the team's links and the kiosk's, with who joined by each.

    Examples:
      kith team links
    """
    listed = everything(kith.client.team_links.list)
    aliases = {each.address: each.alias for each in everything(kith.client.contacts.list)}
    rows = (
        [
            each.id,
            each.label or None,
            f"{each.state}, all removed" if each.removed else each.state,
            f"{len(each.joined)}/{each.uses}",
            dated(each.expires_at),
            ", ".join(aliases.get(peer) or peer for peer in each.joined) or None,
        ]
        for each in listed
    )
    headings = ["ID", "LABEL", "STATE", "USED", "EXPIRES", "JOINED"]
    kith.answer(listed, table(headings, rows, "No links yet: `kith team invite` makes one."))


def revoke(
    kith: Kith,
    link: Annotated[str, typer.Argument(metavar="ID", help="A link's id or label.")],
    remove: Annotated[bool, typer.Option("--remove", help="Remove those who joined too.")] = False,
) -> None:
    """End a link.

    Examples:
      kith team revoke spring
      kith team revoke spring --remove
    """
    ended = kith.client.team_links.revoke(link, remove=remove)
    fate = "are no longer contacts by it" if ended.removed else "stay, unless you add --remove"
    kith.answer(ended, f"Revoked {ended.id}. Those who joined ({len(ended.joined):,}) {fate}.")


def _about(team: Team) -> str:
    signer = f"{team.signer_alias} ({team.signer})" if team.signer_alias else team.signer
    return f"{team.name}, version {team.version}, {count(team.size, 'member')}, signed by {signer}."


def _report(preview: RosterPreview) -> list[str]:
    if preview.outcome in ("stale", "unchanged"):
        what = "An older roster was ignored" if preview.outcome == "stale" else "Nothing is new"
        return [f"{what}. You have {_about(preview.team)}"]
    lines = [
        _about(preview.team),
        f"{len(preview.added):,} added, {len(preview.removed):,} removed.",
    ]
    if preview.team.state == "unlisted":
        lines.append("You are not on it, so it gives you no contacts.")
    if isinstance(preview, ImportedRoster) and preview.overruled:
        lines.append(f"Your own choice of tier stands for {len(preview.overruled):,} of them.")
    return lines


def sign(
    kith: Kith,
    name: Annotated[str, typer.Argument(metavar="TEAM", help="The team's name.")],
    file: File,
    out: Annotated[Path, typer.Argument(metavar="ROSTER", help="The file to write.")],
) -> None:
    """Sign a list of members, in CSV or JSON, as the team's next roster.

    A row has an `address` or a `card`, and may have a `name`.

    Examples:
      kith team sign acme people.csv acme.roster
    """
    members = read_text(file, MAX_LIST_BYTES)
    check_folder(out)
    if out.exists() and start_of(out, len(HEADING)) not in (HEADING.encode(), b""):
        raise Invalid(f"{out} is not a roster, and would be lost: choose another path")
    with kith.holding() as client, replacing(out) as written:
        signed = client.teams.sign(name, members)
        written.write(signed.roster.encode())
    kith.answer(signed.model_dump(mode="json", exclude={"roster"}), *_report(signed))
    kith.hint(f"Each member runs `kith team import {out.name} --signer {signed.team.signer}`.")


def import_(
    kith: Kith,
    file: File,
    signer: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Who must have signed it.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what it does.")] = False,
) -> None:
    """Make contacts of a signed roster's members, or follow its newer version.

    Examples:
      kith team import acme.roster --dry-run
      kith team import acme.roster --signer did:key:z6Mk...
    """
    roster = read_text(file, MAX_LIST_BYTES)
    can_ask = signer is None and file != STDIN and sys.stdin.isatty() and not kith.json
    if dry_run:
        preview = kith.client.teams.preview(roster)
        return kith.answer(preview, *_report(preview), "This was a dry run.")
    if can_ask and (preview := kith.client.teams.preview(roster)).needs_signer:
        note(_about(preview.team))
        typer.confirm("Is that your admin's address?", abort=True, err=True)
        signer = preview.team.signer
    imported = kith.client.teams.import_(roster, signer=signer)
    return kith.answer(imported, *_report(imported))


def list_(kith: Kith) -> None:
    """List the rosters that you signed or imported.

    Examples:
      kith team list
    """
    teams = everything(kith.client.teams.list)
    rows = ([t.id, t.name, t.version, t.size, t.state, t.signer_alias or t.signer] for t in teams)
    headings = ["ID", "TEAM", "VERSION", "MEMBERS", "YOU", "SIGNER"]
    kith.answer(teams, table(headings, rows, "No teams yet: see `kith team --help`."))


def members(kith: Kith, team: TeamArgument) -> None:
    """List a roster's other members.

    Examples:
      kith team members acme
    """
    listed = everything(kith.client.teams.members, team)
    listed.sort(key=lambda each: ((each.name or "").casefold(), each.address))
    rows = ([each.name, each.alias, each.trust, each.address] for each in listed)
    shown = table(["NAME", "ALIAS", "TRUST", "ADDRESS"], rows, "It gives you no contacts.")
    kith.answer(listed, shown)


def leave(kith: Kith, team: TeamArgument) -> None:
    """Drop the contacts that you have only by a roster. Messages stay.

    Examples:
      kith team leave acme
    """
    left = kith.client.teams.leave(team)
    kith.answer(left, f"Left {left.name}.")


def kiosk(
    kith: Kith,
    at: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where the page is.")] = KIOSK_AT,
    limit: Annotated[int, typer.Option(metavar="N", help="Invites in all.")] = KIOSK_INVITES,
    expires: Expires = "10m",
    close: Annotated[bool, typer.Option("--close", help="Close the one that is open.")] = False,
) -> None:
    """Serve a page whose button shows an invite as a QR code, until Ctrl-C.

    Examples:
      kith team kiosk
      kith team kiosk --at 192.168.1.20:8080 --limit 30
    """
    seconds = seconds_in(expires)
    with kith.holding(Mode.OFFLINE if close else Mode.SERVE) as client:
        if close:
            return kith.answer(client.kiosk.close(), "Closed. Its unused invites are revoked.")
        opened = client.kiosk.open(at=at, limit=limit, expires_in=seconds)
        try:
            kith.answer(opened, opened.url or "")
            kith.hint("Open that on the kiosk's screen. Whoever has it can become your contact.")
            while client.kiosk.get().url == opened.url:
                time.sleep(_POLL_SECONDS)
        except (KeyboardInterrupt, BrokenPipeError):
            with suppress(Unavailable):
                client.kiosk.close()
    return None
