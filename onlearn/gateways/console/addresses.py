"""Reads hosts and origins as people type them and browsers send them."""

import re
from urllib.parse import urlsplit

_AUTHORITY = re.compile(r"([a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?", re.ASCII)


def host_name(authority: str) -> str | None:
    """The name in `NAME` or `NAME:PORT`. Tunnels and containers change the port, so it plays no part."""
    match = _AUTHORITY.fullmatch(authority.lower())
    return match[1] if match else None


def read_host(text: str) -> str:
    if (name := host_name(text)) is None:
        raise ValueError(f"{text!r} is not a host; write one name or address, such as console.example.org")
    return name


def read_listen(text: str) -> tuple[str, int]:
    match = _AUTHORITY.fullmatch(text.lower())
    if match is None or match[2] is None or int(match[2]) >= 1 << 16:
        raise ValueError(f"{text!r} is not an address; write 127.0.0.1:8750, [::1]:8750 or 0.0.0.0:8750")
    return match[1].strip("[]"), int(match[2])


def read_origin(text: str) -> str:
    """The origin as a browser would send it."""
    url = urlsplit(text.lower())
    usual_port = {"http": ":80", "https": ":443"}.get(url.scheme)
    if not (usual_port and host_name(url.netloc)) or url.path.strip("/") or url.query:
        raise ValueError(f"{text!r} is not an origin; write it with no path, like https://app.example.org")
    return f"{url.scheme}://{url.netloc.removesuffix(usual_port)}"
