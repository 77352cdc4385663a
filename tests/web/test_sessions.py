"""Signing in, and what another site cannot do. These need no browser."""

import json
import re

import httpx
import pytest

from kithmesh.api import sessions

from ..helpers import ROOT

pytestmark = pytest.mark.slow

SOURCE = ROOT / "api/web/src"


def browser_of(person):
    origin = person.info()["api"]
    return httpx.Client(base_url=origin, headers={"Origin": origin}, trust_env=False)


def sign_in(browser, link):
    return browser.post("/v1/session", json={"code": link.rpartition("/")[2]})


def test_a_link_works_once_and_a_session_only_from_the_app(person):
    alice = person("alice").up()
    link = alice.json("open")["link"]
    assert "login" not in alice.output.read_text()
    with browser_of(alice) as browser, browser_of(alice) as other:
        assert sign_in(browser, f"{link}x").status_code == 403
        cookie = (signed := sign_in(browser, link)).headers["set-cookie"].lower()
        assert "httponly" in cookie and "samesite=strict" in cookie
        assert sign_in(other, link).status_code == 403
        assert browser.get("/v1/identity").status_code == 401
        for each in (browser, other):
            each.headers["Kith-Session"] = signed.json()["key"]
        assert other.get("/v1/identity").status_code == 401

        for headers in (
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "same-site"},
            {"Host": "evil.example", "Origin": "http://evil.example"},
        ):
            for verb, path in (("GET", "/v1/identity"), ("POST", "/v1/invites")):
                assert browser.request(verb, path, headers=headers).status_code == 403
        assert browser.get("/", headers={"Host": "evil.example"}).status_code == 403

        alice.stop()
        assert browser.base_url == alice.up().info()["api"]
        assert browser.post("/v1/invites").status_code == 200
        assert signed.json()["key"] not in (alice.home / "browsers.json").read_text()
        with (
            browser.stream("GET", "/v1/events") as events,
            pytest.raises(httpx.RemoteProtocolError),
        ):
            alice.call("DELETE", "/session", all=True)
            events.read()
        assert browser.get("/v1/identity").status_code == 401


def test_links_and_sessions_end(tmp_path, monkeypatch):
    kept, now = sessions.Sessions(tmp_path), sessions.time.time()
    late, pair = kept.new_code(), kept.begin(kept.new_code(), 1, ("", ""))
    monkeypatch.setattr(sessions.time, "time", lambda: now + sessions.CODE_SECONDS + 60)
    assert (kept.begin(late, 1, pair), kept.has(*pair)) == (None, True)
    monkeypatch.setattr(sessions.time, "time", lambda: now + sessions.SESSION_SECONDS + 60)
    assert not kept.has(*pair)


def test_signing_in_again_renews_only_a_session_that_is_whole(tmp_path, monkeypatch):
    kept, now = sessions.Sessions(tmp_path), sessions.time.time()
    pair = kept.begin(kept.new_code(), 1, chosen := ("a", "b"))
    assert not kept.has(*chosen)
    assert not {*kept.begin(kept.new_code(), 1, (pair[0], ""))} & {*pair}
    for days in (29, 58):
        monkeypatch.setattr(sessions.time, "time", lambda days=days: now + days * 86400)
        assert kept.begin(kept.new_code(), 1, pair) == pair
    kept.end(*pair)
    assert kept.begin(kept.new_code(), 1, pair) != pair


def test_the_app_is_served_under_a_strict_policy_and_nothing_beside_it(person):
    with browser_of(person("alice").up()) as browser:
        policy = (page := browser.get("/")).headers["content-security-policy"]
        assert {word for word in policy.replace(";", "").split() if "'" in word} == {
            "'none'",
            "'self'",
        }
        assets = re.findall(r'(?:src|href)="([^"]+)"', page.text)
        assert len(assets) >= 3 and all(browser.get(each).is_success for each in assets)
        for path in ("/assets/..%2F..%2Fcompiling.py", "/assets/%00.js"):
            assert browser.get(path).status_code == 404


def test_every_language_has_every_string_with_its_blanks():
    code = "".join(path.read_text() for path in SOURCE.rglob("*.ts*"))
    english = {*map(json.loads, re.findall(r'\bt\(\s*("(?:[^"\\]|\\.)*")', code))}
    files = [*SOURCE.glob("locales/*.json")]
    assert {file.stem for file in files} == {"zh-Hans", "ko", "ja", "fr", "de", "it"}
    for file in files:
        strings = json.loads(file.read_bytes())
        assert strings.keys() == english, file.name
        for key, text in strings.items():
            assert text and {*re.findall(r"{\w+}", key)} == {*re.findall(r"{\w+}", text)}, text
