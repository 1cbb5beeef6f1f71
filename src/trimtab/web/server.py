"""Listening on a port."""

import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

from trimtab.problem import Problem, ProblemError


def listen(host: str, port: int, flag: str) -> socket.socket:
    """Apart from serving, since the port goes into every artifact's address. No host means all."""
    try:
        if not host and socket.has_dualstack_ipv6():
            return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise ProblemError(
            Problem(
                "listen-failed",
                f"cannot listen on {host}:{port}: {error.strerror}",
                f"choose another address with {flag} HOST:PORT",
            )
        ) from None


@asynccontextmanager
async def serving(
    listener: socket.socket, routes: Iterable[web.RouteDef], app: web.Application | None = None
) -> AsyncIterator[None]:
    """With an `app`, a handler ends when its client leaves, since some never end otherwise."""
    cancels = app is not None
    app = web.Application() if app is None else app
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, handler_cancellation=cancels)
    with listener:
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield
        finally:
            await runner.cleanup()
