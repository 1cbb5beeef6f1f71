"""The dashboard's routes. A view is JSON, and with `?watch` a line of it for each change."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from trimtab.api.installed import version
from trimtab.api.meta import Json
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError, problem_json
from trimtab.runtime import log
from trimtab.runtime.controller import INTERNAL_ERROR
from trimtab.web.dashboard import actions, guard
from trimtab.web.dashboard.kinds import no_such_page
from trimtab.web.dashboard.viewers import Owner, Viewer, Visitors
from trimtab.web.dashboard.views import VIEWS
from trimtab.web.dashboard.views.look import Look
from trimtab.web.server import serving

Body = TypeVar("Body")

PORT = 3100

_FILES = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_PAGES = ("/", "/graph", "/rollouts", "/managed", "/fleet", "/objects/{id:.+}")
_MAX_BODY = 64 << 10
# One change seldom comes alone. A view that is costly also rests for as long as it took.
_GATHER_SECONDS, _MAX_REST_SECONDS = 0.05, 0.3
_STATUSES = {
    "dashboard-sign-in": HTTPStatus.UNAUTHORIZED,
    "dashboard-read-only": HTTPStatus.FORBIDDEN,
    "dashboard-request-invalid": HTTPStatus.BAD_REQUEST,
    "api-forbidden": HTTPStatus.FORBIDDEN,
    "api-unreachable": HTTPStatus.BAD_GATEWAY,
    "object-not-found": HTTPStatus.NOT_FOUND,
}


class _SignIn(msgspec.Struct):
    token: str
    namespace: str = ""


@dataclass(frozen=True, slots=True)
class Dashboard:
    viewers: Owner | Visitors
    read_only: bool
    # Beside loopback's.
    allowed_hosts: Collection[str] = ()

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[str]:
        """Gives the address to open."""
        host, port = listener.getsockname()[:2]
        address = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        middlewares = [guard.guarding(self.allowed_hosts), _telling_problems]
        app = web.Application(middlewares=middlewares, client_max_size=_MAX_BODY)
        app.on_response_prepare.append(guard.add_headers)
        try:
            async with serving(listener, self._routes(), app):
                owner = self.viewers
                yield f"{address}?token={owner.token}" if isinstance(owner, Owner) else address
        finally:
            await self.viewers.close()

    def _routes(self) -> list[web.RouteDef]:
        files = (each for each in _FILES.rglob("*") if each.suffix in _TYPES)
        page = _fixed((_FILES / "index.html").read_bytes(), "text/html")
        return [
            web.get(guard.PROBE, _fixed(b"ok\n", "text/plain")),
            *(web.get(path, page) for path in _PAGES),
            *(
                web.get(
                    f"/static/{e.relative_to(_FILES)}", _fixed(e.read_bytes(), _TYPES[e.suffix])
                )
                for e in files
            ),
            web.get("/api/session", self._describe_session),
            web.post("/api/session", self._sign_in),
            web.delete("/api/session", self._sign_out),
            web.get("/api/views/{view}", self._view),
            web.post("/api/actions", self._act),
        ]

    def _viewer(self, request: web.Request) -> Viewer:
        """The key is in a header and in no cookie, so no other page can make a browser send it."""
        if viewer := self.viewers.find(_key_in(request)):
            return viewer
        if isinstance(self.viewers, Owner):
            cause, fix = "the token is missing or wrong", "open the address that was printed"
            raise ProblemError(Problem("dashboard-sign-in", cause, fix))
        raise ProblemError(Problem("dashboard-sign-in", "you are not signed in", "sign in"))

    async def _describe_session(self, request: web.Request) -> web.Response:
        told: Json = {"signIn": isinstance(self.viewers, Visitors), "viewer": None}
        if viewer := self.viewers.find(_key_in(request)):
            told["viewer"] = {"name": viewer.name, "server": viewer.config.server}
            told |= {"readOnly": self.read_only, "version": version()}
        return _json(told)

    async def _sign_in(self, request: web.Request) -> web.Response:
        if not isinstance(self.viewers, Visitors):
            raise no_such_page("this dashboard has no sign-in")
        given = await _body(request, _SignIn)
        return _json({"key": await self.viewers.sign_in(given.token, given.namespace.strip())})

    async def _sign_out(self, request: web.Request) -> web.Response:
        if isinstance(self.viewers, Visitors):
            self.viewers.sign_out(_key_in(request))
        return _json({})

    async def _act(self, request: web.Request) -> web.Response:
        viewer = self._viewer(request)
        if self.read_only:
            fix = "use the command line, or a dashboard that allows actions"
            raise ProblemError(Problem("dashboard-read-only", "this dashboard is read-only", fix))
        order = await _body(request, actions.Order)
        # One that has begun is finished and logged, even if the browser leaves.
        return _json({"message": await asyncio.shield(_carry_out(viewer, order))})

    async def _view(self, request: web.Request) -> web.StreamResponse:
        viewer = self._viewer(request)
        if (view := VIEWS.get(request.match_info["view"])) is None:
            raise no_such_page("there is no such view")
        async with viewer.looking() as mirror:
            look = Look(viewer, mirror, request.query)
            if "watch" not in request.query:
                return _json(await view(look))
            return await self._stream(request, look, view)

    async def _stream(
        self, request: web.Request, look: Look, view: Callable[[Look], Awaitable[Json]]
    ) -> web.StreamResponse:
        # A proxy must pass each line on as it comes.
        headers = {"Content-Type": "application/x-ndjson", "X-Accel-Buffering": "no"}
        response, mirror, sent = web.StreamResponse(headers=headers), look.mirror, b""
        await response.prepare(request)
        while True:
            version, started = mirror.version, time.monotonic()
            told: Json = {"problem": problem_json(INTERNAL_ERROR)}
            with log.containing_bugs():
                try:
                    told = {"data": await view(look)}
                except ProblemError as error:
                    told = {"problem": problem_json(error.problem)}
                    self._end_if_unauthorized(request, error.problem)
            self._end_if_unauthorized(request, mirror.outage)
            told["outage"] = mirror.outage and problem_json(mirror.outage)
            ended = look.viewer.ended
            line = msgspec.json.encode({"problem": problem_json(ended)} if ended else told)
            try:
                # An empty line tells the browser that we are still here.
                await response.write(b"\n" if line == sent else line + b"\n")
            except ConnectionError:
                return response
            if ended:
                return response
            sent = line
            await asyncio.sleep(min(time.monotonic() - started, _MAX_REST_SECONDS))
            await mirror.changed_since(version)
            await asyncio.sleep(_GATHER_SECONDS)

    def _end_if_unauthorized(self, request: web.Request, problem: Problem | None) -> None:
        """The API server lets a watch outlive the token that began it."""
        if problem and problem.code == "api-unauthorized" and isinstance(self.viewers, Visitors):
            self.viewers.sign_out(_key_in(request), "the cluster no longer accepts your token")


async def _carry_out(viewer: Viewer, order: actions.Order) -> str:
    async with viewer.looking() as mirror:
        done = await actions.carry_out(mirror.direct, order)
    log.info(done, action=order.action, by=viewer.name)
    return done


@web.middleware
async def _telling_problems(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ProblemError as error:
        is_refused = isinstance(error, ApiError) and error.status in (401, 403)
        status = _STATUSES.get(error.problem.code, HTTPStatus.CONFLICT)
        told = {"problem": problem_json(error.problem)}
        return _json(told, HTTPStatus.FORBIDDEN if is_refused else status)


def _key_in(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


async def _body(request: web.Request, model: type[Body]) -> Body:
    try:
        return msgspec.json.decode(await request.read(), type=model)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise no_such_page(f"the request cannot be read: {error}") from None


def _json(body: Json, status: int = HTTPStatus.OK) -> web.Response:
    encoded = msgspec.json.encode(body)
    return web.Response(body=encoded, status=status, content_type="application/json")


def _fixed(body: bytes, content_type: str) -> Handler:
    async def serve(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8")

    return serve
