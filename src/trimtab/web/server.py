"""Artifacts, probes and metrics, on one port."""

import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from trimtab.fetch.store import ArtifactStore
from trimtab.problem import Problem, ProblemError


def listen(host: str, port: int) -> socket.socket:
    """Bound before anything else starts, since the port goes into every artifact's address."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise ProblemError(
            Problem(
                "listen-failed",
                f"cannot listen on {host}:{port}: {error.strerror}",
                "choose another address with --listen HOST:PORT",
            )
        ) from None


@asynccontextmanager
async def serving(
    listener: socket.socket, artifacts: ArtifactStore, is_ready: Callable[[], bool]
) -> AsyncIterator[None]:
    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        if not is_ready():
            raise web.HTTPServiceUnavailable(text="the watches have not started yet\n")
        return web.Response(text="ok\n")

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def artifact(request: web.Request) -> web.FileResponse:
        if (file := artifacts.file_for(request.path)) is None:
            raise web.HTTPNotFound
        # With a Content-Encoding, clients would unpack it and the digest would not match.
        return web.FileResponse(file, headers={"Content-Type": "application/gzip"})

    app = web.Application()
    app.router.add_get("/healthz", alive)
    app.router.add_get("/readyz", ready)
    app.router.add_get("/metrics", metrics)
    app.router.add_get("/{kind}/{namespace}/{name}/{file}", artifact)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()
