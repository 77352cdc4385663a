"""Destroying an authority whose root's key was stored, and telling those who trusted it."""

from pathlib import Path

from ...base.files import reporting, sync_directory, write_private

AUTHORITY, SERVER, _NOTICE = "authority.pem", "server.pem", "authority-replaced.txt"
_ADVICE = (
    "This node's certificate authority was replaced, since on Android the old one could vouch for "
    'any site. On each phone, remove every certificate or profile named "Kithmesh home", and '
    "install the one that `kith remote status` names. Phones stay paired. Then delete {path}."
)


def discard_stored_root(home: Path) -> None:
    """Such a file has one certificate, where there is now an intermediate too."""
    path = home / AUTHORITY
    with reporting(path):
        if path.exists() and path.read_bytes().count(b"BEGIN CERTIFICATE") == 1:
            write_private(home / _NOTICE, _ADVICE.format(path="this file") + "\n")
            for name in (SERVER, AUTHORITY):
                (home / name).unlink(missing_ok=True)
            sync_directory(home)


def notice(home: Path) -> str | None:
    """What the owner has yet to do about that."""
    return _ADVICE.format(path=path) if (path := home / _NOTICE).exists() else None
