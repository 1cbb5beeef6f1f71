"""Keycloak's admin API. Only Keycloak's own word makes something absent, and never a proxy's."""

import asyncio
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote, urlencode

import msgspec

from trimtab.api.meta import HELD_BACK, Json
from trimtab.controllers.managed.external import Credentials, Lacking, Refused
from trimtab.controllers.managed.keycloak.credentials import settings_in
from trimtab.controllers.managed.keycloak.login import Login
from trimtab.controllers.managed.settings import ManagedSettings
from trimtab.fetch.http import Access, HttpError, Response, Session
from trimtab.fetch.readers import as_ours
from trimtab.formats.address import is_loopback_url, shown
from trimtab.formats.loose import text
from trimtab.problem import Problem, ProblemError

PAGE_SIZE = 100
MAX_PAGES = 10_000
REQUESTS_AT_ONCE = 16
# A new realm's keys take long, and one that is given up half way blocks the next attempt.
REALM_SECONDS = 120
# A token lacks the rights on a realm that was made after it.
RENEW_WHEN_FORBIDDEN_SECONDS = 10

# Redirects too: to follow one would turn a write into a read.
_ANY_STATUS = range(300, 600)
_NO_REALM = "Realm not found."

Route = tuple[str, ...]


class Admin:
    """Routes are below `/admin/realms`."""

    def __init__(self, credentials: Credentials, options: ManagedSettings) -> None:
        self._config = str(credentials.config)
        self._settings = settings = settings_in(credentials)
        self.server = settings.base(of_admin=True)
        if options.loopback_only and not all(map(is_loopback_url, (self.server, settings.url))):
            cause = f"Keycloak at {self.server} is held back"
            fix = "pass --allow-external to manage it"
            raise ProblemError(Problem(HELD_BACK, cause, fix, self._config))
        access = Access(
            ca=settings.root_ca_certificate.encode(),
            client_certificate=settings.tls_client_certificate.encode(),
            client_key=settings.tls_client_private_key.encode(),
            skip_verify=settings.tls_insecure_skip_verify,
            timeout=settings.client_timeout if settings.client_timeout > 0 else 15,
            offline=options.loopback_only,
        )
        self._session, self._stack = Session(access), AsyncExitStack()
        self._patient = Session(replace(access, timeout=max(access.timeout, REALM_SECONDS)))
        self._headers = as_ours(settings.additional_headers)
        self._login = Login(settings, self._post_form)
        self._turns = asyncio.Semaphore(REQUESTS_AT_ONCE)
        self._renewed_when_forbidden = 0.0
        # Each such change also writes the master realm's roles, and two at once may fail.
        self.realm_change = asyncio.Lock()

    async def open(self) -> None:
        for each in (self._session, self._patient):
            await self._stack.enter_async_context(each)

    async def close(self) -> None:
        await self._stack.aclose()

    async def get(self, route: Route, **query: str) -> Any:
        answer = await self.send("GET", route, query=query)
        if not isinstance(found := _json_in(answer), dict | list):
            raise self._unreachable("its answer is not Keycloak's")
        return found

    async def find(self, route: Route, **query: str) -> Any:
        """None if it does not exist."""
        with suppress(Lacking):
            return await self.get(route, **query)
        return None

    async def all(self, route: Route, **query: str) -> list[Json]:
        """Of a list that stops silently at the end of a page."""
        found: list[Json] = []
        for _ in range(MAX_PAGES):
            page = await self.get(route, first=str(len(found)), max=str(PAGE_SIZE), **query)
            found += page
            if len(page) != PAGE_SIZE:
                return found
        raise self._unreachable("a list of its has no end")

    async def create(self, route: Route, body: Json) -> str:
        """Returns the last part of the new object's address."""
        answer = await self.send("POST", route, body)
        if not route:
            self._login.expire()
        return unquote(answer.headers.get("location", "").rpartition("/")[2])

    async def send(
        self, method: str, route: Route, body: Any = None, *, query: dict[str, str] | None = None
    ) -> Response:
        if any(each in ("", ".", "..") for each in route):
            cause = f"'{'/'.join(route)}' is no address in Keycloak"
            raise Refused(Problem("managed-invalid", cause, "correct the name or the id"))
        url = "/".join((self.server, "admin/realms", *(quote(each, safe="") for each in route)))
        url += f"?{urlencode(query)}" if query else ""
        data = None if body is None else msgspec.json.encode(body)
        for is_last in (False, True):
            token = await self._token()
            headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
            answer = await self._request(method, url, headers, data)
            if answer.status < 300:
                return answer
            if is_last or not self._is_worth_a_new_token(answer.status):
                break
            self._login.expire(token)
        raise await self._failure(method, route, answer)

    def _is_worth_a_new_token(self, status: int) -> bool:
        is_due = time.monotonic() - self._renewed_when_forbidden > RENEW_WHEN_FORBIDDEN_SECONDS
        if status == 403 and is_due:
            self._renewed_when_forbidden = time.monotonic()
        return status == 401 or (status == 403 and is_due)

    async def _token(self) -> str:
        try:
            return await self._login.token()
        except ProblemError as error:
            problem = error.problem.without(self._settings.secrets)
            raise ProblemError(problem.about(self._config)) from None

    async def _post_form(self, url: str, form: dict[str, str]) -> tuple[int, Json]:
        headers = {"content-type": "application/x-www-form-urlencoded"}
        answer = await self._request("POST", url, headers, urlencode(form).encode())
        said = _json_in(answer)
        if not isinstance(said, dict) or answer.status not in (200, 400, 401, 403, 404):
            raise self._unreachable(_not_keycloaks(answer))
        return answer.status, said

    async def _request(
        self, method: str, url: str, headers: dict[str, str], data: bytes | None
    ) -> Response:
        headers = {"accept": "application/json"} | self._headers | headers
        session = self._patient if url.endswith("/admin/realms") else self._session
        async with self._turns:
            for is_last in (method != "GET", True):
                try:
                    return await session.request(
                        method, url, headers=headers, body=data, allow=_ANY_STATUS
                    )
                except HttpError as error:
                    failure = error
                    # The server may close an idle connection just as we reuse it.
                    if is_last or not error.is_passing:
                        break
        why = failure.problem.message.replace(f"cannot reach '{shown(url)}': ", "")
        raise self._unreachable(why.replace(f"'{shown(url)}'", "it"))

    async def _failure(self, method: str, route: Route, answer: Response) -> ProblemError:
        body, status = _json_in(answer), answer.status
        said = text(body, "errorMessage") or text(body, "error")
        if (more := text(body, "error_description")) and "server log" not in more:
            said += f" ({more})"
        what = f"{method} {'/'.join(route)}".strip()
        if status == 404 and route and text(body, "error") == _NO_REALM:
            fix = "create that realm, or correct the name"
            return Lacking(Problem("keycloak-lacks", f"Keycloak has no realm {route[0]}", fix))
        if status == 404 and len(route) > 1 and said and "matching target resource" not in said:
            # This raises unless it is Keycloak that answers here.
            await self.get(route[:1])
            fix = "create it, or correct the id; most fields take a UUID, which a reference gives"
            return Lacking(Problem("keycloak-lacks", f"{what}: {said}", fix))
        if status in (401, 403):
            cause = f"Keycloak does not allow {what} to the account of {self._config}"
            return Refused(Problem("keycloak-forbidden", cause, "give it the realm's admin roles"))
        if status == 409:
            fix = "choose another value, or remove the object that has it"
            return Refused(Problem("keycloak-conflict", f"{what} conflicts: {said}", fix))
        if said and (status == 500 or 400 <= status < 500) and status not in (404, 408, 429):
            cause = f"Keycloak answers {what} with {status}: {said[:1000]}"
            problem = Problem("keycloak-refused", cause, "correct the spec; its log says more")
            return Refused(problem) if status < 500 else ProblemError(problem)
        return self._unreachable(_not_keycloaks(answer))

    def _unreachable(self, why: str) -> ProblemError:
        fix = "see that it runs; check url, root_ca_certificate and client_timeout in the Secret"
        cause = f"cannot use Keycloak at {self.server}: {why}"
        return ProblemError(Problem("keycloak-unreachable", cause, fix, self._config))


def _not_keycloaks(answer: Response) -> str:
    moved = shown(answer.headers.get("location", ""))
    return f"the address answers {answer.status}" + f", and leads to {moved[:200]}" * bool(moved)


def _json_in(answer: Response) -> Any:
    try:
        return msgspec.json.decode(answer.body)
    except (msgspec.DecodeError, RecursionError):
        return None
