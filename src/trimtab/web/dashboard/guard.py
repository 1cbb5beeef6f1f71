"""What keeps other sites away from the dashboard, and the cluster's text from running in it."""

from collections.abc import Collection
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from trimtab.formats.address import is_loopback

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
PROBE = "/healthz"


def refusal(host: str, origin: str | None, allowed: Collection[str]) -> str | None:
    """The port is free, since a tunnel may have any. A name could be rebound to this machine."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        sender = None if origin is None else urlsplit(origin).netloc
    except ValueError:
        return "the Host or the Origin is malformed"
    if "@" in host or not (is_loopback(name) or name in allowed):
        return "this Host is not allowed: use 127.0.0.1, or name it with --allow-host"
    return None if sender in (None, host) else "requests from another origin are refused"


def guarding(allowed_hosts: Collection[str]) -> Middleware:
    allowed = {each.lower() for each in allowed_hosts}

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        why = refusal(request.headers.get("Host", ""), request.headers.get("Origin"), allowed)
        if why and request.path != PROBE:
            raise web.HTTPForbidden(text=f"{why}\n")
        return await handler(request)

    return guard


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    response.headers.pop("Server", None)
