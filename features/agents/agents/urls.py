"""Where an agent or a model may be."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from ....base.errors import Invalid


def is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def check_url(url: str, *, local: bool) -> str:
    url = url.strip()
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = url.isascii() and url.isprintable() and " " not in url and not parts.username
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_plain:
            if local and not is_local(url):
                raise Invalid("an agent behind the bridge runs on this machine: use 127.0.0.1")
            return url
    raise Invalid("that is not a URL such as http://127.0.0.1:8010/path")
