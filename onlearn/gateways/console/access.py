"""Who may talk to the console: which hosts, which origins, and with which token."""

import hmac
from dataclasses import dataclass, field

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from onlearn.client.tokens import SECRET_VARIABLE, Claims, read_token
from onlearn.gateways.console.addresses import host_name
from onlearn.gateways.console.replies import refusal, response
from onlearn.protocol.errors import Forbidden

_LOOPBACK = frozenset({"localhost", "127.0.0.1", "[::1]"})
# Probes and scrapers use whatever address reaches the console.
_ANY_HOST = ("/healthz", "/metrics")
_WITH_TOKEN = ("/v1/", "/page/")
# The pad's files, which any page may load.
_PUBLIC = "/pad/"
# Set on a request that came with a writer's token.
WRITER = web.RequestKey("writer", Claims)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Server": "onlearn",
    "Vary": "Origin",
}
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "600",
}


@dataclass(frozen=True, slots=True)
class Access:
    token: str
    hosts: frozenset[str] = frozenset()
    origins: frozenset[str] = frozenset()
    # It reads `/metrics` in full, and nothing else.
    metrics_token: str | None = None
    # It signs writers' tokens. Without it there are none.
    writer_secret: str | None = field(default=None, repr=False)

    def protect(self, application: web.Application) -> None:
        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            answer = self._turn_away(request)
            return await handler(request) if answer is None else answer

        application.middlewares.append(guard)
        application.on_response_prepare.append(self._add_headers)

    def _turn_away(self, request: web.Request) -> web.Response | None:
        host, origin = request.headers.get(hdrs.HOST, "").lower(), request.headers.get(hdrs.ORIGIN)
        if request.path not in _ANY_HOST and host_name(host) not in _LOOPBACK | self.hosts:
            return _refused("the console does not answer to this Host; start it with --allow-host NAME")
        is_known = origin in (None, f"http://{host}", f"https://{host}", *self.origins)
        if not is_known and not request.path.startswith(_PUBLIC):
            return _refused("the console does not answer this Origin; start it with --allow-origin ORIGIN")
        if request.method == hdrs.METH_OPTIONS:
            return web.Response(status=204, headers=_PREFLIGHT)
        # A scraper with a wrong token would otherwise lose every model's alerts without a sign.
        is_wrong = (
            request.path == "/metrics"
            and hdrs.AUTHORIZATION in request.headers
            and not self.names_models(request)
        )
        if is_wrong or (request.path.startswith(_WITH_TOKEN) and not _offers(request, self.token)):
            try:
                request[WRITER] = self._writer(request)
            except Forbidden as error:
                refused = response(refusal(error), 401)
                refused.headers[hdrs.WWW_AUTHENTICATE] = "Bearer"
                return refused
        return None

    def _writer(self, request: web.Request) -> Claims:
        token = _offered_tokens(request)[0]
        if token.count(".") != 2 or not request.path.startswith("/v1/"):
            raise Forbidden("send the console's token, as `Authorization: Bearer TOKEN`")
        if self.writer_secret is None:
            raise Forbidden(f"this console takes no writers' tokens; start it with {SECRET_VARIABLE}")
        return read_token(token, self.writer_secret)

    def names_models(self, request: web.Request) -> bool:
        return any(_offers(request, token) for token in (self.token, self.metrics_token) if token)

    async def _add_headers(self, request: web.Request, outgoing: web.StreamResponse) -> None:
        outgoing.headers.update(_HEADERS)
        if request.path.startswith(_PUBLIC):
            outgoing.headers.update({"Cache-Control": "no-cache", "Access-Control-Allow-Origin": "*"})
        elif (origin := request.headers.get(hdrs.ORIGIN, "")) in self.origins:
            outgoing.headers[hdrs.ACCESS_CONTROL_ALLOW_ORIGIN] = origin


def offered_protocols(request: web.Request) -> list[str]:
    return [name.strip() for name in request.headers.get(hdrs.SEC_WEBSOCKET_PROTOCOL, "").split(",")]


def _offers(request: web.Request, token: str) -> bool:
    return any(each.isascii() and hmac.compare_digest(each, token) for each in _offered_tokens(request))


def _offered_tokens(request: web.Request) -> list[str]:
    scheme, _, token = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    tokens = [name.removeprefix("bearer.") for name in offered_protocols(request) if name[:7] == "bearer."]
    return [*tokens[:1], token.strip() if scheme.lower() == "bearer" else ""]


def _refused(message: str) -> web.Response:
    return response(refusal(Forbidden(message)))
