"""The merge of two versions of a post, without nodes."""

import random

import pytest

from kithmesh.features.social.publishing.drafts import Draft
from kithmesh.features.social.publishing.merging import Edit, Version


def page(text):
    return Draft("page", text, "Title", "path", [], "")


def merged(base, one, other):
    first = Version.first(page(base), Edit(1, "first"))
    versions = [first.revised(page(text), Edit(2, by)) for text, by in ((one, "a"), (other, "b"))]
    one, other = (Version.stored(each.draft, each.lineage) for each in versions)
    return one.merged(other, Edit(3, "a")).draft.text


@pytest.mark.parametrize(
    ("base", "one", "other", "expected"),
    [
        ("old", "new one", "other one", "new one\n\nother one"),
        ("B.", "A.\n\nB.", "B.\n\nC.", "A.\n\nB.\n\nC."),
        ("A.\n\nB.", "A. B.", "A.\n\nB.\n\nC.", "A. B.\n\nC."),
        ("A.", "A. Same.", "A. Same.", "A. Same."),
        ("- a\n- b", "- a\n- b\n- c", "- a\n  - b\n- d", "- a\n  - b\n- d\n- c"),
        (
            "今日は晴れ。明日は雨。",
            "今日は雪。明日は雨。",
            "今日は晴れ。明日は風。",
            "今日は雪。明日は風。",
        ),
        ("काम", "नाम", "कान", "नाम\n\nकान"),
        ("A. B.", "A.", "B.", "B."),
        ("1. a", "1. a\n2. b", "1. a\n2. c", "1. a\n2. b\n2. c"),
        ("A.", "A.\n```\nb\n```", "A.\n```\nc\n```", "A.\n```\nb\n```\n```\nc\n```"),
    ],
)
def test_a_merge(base, one, other, expected):
    assert merged(base, one, other) == expected


def test_changes_to_different_lines_keep_their_order():
    draw = random.Random(0)
    for _ in range(300):
        base, one, other, expected = [], [], [], []
        for number in range(8):
            line = [f"line {number}"]
            side, change = draw.randrange(3), draw.choice([[], [f"new {number}"]])
            base += line
            one += change if side == 0 else line
            other += change if side == 1 else line
            expected += line if side == 2 else change
        texts = ("\n".join(["top", *each]) for each in (base, one, other))
        assert merged(*texts).split("\n") == ["top", *expected]
