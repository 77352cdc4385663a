"""The help of `kith` keeps everything that `commands.txt` holds."""

from .commands import PIN, facts


def test_every_command_keeps_its_help():
    PIN.check(facts())
