"""No Markdown makes its page much deeper or larger than itself."""

import re

import pytest

from kithmesh.api.testing import open_mesh

SIZE = 60_000
HOSTILE = [
    ">" * (SIZE // 2) + "a\n" + "b\n" * (SIZE // 4),
    (">" * 19 + "a\n\n") * (SIZE // 22),
    "- " * (SIZE // 4) + "a" + "\n" * (SIZE // 2) + "b",
    "".join(f"{'  ' * depth}- a\n" for depth in range(240)),
    "*a **a " * (SIZE // 14) + "b" + " a** a*" * (SIZE // 14),
    "[a]: b\n\n" + "[a]" * (SIZE // 3),
    ("|a" * 100 + "\n" + "|-" * 100 + "\n" + "a\n" * 300 + "\n") * 50,
]


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
async def test_a_page_stays_shallow_and_small(text):
    async with open_mesh("alice") as mesh:
        page = (await mesh["alice"].posts.preview(text)).html
    depth = deepest = 0
    for closing in re.findall("<(/?)(?:blockquote|li|em|strong)>", page):
        deepest = max(deepest, depth := depth + (-1 if closing else 1))
    assert deepest <= 70
    assert len(page) < 10 * len(text)
    assert "a" in re.sub("<[^>]*>", "", page), "its words were dropped"


async def test_what_is_past_the_deepest_quote_and_html_are_shown_as_text():
    text = ">" * 34 + " deep\n\n<div>\n*a* \\<b> `<i>` [x](<y z>) <a@b.example>\n\n" + "* " * 40
    async with open_mesh("alice") as mesh:
        post = await mesh["alice"].posts.publish(text)
    assert "<p>&gt;&gt; deep</p>" in post.html
    assert "<p>&lt;div&gt;\n<em>a</em> &lt;b&gt; <code>&lt;i&gt;</code>" in post.html
    assert 'href="mailto:a@b.example"' in post.html and post.html.endswith("<hr>\n")
    assert post.summary == ">> deep <div> a <b> <i> x a@b.example"
