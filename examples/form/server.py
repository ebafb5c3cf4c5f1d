"""A form that is filled in by hand. This server knows who a visitor is, and never sees their ink.

docs/pad.md says how to run it.
"""

import argparse
import hashlib
import html
import secrets
import socket
from pathlib import Path

from aiohttp import web

import onlearn

MODELS = ["form/lines", "form/symbols"]
FIELDS = ["name", "postcode", "note"]
PRIVATE = {"Cache-Control": "no-store"}
YEAR = 365 * 86_400


def user_of(request: web.Request) -> str:
    """Your login goes here. The name is a hash, since the history shows it and the cookie is a secret."""
    if not (cookie := request.cookies.get("visitor")):
        raise web.HTTPUnauthorized(text="Open the form first, and allow its cookie.")
    return hashlib.sha256(cookie.encode(errors="replace")).hexdigest()[:32]


def application(gateway: str) -> web.Application:
    page = Path(__file__).with_name("index.html").read_text(encoding="utf-8")
    page = page.replace("{{gateway}}", html.escape(gateway.rstrip("/")))

    async def form(request: web.Request) -> web.Response:
        response = web.Response(text=page, content_type="text/html", headers=PRIVATE)
        cookie = request.cookies.get("visitor") or secrets.token_urlsafe(32)
        response.set_cookie("visitor", cookie, max_age=YEAR, httponly=True, samesite="Lax")
        return response

    async def token(request: web.Request) -> web.Response:
        return web.Response(text=onlearn.writer_token(user_of(request), MODELS), headers=PRIVATE)

    async def note(request: web.Request) -> web.Response:
        sent = await request.post()
        return web.Response(
            text="\n".join(["Received:", *(f"{name}: {sent.get(name, '')!s}" for name in FIELDS)])
        )

    app = web.Application()
    app.add_routes([web.get("/", form), web.get("/token", token), web.post("/notes", note)])
    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gateway", default="http://127.0.0.1:8750", help="as a browser reaches it")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    try:
        onlearn.writer_token("nobody", MODELS)
    except onlearn.OnlearnError as error:
        parser.error(error.message)
    with socket.create_server(("127.0.0.1", options.port)) as listening:
        print(f"http://127.0.0.1:{listening.getsockname()[1]}/", flush=True)
        web.run_app(application(options.gateway), sock=listening, print=None)


if __name__ == "__main__":
    main()
