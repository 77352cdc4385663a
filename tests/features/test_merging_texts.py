"""What becomes of a string that two members edit apart."""

import pytest
from automerge import core

from kithmesh.api import Invalid, NotFound, Text

from ..rooms import ROOM, patch, put, room_of, value
from .merging import assigning, merged, outcomes, running


async def test_two_changes_to_a_word_leave_both_whole_and_apart_in_every_script():
    spaced = [
        ("काम", "नाम", "कान"),
        ("கடல்", "உடல்", "கடன்"),
        ("كَتَبَ", "كُتَبَ", "كَتَبْ"),
        ("می\u200cروم", "نمی\u200cروم", "می\u200cرود"),
        ("\u1112\u1161\u11ab", "\u1100\u1161\u11ab", "\u1112\u1161\u11af"),
        ("사과를", "사자를", "사과는"),
        ("ቤት", "ሴት", "ቤቱ"),
        ("Việt", "Kiệt", "Viết"),
        ("cafe\u0301", "safe\u0301", "cafe\u0300"),
        ("1,500.00", "2,500.00", "1,500.50"),
        ("$100", "$150", "€100"),
        ("10:30", "11:30", "10:45"),
        ("2027-01-02", "2027-02-02", "2027-01-09"),
        ("don't", "won't", "don'ts"),
        ("a@b.org", "c@b.org", "a@d.org"),
    ]
    pictures = [("👩‍👩‍👧", "👨‍👩‍👧", "👩‍👩‍👦"), ("🇩🇪", "🇧🇪", "🇩🇰"), ("👍🏻", "👎🏻", "👍🏿")]
    unspaced = [("明天", "今天", "明年"), ("ข้าว", "ข่าว", "ข้าง"), ("テスト", "ベスト", "テント")]
    cases = [
        (
            *(frame % each for each in (old, a, b)),
            frame % gap.join((a, b)),
            frame % gap.join((b, a)),
        )
        for frames, gap, listed in [
            (("so %s it is", "%s it is"), " ", spaced + pictures),
            (("%s", "「%s」"), " ", spaced),
            (("%s", "「%s」"), "", unspaced + pictures),
        ]
        for frame in frames
        for old, a, b in listed
    ]
    cases += [
        ("我们明天去北京。", "我们后天去北京。", "我们明天去上海。", "我们后天去上海。"),
        ("วันนี้ฉันกินข้าว", "วันนี้เขากินข้าว", "วันนี้ฉันกินขนม", "วันนี้เขากินขนม"),
    ]
    assert await outcomes(cases, lambda new: assigning(Text(new))) == []


async def test_words_and_lines_stay_apart_and_in_their_places():
    cases = [
        ("a b c d", "a b X d", "a b very c d", "a b very X d"),
        ("a b c d", "a b X d", "a b c too d", "a b X too d"),
        ("a b c d", "a b X d", "a b d", "a b X d"),
        ("a b c d", "X b c d", "b c d", "X b c d"),
        ("a b c d", "a b X d", "a b c, d", "a b X, d"),
        ("a b c d", "a X c d", "c d", " X c d"),
        ("a b\nc d", "a X\nc d", "c d", " X\nc d"),
        ("a,b,c", "a,X,c", "c", ",X,c"),
        ("a,b,c", "a,B,c", "a,c", "a,B,c"),
        ("Done 🎉", "Done 🎉!", "Done now", "Done now!"),
        ("Hi Bob. Go", "Hi Ann. Go", "Go", " Ann Go"),
        ("a b", "X Y.", "P Q.", "X Y. P Q.", "P Q. X Y."),
        ("a b", "X", "a b c", "X c"),
        ("a b\n", "a b\nX\n", "a b", "a b\nX\n", "a b X\n"),
        ("a b c", "a b X c", "a b Y c", "a b X Y c", "a b Y X c"),
        ("a b\nc d\n", "a b X\nc d\n", "a b\nnew\nc d\n", "a b X\nnew\nc d\n"),
        ("t\na b\nc d\n", "t\na b\nX d\n", "t\nc d\n", "t\nX d\n"),
        ("t\na b\nc d", "t\na X\nc d", "t\nc d", "t\nX\nc d"),
        ("t\na b c", "t\na X c", "t\nc", "t\nX\nc"),
        ("t\na b", "t\nX b", "t\na Y", "t\nX Y"),
        ("t\na", "t\nX", "t\nY", "t\nX\nY", "t\nY\nX"),
        ("t\n", "t\nX", "t\nY", "t\nX\nY", "t\nY\nX"),
        ("t\n", "t\nX\n", "t\nY\n", "t\nX\nY\n", "t\nY\nX\n"),
        ("a,b,c", "a,X,c", "a,Y,c", "a,X,Y,c", "a,Y,X,c"),
        ("a b c\nd e", "a b X\nY d e", "a b c Z\nd e", "a b X Z\nY d e"),
        ("a\nb\nc\n", "a\nX\nc\n", "a\nY\nc\n", "a\nX\nY\nc\n", "a\nY\nX\nc\n"),
        ("- a\n- b\n", "- a\n- b\n- X\n", "- a\n", "- a\n- X\n"),
        ("a b\r\nc d", "a X\r\nc d", "a b\r\nc Y", "a X\r\nc Y"),
        (
            "Dinner: ask at the desk later\nBudget: 100 euros",
            "Dinner: table for the Red Lion\nBudget: 1500 euros",
            "Dinner:\nBudget: euros",
            "Dinner: table for the Red Lion\nBudget: 1500 euros",
        ),
    ]
    assert await outcomes(cases, lambda new: assigning(Text(new))) == []


async def test_the_same_replacement_by_both_is_made_once():
    cases = [
        (old, new, new, new)
        for old, new in [
            ("We recieve it", "We receive it"),
            ("Monday", "Friday"),
            ("teh end is here", "The end was near"),
            ("- [ ] milk\n- [ ] eggs\n", "- [x] milk\n- [ ] eggs\n"),
            ("a\nb c\nd", "a\nX Y\nd"),
            ("我们明天去。", "我们后天去。"),
        ]
    ]
    cases += [
        ("a b c d", "a X c Y", "a X c d e", "a X c Y e"),
        ("Ann,no,no", "Ann,yes,no", "Ann,no,yes", "Ann,yes,yes"),
        ("Score 1 2", "Score 3 2", "Score 1 3", "Score 3 3"),
        ("on Monday", "on Friday", "on Friday night", "on Friday night"),
        ("t a mlik", "t b milk", "t a milk", "t b milk"),
        ("no no go", "yes no go", "no yes go", "yes yes go", "yes  yes go"),
        ("on Monday", "on Fri", "on Friday", "on Fri Friday", "on Friday Fri"),
        ("votes:", "votes: +1", "votes: +1", "votes: +1 +1"),
    ]
    assert await outcomes(cases, lambda new: assigning(Text(new))) == []


async def test_the_items_of_a_written_list_keep_their_own_words_and_boxes():
    cases = [
        (
            "1. tent/2. stove/3. map/4. rope/",
            "1. stove/2. map/3. rope/",
            "1. tent/2. stove/3. rope/",
            "1. stove/3. rope/",
        ),
        ("1. a/2. b/3. c/", "1. b/2. c/", "1. a/2. gas b/3. c/", "1.  gas b/2. c/"),
        (
            "1. a/2. b/3. c/",
            "1. x/2. a/3. b/4. c/",
            "1. a/2. b/3. c now/",
            "1. x/2. a/3. b/4. c now/",
        ),
        ("- [ ] a/- [ ] b/", "- [x] a/- [ ] b/", "- [ ] oat a/- [x] b/", "- [x] oat a/- [x] b/"),
        ("- [ ] a/- [ ] b/", "- [ ] a/", "- [ ] a/- [x] b/", "- [ ] a/"),
        ("- [ ] a/- [ ] b/", "- [ ] b/", "- [x] a/- [ ] b/", "- [ ] b/"),
        (
            "- [ ] mlik/- [ ] b/",
            "- [ ] milk/- [ ] b/",
            "- [x] mlik/- [ ] b/",
            "- [x] milk/- [ ] b/",
        ),
        ("1. a/", "1. x/2. a/", "1. y/2. a/", "1. x/1. y/2. a/", "1. y/1. x/2. a/"),
        ("- [ ] a/", "- [x] a/", "- [x] oat a/", "- [x] oat a/"),
        ("1. a/2. b/3. c/4. d/", "1. c/2. d/", "1. a/2. X/3. c/4. d/", " X/1. c/2. d/"),
        ("1. a/2. b/", "1. x/2. a/3. b/", "1. a/2. c/", "1. x/2. a/3. c/"),
        ("- a b/", "- a X/- /", "- a Y/", "- a X Y/- /", "- a Y X/- /"),
        ("- [ ] a/- [ ] b/", "- [ ] b/", "- [ ] a/- [x] b/", "- [x] b/"),
        ("t/- a/", "t/- X/", "t/- Y/", "t/- X Y/", "t/- Y X/"),
        ("a\r/b 1\r/", "a\r/", "a\r/b 2\r/", "a\r/2\r/"),
        ("a/It is 3./", "a/", "a/It is 5./", "a/5/"),
        ("a/It is 3/", "a/", "a/It is 5./", "a/5./"),
        ("Ann 10/Bob 20/", "Ann 10/", "Ann 10/Bob 25/", "Ann 10/25/"),
        ("Ann 10/Bob 20/", "Ann 10 paid/", "Ann 10/Bob 25/", "Ann 10 paid/25/"),
        ("soy milk/eggs/", "eggs/", "good soy milk/eggs/", "good /eggs/"),
        ("牛奶/鸡蛋/茶", "牛奶/茶", "牛奶/鸡蛋十个/茶", "牛奶/十个/茶"),
    ]
    cases += [[f"u/v/w/x/{each}y/z/" for each in case] for case in cases[:1]]
    cases = [[each.replace("/", "\n") for each in case] for case in cases]
    assert await outcomes(cases, lambda new: assigning(Text(new))) == []


async def test_how_a_string_was_computed_does_not_matter():
    ways = [
        "v + ' Bob was here.'",
        "f'{v} Bob was here.'",
        "v.strip() + ' Bob was here.'",
        "' '.join([*v.split(), 'Bob was here.'])",
        "'%s Bob was here.' % v",
        "v.replace(v, v + ' Bob was here.')",
    ]
    cases = [
        (old, f"doc['v'] = {way}", "doc['v'] = f'Hi! {v}'", f"Hi! {old} Bob was here.")
        for way in ways
        for old in ("Hello", "Done.", "pack light", "We leave on Friday.")
    ]
    cases += [
        (old, f"doc['v'] += {a!r}", f"doc['v'] = f'{{v}}{b}'", old + a + b, old + b + a)
        for old, a, b in [
            ("milk", ", tea", ", jam"),
            ("Hello world", " from Bob", " from Alice"),
            ("Notes", " A", " B"),
            ("Bring:", " tea", " jam"),
            ("Hi.", " A.", " B."),
        ]
    ]
    cases += [
        ("Buy milk.", "doc['v'] = 'Buy oat milk.'", "doc['v'] += ' Go.'", "Buy oat milk. Go."),
        ("Buy milk.", "doc['v'] = 'Buy eggs.'", "doc['v'] += ' Go.'", "Buy eggs. Go."),
        ("It is far.", "doc['v'] = v.upper()", "doc['v'] += ' Go.'", "IT IS FAR. Go."),
        ("open", *(f"doc['v'] = v.replace('open', '{to}')" for to in "xy"), "x", "y"),
        (
            {"t": "We leave on Friday."},
            "doc['v'] = {'t': 'We leave on Monday.'}",
            "v['t'] += ' Go.'",
            {"t": "We leave on Monday. Go."},
        ),
    ]
    assert await outcomes(cases, running) == []


async def test_a_short_value_has_one_winner():
    cases = [
        ("open", "done", "blocked"),
        ("in progress", "in review", "in testing"),
        ("waiting for review", "waiting for Bob", "waiting for Alice"),
        ("", "alice", "bob"),
        (None, "Trip to the Alps", "A week by the sea"),
        ("Our trip this coming summer", "Walking in the Alps", "A week by the sea"),
        ("Nobody has looked at it yet.", "done", "blocked"),
        ("3 May", "4 May", "3 June"),
        ("https://a.org/x/y?z=1", "https://b.org/x/y?z=1", "https://a.org/x/y?z=2"),
        ("进行中", "已完成", "已取消"),
        ("Done.", "Done by Ann.", "Not done."),
        ("Done", "Done.", "Done!"),
        ("Sat, 02 Jan 2027 10:00 GMT", "Sat, 09 Jan 2027 10:00 GMT", "Sat, 02 Jan 2027 11:00 GMT"),
        ("3 May at 5 p.m.", "4 May at 5 p.m.", "3 May at 6 p.m."),
        ("Dr. Ann Lee", "Dr. Bob Lee", "Dr. Ann Poe"),
        ("https://a.org/?q=", "https://a.org/?q=a,b,c,d", "https://a.org/?q=e,f,g,h"),
        ("id-1", "id-12", "id-13"),
        ("We leave on Friday.", "The trip is off.", "Nobody wants to go."),
    ]
    assert await outcomes([(*case, *case[1:]) for case in cases], assigning) == []


async def test_two_who_make_a_text_under_one_key_keep_both():
    cases = [
        (None, "doc['v'] = Text('a')", "doc['v'] = Text('b')", "a b", "b a"),
        (5, "doc['v'] = Text('a')", "doc['v'] = Text(''); doc['v'] += 'b'", "a b", "b a"),
        (None, *(f"doc['v'] = {{'t': Text('{t}')}}" for t in "ab"), {"t": "a b"}, {"t": "b a"}),
        (None, *(f"doc['v'] = doc.get('v', '') + '{t}\\n'" for t in "ab"), "a\nb\n", "b\na\n"),
    ]
    assert await outcomes(cases, running) == []


async def test_the_space_between_two_beginnings_is_in_every_reading_and_lasts():
    async with room_of("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        end = await merged(mesh, {}, assigning(Text("one")), assigning(Text("one")))
        parted = await alice.documents.text(ROOM, "v")
        assert end["v"] == parted.text == "one one"
        exported = core.Document.load(await bob.documents.export(ROOM))
        assert exported.text(exported.get(core.ROOT, "v")[1]) == "one one"
        assert (await alice.documents.patch(ROOM, [])).heads == parted.heads

        await patch(alice, {"op": "splice", "path": ["v"], "index": 4, "text": "and "})
        await mesh.settle()
        now = await bob.documents.text(ROOM, "v", since=parted.heads)
        assert (now.text, [*map(list, now.kept)]) == ("one and one", [[0, 0, 3], [4, 8, 3]])
        assert (await bob.documents.get(ROOM, heads=parted.heads)).value == end


async def test_that_space_is_written_only_by_an_edit_of_its_text():
    async with room_of("alice", "bob") as mesh:
        await merged(mesh, {}, *[assigning(Text("one"))] * 2)
        mesh.partition(*mesh.nodes)
        for node in mesh.nodes:
            await patch(node, put("other", 1))
        mesh.heal()
        await mesh.settle()
        assert await value(mesh["bob"]) == {"v": "one one", "other": 1}
        async with mesh["bob"].documents.edit(ROOM) as doc:
            doc.update(v=doc["v"] + " two", other={})
        await mesh.settle()
        assert await value(mesh["alice"]) == {"v": "one one two", "other": {}}
        await patch(mesh["alice"], put("v", ""))
        assert (await value(mesh["alice"]))["v"] == ""


async def test_plain_splices_get_no_space():
    async with room_of("alice", "bob") as mesh:
        mesh.partition(*mesh.nodes)
        for node in mesh.nodes:
            await patch(
                node, {"op": "splice", "path": ["t"], "index": 0, "text": "a"}, put("m", {})
            )
        mesh.heal()
        await mesh.settle()
        assert await value(mesh["alice"]) == {"t": "aa", "m": {}}


async def test_a_text_is_found_by_its_path_or_refused():
    async with room_of("alice") as mesh:
        documents = mesh["alice"].documents
        before = await patch(mesh["alice"], put({"a": {"b": "x", "l": ["y"]}, "c.d": "z", "n": 1}))
        for key, text in [("a.b", "x"), ("a.l.0", "y"), ("c.d", "z"), ("absent", ""), ("n", None)]:
            assert (await documents.text(ROOM, key)).text == text
        for key in ("absent.b", "a.c", "a.l.1", "a.l.x", "a.b.0", "n.x"):
            with pytest.raises(NotFound):
                await documents.text(ROOM, key)
        with pytest.raises(Invalid, match="not a text"):
            await documents.text(ROOM, "a.l")
        async with documents.edit(ROOM) as doc:
            doc["a"] |= {"b": Text("w x"), "new": "v"}
        assert [*map(list, (await documents.text(ROOM, "a.b", since=before)).kept)] == [[0, 2, 1]]
        assert not (await documents.text(ROOM, "a.new", since=before)).kept


async def test_every_text_of_one_edit_is_mended_alike_by_every_member():
    keys = [f"k{number}" for number in range(200)]

    def replacing(new):
        return lambda doc: doc.update(dict.fromkeys(keys, Text(new)))

    async with room_of("alice", "bob") as mesh:
        end = await merged(mesh, dict.fromkeys(keys, "Sunday"), replacing("Mon"), replacing("Fri"))
        assert {*end.values()} <= {"Mon Fri", "Fri Mon"}
