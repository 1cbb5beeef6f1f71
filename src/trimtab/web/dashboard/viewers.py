"""Who is looking: the one user who started the dashboard, or those who have signed in."""

import asyncio
import hmac
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from trimtab.api.meta import DEFAULT_NAMESPACE
from trimtab.diagnosis.answer import Answer, answer
from trimtab.diagnosis.question import Question
from trimtab.diagnosis.reading import read_scene
from trimtab.diagnosis.scene import Scene
from trimtab.formats.labels import is_subdomain
from trimtab.formats.loose import text
from trimtab.kube.client import Client
from trimtab.kube.config import ClusterConfig
from trimtab.problem import Problem, ProblemError
from trimtab.web.dashboard.mirror import Mirror

SESSION_SECONDS = 8 * 3600
SESSIONS_FOR_EACH_USER = 10
MAX_SESSIONS = 500
# A reload, or a move to another page, finds the watches still running.
LINGER_SECONDS = 60

_ACCOUNT = "system:serviceaccount:"


@dataclass(frozen=True, slots=True)
class Study:
    scene: Scene
    answer: Answer


@dataclass(slots=True)
class Viewer:
    config: ClusterConfig
    # Where to look, for one who may not list in all namespaces.
    home: str
    name: str = ""
    # Why the session is over, once it is.
    ended: Problem | None = None
    _mirror: Mirror | None = None
    _users: int = 0
    _closing: asyncio.Task[None] | None = None
    _survey: tuple[Mirror, int, Study] | None = None
    _surveying: asyncio.Lock = field(default_factory=asyncio.Lock)

    def end(self, cause: str) -> None:
        """Its pages are told, and the last to leave closes the watches."""
        self.ended = Problem("dashboard-sign-in", cause, "sign in again")
        if self._mirror:
            self._mirror.announce()
            self._close_when_unused()

    @asynccontextmanager
    async def looking(self) -> AsyncIterator[Mirror]:
        if self._closing:
            self._closing.cancel()
        self._mirror = self._mirror or Mirror(self.config)
        self._users += 1
        try:
            yield self._mirror
        finally:
            self._users -= 1
            self._close_when_unused()

    async def study(self, mirror: Mirror, question: Question) -> Study:
        scene = await read_scene(mirror, question)
        return Study(scene, await asyncio.to_thread(answer, question, scene))

    async def survey(self, mirror: Mirror) -> Study:
        """Of everything. All of this viewer's pages share it."""
        async with self._surveying:
            if self._survey is None or self._survey[:2] != (mirror, mirror.version):
                version = mirror.version
                self._survey = (mirror, version, await self.study(mirror, Question(home=self.home)))
            return self._survey[2]

    async def close(self) -> None:
        if self._closing:
            self._closing.cancel()
        mirror, self._mirror, self._survey = self._mirror, None, None
        if mirror:
            await mirror.close()

    def _close_when_unused(self) -> None:
        if not self._users:
            if self._closing:
                self._closing.cancel()
            self._closing = asyncio.create_task(self._close_later())

    async def _close_later(self) -> None:
        await asyncio.sleep(0 if self.ended else LINGER_SECONDS)
        self._closing = None
        await self.close()


class Owner:
    """The user's own kubeconfig, for whoever has the token in the printed address."""

    def __init__(self, config: ClusterConfig, home: str = "") -> None:
        self.token = secrets.token_urlsafe(24)
        self._viewer = Viewer(config, home or config.namespace or DEFAULT_NAMESPACE)

    def find(self, key: str) -> Viewer | None:
        is_right = hmac.compare_digest(key.encode(errors="replace"), self.token.encode())
        return self._viewer if is_right else None

    async def close(self) -> None:
        await self._viewer.close()


class Visitors:
    """Each brings a Kubernetes token. It stays here, and the browser gets a key in its place."""

    def __init__(self, config: ClusterConfig) -> None:
        self._cluster = config
        self._sessions: dict[str, Viewer] = {}

    def find(self, key: str) -> Viewer | None:
        return self._sessions.get(key)

    async def sign_in(self, token: str, namespace: str) -> str:
        token, at = token.strip().removeprefix("Bearer "), self._cluster
        if not (token and token.isascii() and token.isprintable()):
            raise _not_signed_in("that is no token")
        if namespace and not is_subdomain(namespace):
            raise _not_signed_in("that is no namespace")
        # Nothing but the way to the server: no certificate of ours may vouch for a visitor.
        config = ClusterConfig(at.server, at.ca, at.insecure, at.server_name, at.proxy, token=token)
        name = await _name_of(config)
        own = name.removeprefix(_ACCOUNT).partition(":")[0] if name.startswith(_ACCOUNT) else ""
        self._make_room(name)
        key = secrets.token_urlsafe(32)
        asyncio.get_running_loop().call_later(
            SESSION_SECONDS, self.sign_out, key, "your session has run out"
        )
        self._sessions[key] = Viewer(config, namespace or own or DEFAULT_NAMESPACE, name)
        return key

    def sign_out(self, key: str, cause: str = "you have signed out") -> None:
        if viewer := self._sessions.pop(key, None):
            viewer.end(cause)

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    def _make_room(self, name: str) -> None:
        cause = "your session has made room for a newer one"
        own = [key for key, each in self._sessions.items() if each.name == name]
        for key in own[: -SESSIONS_FOR_EACH_USER + 1]:
            self.sign_out(key, cause)
        if len(self._sessions) >= MAX_SESSIONS:
            self.sign_out(next(iter(self._sessions)), cause)


async def _name_of(config: ClusterConfig) -> str:
    async with Client(config) as client:
        try:
            review = await client.request(
                "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body={}
            )
        except ProblemError as error:
            if error.problem.code not in ("api-unauthorized", "api-forbidden"):
                raise
            raise _not_signed_in("the cluster does not accept that token") from None
    return text(review, "status.userInfo.username")


def _not_signed_in(cause: str) -> ProblemError:
    fix = "paste a Kubernetes token, such as that of `kubectl create token ACCOUNT -n NAMESPACE`"
    return ProblemError(Problem("dashboard-sign-in", cause, fix))
