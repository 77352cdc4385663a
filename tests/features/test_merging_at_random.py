"""What holds of any merge, tried with seeded random drafts."""

import random
import re
from collections import Counter

import pytest

from kithmesh.api import Text

from ..rooms import ROOM, room_of, value
from .merging import merged

SCRIPTS = ["w{}x", "का{}म", "كَ{}تَ", "{},500.00", "l'a{}", "한{}글", "e\u0301{}", "${}"]


class Member:
    """Makes random changes, and notes which items it added and which it touched."""

    def __init__(self, draw, numbers):
        self.draw, self.numbers, self.added, self.touched = draw, numbers, set(), set()

    def word(self):
        self.added.add(word := self.draw.choice(SCRIPTS).format(next(self.numbers)))
        return word

    def change(self, items):
        at = self.draw.randrange(len(items))
        action = self.draw.choice(["insert", "append", "set", "delete", "slice", "move"])
        if action not in ("insert", "append"):
            self.touched.add(items[at])
        match action:
            case "insert":
                items.insert(at, self.word())
            case "append":
                items.append(self.word())
            case "set":
                items[at] = self.word()
            case "delete":
                del items[at]
            case "slice":
                items[at : at + 1] = self.word(), self.word()
            case "move":
                # Far enough that no diff could think that the others had moved instead.
                if at < len(items) - 10:
                    items.append(items.pop(at))

    def rewrite(self, lines):
        """Any words or lines, or all of them."""
        row = self.draw.randrange(len(lines))
        line = lines[row]
        at = self.draw.randint(0, len(line))
        match self.draw.choice(["words"] * 6 + ["line", "delete", "split", "join"] * 2 + ["all"]):
            case "all":
                self.touched.update(*lines)
                lines[:] = [[self.word() for _ in range(self.draw.randint(0, 3))]]
            case "words":
                stop = at + self.draw.randint(0, 3)
                self.touched.update(line[at:stop])
                line[at:stop] = [self.word() for _ in range(self.draw.randint(0, 2))]
            case "line":
                lines.insert(row + 1, [self.word()])
            case "delete" if len(lines) > 1:
                self.touched.update(lines.pop(row))
            case "split":
                lines[row : row + 1] = line[:at], line[at:]
            case "join" if row:
                lines[row - 1] += lines.pop(row)

    def __call__(self, doc):
        for _ in range(self.draw.randint(1, 3)):
            self.change(doc["list"])
            self.change(doc["rows"][self.draw.randrange(2)]["tags"])
            self.change(whole := list(doc["whole"]))
            doc["whole"] = whole
        lines = [line.split() for line in doc["text"].split("\n")]
        for _ in range(self.draw.randint(1, 6)):
            self.rewrite(lines)
        text = "\n".join(map(" ".join, lines))
        doc["text"] = text if len(lines) > 1 else Text(text)
        # Of items assigned to one place in a recorded list, one wins. These are all kept.
        self.lasting = self.added & {*doc["whole"], *doc["text"].split()}


def items_of(doc):
    tags = [tag for row in doc["rows"] for tag in row["tags"]]
    return [*doc["list"], *doc["whole"], *tags, *doc["text"].split()]


@pytest.mark.parametrize(
    "batch", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 20))]
)
async def test_random_drafts_double_and_lose_nothing_untouched_and_invent_no_word(batch):
    async with room_of("alice", "bob", "carol") as mesh:
        for seed in range(25 * batch, 25 * batch + 25):
            draw, numbers = random.Random(seed), iter(range(100, 1000))
            founder, *members = (Member(draw, numbers) for _ in range(4))
            one, two, three, four, *lines = (
                [founder.word() for _ in range(n)] for n in (12, 12, 12, 12, 6, 1, 4, 2)
            )
            first = {"list": one, "whole": two, "rows": [{"tags": three}, {"tags": four}]}
            first["text"] = "\n".join(map(" ".join, lines))
            end = items_of(await merged(mesh, first, *members))
            touched = set().union(*(member.touched for member in members))
            added = set().union(*(member.added for member in members))
            untouched = [item for item in items_of(first) if item not in touched]
            assert [item for item in end if item in untouched] == untouched, seed
            assert set(end) <= founder.added | added, seed
            assert all(Counter(end)[item] <= 1 for item in added), seed
            assert all(member.lasting <= set(end) for member in members), seed


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
async def test_no_word_is_invented_in_a_text_that_is_edited_and_merged_over_and_over(seed):
    draw = random.Random(seed)
    member = Member(draw, iter(range(100, 1000)))
    async with room_of("alice", "bob", "carol") as mesh:
        for _ in range(40):
            mesh.partition(*draw.sample(mesh.nodes, draw.randint(1, 3)))
            for node in draw.choices(mesh.nodes, k=3):
                async with node.documents.edit(ROOM) as doc:
                    assert set(doc.get("text", "").split()) <= member.added
                    lines = [line.split() for line in doc.get("text", "").split("\n")]
                    member.rewrite(lines)
                    doc["text"] = Text("\n".join(map(" ".join, lines)))
            mesh.heal()
            await mesh.settle()
        assert await value(mesh["alice"]) == await value(mesh["bob"]) == await value(mesh["carol"])


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
async def test_a_mended_text_is_what_the_next_edit_builds_on(seed):
    """Few words, so that members often make the same change."""
    draw, words = random.Random(seed), ["ab", "cd", "ef", "-", "1.", "[x]"]
    async with room_of("alice", "bob", "carol") as mesh:
        for _ in range(30):
            mesh.partition(*mesh.nodes)
            for node in draw.sample(mesh.nodes, draw.randint(1, 3)):
                async with node.documents.edit(ROOM) as doc:
                    assert set(doc.get("text", "").split()) <= set(words)
                    parts = re.findall(r"\S+|\n", doc.get("text", ""))[:12]
                    at = draw.randint(0, len(parts))
                    parts[at : at + draw.randint(0, 3)] = draw.choices([*words, "\n"], k=at % 3 + 1)
                    doc["text"] = typed = Text(re.sub(" ?\n ?", "\n", " ".join(parts)))
                assert (await value(node))["text"] == typed
            mesh.heal()
            await mesh.settle()
            assert await value(mesh["alice"]) == await value(mesh["carol"])
