"""What is read out of one note."""

import io
import unicodedata
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kithmesh.features.knowledge.notes import markup
from kithmesh.features.knowledge.notes.obsidian import Obsidian
from kithmesh.features.knowledge.notes.reader import ContentReader
from kithmesh.features.knowledge.vault.links import Resolver

READER = ContentReader({"obsidian": Obsidian(Obsidian.Settings())})


def read(text):
    return READER.read(".md", text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    ("line", "consent"),
    [
        ("published: true", "given"),
        ("Published:   TRUE  # at last", "given"),
        ("published: false", "refused"),
        ('published: "false"', "refused"),
        ("PUBLISHED: No", "refused"),
        ("published: [false]", "refused"),
        ("published: true\npublished: false", "refused"),
        ("published: true\npublished: 2020-01-01", None),
        ("published: 2023-09-14", None),
        ("published: 1", None),
        ("published: yes", None),
        ('published: "true"', None),
        ("published: !!str true", None),
        ("published: [true]", None),
        ("published:", None),
        ("site:\n  published: true", None),
        ("about: |\n  published: true", None),
    ],
)
def test_only_yamls_true_is_consent(line, consent):
    assert read(f"---\n{line}\n---\ntext")[1:] == (consent, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\npublished: true\ntags: [a\n---\n", "line 4 of its frontmatter is not YAML"),
        ("---\npublished: true\n\ttags: a\n---\n", "line 3 of its frontmatter is not YAML"),
        ("---\npublished: true\nlast: {{date}}\n---\n", "line 3 of its frontmatter has a {{"),
        ("---\nno: &n false\npublished: *n\n---\n", "line 3 of its frontmatter has a"),
        ("---\npublished:false\n---\n", "line 2 of its frontmatter is not of the form"),
        ("---\npublished: true\n", "never closed"),
        ("---\npublished: true\na: \x07\n---\n", "control character"),
        ("---\na: " + "[" * 100_000 + "\n---\n", "line 2 of its frontmatter"),
        ("---\npublished: true\n---\nCafé".encode("cp1252"), "line 4 is not UTF-8"),
        ("---\npublished: true\n---\n".encode("utf-16-le"), "save it as UTF-8"),
    ],
    ids=range(10),
)
def test_a_broken_note_refuses_and_says_why(text, cause):
    _, consent, problem = read(text)
    assert (consent, cause in problem) == ("refused", True), problem


def test_frontmatter_is_read_as_typed_in_both_kinds_of_list():
    content = read(
        "---\ntags: [a, '#b/c']\naliases:\n  - Yes\n  - 12:30\ndate: 2023-02-30\n"
        'category: "[[Big/Ideas|ideas]]"\n---\n'
        "#A #d-e, #2024 x#no `#code` [[#Part]] #日本語。\n# Title"
    ).content
    assert content.tags == ["a", "b/c", "d-e", "日本語"]
    assert (content.aliases, content.date) == (["Yes", "12:30"], "2023-02-30")
    assert content.category == "ideas"
    assert read("---\ntags: a, b c\n---\n").content.tags == ["a", "b", "c"]


def test_how_a_note_was_saved_changes_nothing():
    text = "---\npublished: true\ntags:\n  - café\n---\n[[Crème]] %% x %%\n```\n[[no]]\n```\n"
    for other in ("\ufeff" + text, text.replace("\n", "\r\n"), unicodedata.normalize("NFD", text)):
        assert read(other).content._replace(source=text) == read(text).content
        assert read(other).consent == "given"
    assert read("\n" + text.replace("---", "--- ")).consent == "given"


def test_links_have_targets_and_labels_and_code_has_none():
    content = read(
        "[[Note|Text]] [[dir/Note]] [[Note#Section]] [[Note#^block]] ![[pic.png|20]] |[[A\\|b]]|\n"
        "[words](My%20Note.md#x) [web](https://example.com) \\[[escaped]] `[[a]]` `` ` [[b]]``\n\n"
        "    [[indented]]\n\n- item\n\n    [[Listed]]\n\n  ```\n  [[c]]\n  ```\n"
        "> ~~~\n> [[d]]\n\n[[Last]]"
    ).content
    assert [link[2:] for link in content.links] == [
        ("Note", "Text", False),
        ("dir/Note", "Note", False),
        ("Note", "Note", False),
        ("Note", "Note", False),
        ("pic.png", "![[pic.png]]", True),
        ("A", "b", False),
        ("My Note.md", "words", False),
        ("Listed", "Listed", False),
        ("Last", "Last", False),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "a %% secret #secret [[secret]] %% b",
        "a <!-- secret\n\nsecret --> b",
        "a\n%%\nsecret\n\nnever closed",
        "[[Note|a %% secret %%]]",
        '```c\nprintf("%%");\n```\n%% secret %%',
        "`%%` a %% secret %%",
        "- it`s\n- %% secret %% `x`",
        "\\` %% secret %% `",
        "%%\n```\n%%\n\n%% secret %%\n\n```\ncode\n```",
        "%%\n```\n%%\n" * 20 + "%% secret %%",
        "a\n\n    %% secret %%",
        "[//]: # (secret)",
        "[//]: # (first\nsecret)",
        "a\n\n    %%time\n\nb %% secret %% c\n\n    %%time",
        "$$ a %% b $$\n\n%% secret %%",
        "`a\nb` %% secret `x` %%",
    ],
)
def test_comments_are_the_owners_alone(text):
    content = read(text).content
    assert "secret" not in repr((content[:6], content.passages(is_owner=False)))
    assert "secret" in repr(content.passages(is_owner=True))


def test_a_comment_in_code_is_code():
    text = "```mermaid\n%% a remark\n```\n`<!-- b -->` c"
    assert read(text).content.body == text


@pytest.mark.parametrize(
    ("target", "source", "meant"),
    [
        ("note", "a/x.md", "Note.md"),
        ("Twin", "b/x.md", "b/deep/Twin.md"),
        ("Twin", "x.md", "a/Twin.md"),
        ("deep/twin", "x.md", "b/deep/Twin.md"),
        ("eep/Twin", "x.md", None),
        ("./Note", "a/x.md", "a/Note.md"),
        ("../Note.md", "a/x.md", "Note.md"),
        ("/Twin", "a/x.md", None),
        ("v1.2", "x.md", "v1.2.md"),
        ("pic.png", "x.md", "a/pic.png"),
        ("pic", "x.md", None),
    ],
)
def test_links_resolve_as_in_obsidian(target, source, meant):
    files = ["Note.md", "a/Note.md", "a/Twin.md", "b/deep/Twin.md", "v1.2.md", "a/pic.png"]
    assert Resolver(files).resolve(target, source) == meant


def test_a_note_caught_empty_while_it_is_saved_is_shown_to_nobody():
    assert read("")[1:] == ("refused", None)


def test_an_image_is_found_however_it_is_written():
    text = "[![m](m.png)](https://e.org) <img width=3 src='n.png'> ![o][r]\n\n[r]: o.png\n[^1]: a.b"
    assert [link.target for link in read(text).content.links] == ["m.png", "n.png", "o.png"]


@given(
    st.lists(st.sampled_from(["```", "```py", "````", "- ```", "> a", "- a", "", "a ```", " ```"]))
)
def test_fences_are_where_commonmark_has_them(lines):
    text = "\n".join(lines)
    tokens = (token for token in MarkdownIt().parse(text) if token.type == "fence")
    found = [text.count("\n", 0, start) for _, start, _ in markup._code_in(text)]
    assert found == [token.map[0] for token in tokens]


def test_a_note_or_a_document_that_would_swell_is_a_problem():
    assert "links" in read("[[a]] " * 60_000).problem
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b"<p/>" * (9 << 20))
    assert "unpacks" in READER.read(".docx", file.getvalue()).problem


def test_code_and_comments_are_told_apart_below_the_deepest_quotes():
    content = read(f"{'>' * 20_000} a\n" + "b\n" * 20_000 + "\n~~~\n%% é %%\n~~~\n%% c %%").content
    assert content.body.endswith("~~~\n%% é %%\n~~~\n")


def test_a_deep_page_is_read_to_its_end():
    page = "<div>" * 5000 + "a<p hidden><b>b</b></p><style>c</style>é"
    assert READER.read(".html", page.encode()).content.body == "aé"
