"""The list of members, as spreadsheets and programs save it."""

import json

import pytest

from kithmesh.api import Invalid
from kithmesh.crypto import Link, Owner, to_did
from kithmesh.features.home.teams.lists import read_members

from .helpers import card

A, C = Owner.generate().address, card("her own")
B = Link.parse(C).certificate.address
FORMS = {
    "plain": f'name,address\n"Roe, Zoë",{A}\nBo,{C}\n',
    "excel": f'\ufeffName,Address\r\n"Roe, Zoë",{A}\r\nBo,{C}\r\n,\r\n,\r\n',
    "semicolons": f"sep=;\r\nNAME;Team, floor;ADDRESS\r\nRoe, Zoë;a,b;{A}\r\nBo;;{C}",
    "tabs": f"Full Name\tcard\t\nRoe, Zoë\t{A}\t\n\nBo\t {C} \t\n",
    "numbers": f'Table 1\r\r"address","name","notes"\r"{A}","Roe,\nZoë","a\n""b"""\r"{C}","Bo"\r',
    "two columns": f'address, card, name\n{A}, , "Roe, Zoë"\n{B}, {C}, Bo\n',
    "json": json.dumps([{"Name": "Roe, Zoë", "address": A, "n": 1}, {"name": "Bo", "card": C}]),
    "wrapped": json.dumps({"members": [{"name": "Roe, Zoë", "did": A}, {"name": "Bo", "link": C}]}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_members(form):
    found = [(to_did(m.owner), m.name, bool(m.certificate)) for m in read_members(FORMS[form])]
    assert found == [(A, "Roe, Zoë", False), (B, "Bo", True)]


MISTAKES = {
    "row 4: .* not an address": f"address\n{A}\n\n{B[:-1]}",
    "row 3: .* member of row 2": f"address\n{B}\n{C}",
    "row 2: .* no address": "name,address\nBo,",
    "row 2: .* more cells": f"address,name\n{A},Roe, Zoë",
    "row 2: .* check its quotes": f'address,name\n{A},"Roe\n{B},Bo',
    "row 2: .* different people": f"address,card\n{A},{C}",
    "row 2: .* secret": f"card\n{C.replace('card', 'invite', 1)}",
    "row 2: .* cut short": f"card\n{C[:-3]}",
    "row 2: .* printable": f"address,name\n{A},\x1b[2J",
    "row 2: .* two fields": f"address,Address\n{A},{B}",
    "row 1: .* above the header": f"{A}\naddress\n{B}",
    "row 1: .* two fields": f'[{{"address": "{A}", "address": "{B}"}}]',
    "row 2: .* not text": f'["{A}", 7]',
    "no header": f"{A}\n{B}",
    "no members": "address\n",
    "not JSON": f'["{A}",',
    "nested too deeply": "[" * 200_000,
    "not UTF-8": f"address\n{A}".encode("utf-16-le").decode(),
    "at most 4,194,304": "address\n" + " " * (4 << 20),
}


@pytest.mark.parametrize("says", MISTAKES)
def test_a_mistake_is_named(says):
    with pytest.raises(Invalid, match=says):
        read_members(MISTAKES[says])
