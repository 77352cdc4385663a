"""A node of the first release and one of this code, as two processes in the same rooms."""

from contextlib import ExitStack

import pytest

from bench.starting import released

from ..mesh import Person, wait_for


def said(person, room):
    items = person.get(f"/conversations/{room}/messages")["items"]
    return [each["body"]["text"] for each in items]


def say(person, room, text):
    person.post("/messages", {"to": room, "type": "chat", "body": {"text": text}})


def state(person, room):
    return person.http.get(f"/v1/rooms/{room}").json().get("state")


@pytest.mark.slow
@pytest.mark.parametrize("is_admin_old", [False, True])
def test_a_member_goes_out_of_a_room_and_comes_back(person, tmp_path, is_admin_old):
    if (source := released()) is None:
        pytest.skip("git has no history here")
    with ExitStack() as stack:
        new = person("new").up()
        old = Person(tmp_path / "old", stack, ("env", f"PYTHONPATH={source}")).up()
        assert (new.home / "state.journal").exists() and not (old.home / "state.journal").exists()
        admin, member = (old, new) if is_admin_old else (new, old)
        member.befriend(admin)
        room, other = (
            admin.post("/rooms", {"name": name, "members": [member.address]})["id"] for name in "ab"
        )
        texts = []
        for way_out in ("removed", "left"):
            wait_for(lambda: state(member, room) == state(member, other) == "joined")
            for each in (admin, member):
                say(each, room, text := f"number {len(texts)}")
                texts.append(text)
                wait_for(lambda: said(admin, room) == said(member, room) == texts)
            if way_out == "removed":
                admin.call("DELETE", f"/rooms/{room}/members/{member.address}")
            else:
                member.post(f"/rooms/{room}/leave")
            wait_for(lambda way_out=way_out: state(member, room) == way_out)
            wait_for(lambda: len(admin.get(f"/rooms/{room}")["members"]) == 1)
            say(admin, room, text := f"number {len(texts)}")
            say(admin, other, way_out)
            wait_for(lambda way_out=way_out: way_out in said(member, other))
            assert said(member, room) == texts
            texts.append(text)
            admin.post(f"/rooms/{room}/members", {"address": member.address})
        wait_for(lambda: said(member, room) == texts)
        assert "dropped" not in new.output.read_text() + old.output.read_text()
