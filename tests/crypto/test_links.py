import textwrap

import base58
import pytest

from kithmesh.base.errors import Invalid, NewerFormat, TooLarge
from kithmesh.crypto import Invite, Link, Owner

CERTIFICATE = Owner.generate().new_device().certificate
LINK = Link(
    CERTIFICATE, "アリス", ("192.0.2.1:4700", "[::1]:4700"), Invite(b"t" * 16, 2_000_000_000)
)
TEXT = str(LINK)


@pytest.mark.parametrize(
    "pasted",
    [
        TEXT,
        f"  {TEXT}\r\n",
        f'"{TEXT}"',
        f"'{TEXT}'\n",
        f"“{TEXT}”",
        f"<{TEXT}>",
        f"`{TEXT}`.",
        f"\ufeff{TEXT}\u00a0",
        "K" + TEXT[1:] + "/",
        "\n> ".join(textwrap.wrap(TEXT, 72)),
        "\u200b".join(textwrap.wrap(TEXT, 20)),
    ],
    ids=range(11),
)
def test_a_link_survives_pasting(pasted):
    assert Link.parse(pasted) == LINK


def test_a_card_holds_no_secret():
    card = Link(CERTIFICATE, "", ())
    assert str(card).startswith("kith://card/")
    assert Link.parse(str(card)).invite is None


def test_every_typo_and_every_cut_is_noticed():
    for index in range(len("kith://invite/"), len(TEXT)):
        typo = TEXT[:index] + ("3" if TEXT[index] == "2" else "2") + TEXT[index + 1 :]
        for wrong in (typo, TEXT[:index], TEXT[:index] + "é" + TEXT[index:]):
            with pytest.raises(Invalid, match="mistyped or cut short"):
                Link.parse(wrong)


def test_what_is_no_link_says_so():
    with pytest.raises(Invalid, match="starts with kith://"):
        Link.parse("https://example.org")
    with pytest.raises(TooLarge):
        Link.parse(TEXT * 1000)


def test_a_newer_link_asks_for_an_upgrade():
    with pytest.raises(NewerFormat, match="upgrade"):
        Link.parse("kith://card/" + base58.b58encode_check(b"\2anything").decode())
