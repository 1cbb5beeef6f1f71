"""Trades a GitHub App's private key for an installation token, and keeps it until near expiry."""

import asyncio
import json
import time
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from trimtab.fetch.git.address import Address
from trimtab.fetch.git.credentials import Credentials
from trimtab.fetch.git.remote import Remote, require_loopback
from trimtab.fetch.http import Access, HttpError, Session
from trimtab.fetch.jwt import signed_token
from trimtab.fetch.text import clean_lines, clean_value
from trimtab.problem import Problem, ProblemError

APP_ID_KEY = "githubAppID"
TOKEN_USER = "x-access-token"

_PUBLIC_API = "https://api.github.com"
_RENEW_SECONDS = 600
_MAX_TOKENS = 1000


@dataclass(frozen=True, slots=True, repr=False)
class App:
    id: str
    installation_id: str
    owner: str
    private_key: bytes
    api: Address

    @classmethod
    def from_secret(cls, data: Mapping[str, bytes]) -> Self:
        def value(key: str) -> str:
            return clean_value(data.get(key, b"")).strip()

        app_id, installation = value(APP_ID_KEY), value("githubAppInstallationID")
        owner, key = value("githubAppInstallationOwner"), data.get("githubAppPrivateKey")
        if not (app_id and key):
            raise _invalid(f"needs '{APP_ID_KEY}' and 'githubAppPrivateKey'")
        if bool(installation) == bool(owner):
            raise _invalid(
                "needs one of 'githubAppInstallationID' and 'githubAppInstallationOwner'"
            )
        try:
            api = Address.parse(value("githubAppBaseURL") or _PUBLIC_API)
        except ProblemError:
            api = None
        if api is None or api.scheme == "ssh":
            raise _invalid("has a 'githubAppBaseURL' that is not like https://HOST/api/v3")
        return cls(app_id, installation, owner, clean_lines(key), api)


class _Token(NamedTuple):
    value: str
    expires: float


class Tokens:
    """Keyed by the whole App, its key included, so knowing an App's ID borrows nobody's token."""

    def __init__(self) -> None:
        self._tokens: OrderedDict[App, _Token] = OrderedDict()

    async def log_in(self, app: App, remote: Remote) -> Credentials:
        token = self._tokens.get(app)
        if token is None or token.expires - time.time() < _RENEW_SECONDS:
            token = self._tokens[app] = await _request_token(app, remote)
            while len(self._tokens) > _MAX_TOKENS:
                self._tokens.popitem(last=False)
        return replace(
            remote.credentials, username=TOKEN_USER, password=token.value, bearer_token=""
        )

    def forget(self, app: App) -> None:
        """For a token that was revoked before its time."""
        self._tokens.pop(app, None)


async def _request_token(app: App, remote: Remote) -> _Token:
    if remote.offline:
        require_loopback(app.api.host, f"GitHub's API at {app.api}")
    access = Access(
        bearer_token=await asyncio.to_thread(_signed_claim, app),
        ca=remote.credentials.ca,
        client_certificate=remote.credentials.client_certificate,
        client_key=remote.credentials.client_key,
        proxy=remote.proxy,
        timeout=remote.seconds,
        offline=remote.offline,
    )
    async with Session(access) as http:
        installation = quote(app.installation_id or await _installation(http, app), safe="")
        path = f"/app/installations/{installation}/access_tokens"
        status, answer = await _call(http, app, "POST", path)
    if status not in (200, 201):
        raise _refused(app, f"a token for installation {installation}", status, answer)
    try:
        return _Token(
            str(answer["token"]), datetime.fromisoformat(answer["expires_at"]).timestamp()
        )
    except (KeyError, TypeError, ValueError):
        raise _unreachable(app, "its answer holds no token") from None


async def _installation(http: Session, app: App) -> str:
    for accounts in ("orgs", "users"):
        path = f"/{accounts}/{quote(app.owner, '')}/installation"
        status, answer = await _call(http, app, "GET", path)
        if status == 200 and "id" in answer:
            return str(answer["id"])
    raise _refused(app, f"its installation for '{app.owner}'", status, answer)


async def _call(http: Session, app: App, method: str, path: str) -> tuple[int, dict[str, Any]]:
    url, headers = str(app.api).rstrip("/") + path, {"Accept": "application/vnd.github+json"}
    try:
        answer = await http.request(method, url, headers=headers)
    except HttpError as error:
        if not error.status:
            raise _unreachable(app, error.problem.message) from None
        return error.status, _json_object(error.body)
    return answer.status, _json_object(answer.body)


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return answer if isinstance(answer, dict) else {}


def _signed_claim(app: App) -> str:
    """A JSON Web Token, dated back in case our clock is ahead of GitHub's."""
    now = int(time.time())
    try:
        return signed_token({"iat": now - 60, "exp": now + 300, "iss": app.id}, app.private_key)
    except ValueError:
        cause = "has a 'githubAppPrivateKey' that is not an RSA private key in PEM"
        raise _invalid(cause) from None


def _invalid(cause: str) -> ProblemError:
    return ProblemError(
        Problem(
            "github-app-invalid",
            f"the GitHub App's Secret {cause}",
            "write the Secret with `flux create secret githubapp`, or correct that key",
        )
    )


def _unreachable(app: App, cause: str) -> ProblemError:
    return ProblemError(
        Problem(
            "github-api-unreachable",
            f"cannot use GitHub's API at {app.api}: {cause}",
            "check the Secret's 'githubAppBaseURL' (https://HOST/api/v3 for GitHub"
            " Enterprise Server) and 'ca.crt', and the proxy",
        )
    )


def _refused(app: App, wanted: str, status: int, answer: Mapping[str, Any]) -> ProblemError:
    said = f"{status} {str(answer.get('message', ''))[:200]}".strip()
    return ProblemError(
        Problem(
            "github-app-refused",
            f"GitHub did not give App {app.id} {wanted}: {said}",
            "check the App's ID and private key, that it is installed for the repository's"
            " owner, and that 'githubAppBaseURL' ends in /api/v3 for GitHub Enterprise Server",
        )
    )
