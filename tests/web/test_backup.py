from base64 import b64decode

import pytest

from ..damage import GARBLE, flip_in

pytestmark = pytest.mark.web


def test_the_app_says_why_a_damaged_home_gives_no_backup(named, tab):
    alice = named("alice")
    alice.chat(alice, "hello")
    entries = alice.get(f"/logs/{alice.get('/identity')['device']}/entries")["items"]
    payload = b64decode([entry for entry in entries if entry["erasable"]][-1]["payload"])
    alice.post("/verify")  # which moves the latest commits into the file
    flip_in(alice.home / "logs.mdb", payload, 30, GARBLE)
    (app := tab(alice)).go("settings", "backup")
    app.excuse("500")
    app.open("Download a backup")
    app.shows("is damaged")
