"""One access token for all who share a config, renewed before it runs out."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import quote

from trimtab.api.meta import Json
from trimtab.controllers.managed.keycloak.credentials import Settings
from trimtab.fetch.jwt import signed_token
from trimtab.formats.loose import number, text
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.queue import backoff

REFUSED = "keycloak-login-refused"
# Of a token's life.
USABLE_PART = 0.8
# Many refused logins would lock the account.
MAX_PAUSE_SECONDS = 60

_ASSERTION = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"

# Posts a form, and gives the status and the JSON.
Post = Callable[[str, dict[str, str]], Awaitable[tuple[int, Json]]]


class Login:
    def __init__(self, settings: Settings, post: Post) -> None:
        self._settings, self._post = settings, post
        self._issuer = f"{settings.base()}/realms/{quote(settings.realm, safe='')}"
        self._lock = asyncio.Lock()
        self._token, self._usable_until = "", 0.0
        self._refresh_token, self._refreshable_until = "", 0.0
        self._failure: Problem | None = None
        self._failed_until, self._refusals = 0.0, 0

    async def token(self) -> str:
        if self._settings.access_token:
            return self._settings.access_token
        async with self._lock:
            if time.monotonic() >= self._usable_until:
                await self._renew_unless_failing()
            return self._token

    def expire(self, token: str | None = None) -> None:
        """That one, if it is still the present one."""
        if token in (None, self._token):
            self._usable_until = 0

    async def _renew_unless_failing(self) -> None:
        if self._failure and time.monotonic() < self._failed_until:
            raise ProblemError(self._failure)
        try:
            await self._renew()
        except ProblemError as error:
            self._refusals = self._refusals + 1 if error.problem.code == REFUSED else 0
            self._failure = error.problem
            self._failed_until = time.monotonic() + backoff(self._refusals or 1, MAX_PAUSE_SECONDS)
            raise
        self._refusals = 0

    async def _renew(self) -> None:
        settings, began = self._settings, time.monotonic()
        grants = [{"grant_type": "client_credentials"}]
        if settings.username and settings.password:
            login = {"username": settings.username, "password": settings.password}
            grants = [{"grant_type": "password", **login}]
        if self._refresh_token and began < self._refreshable_until:
            grants.insert(0, {"grant_type": "refresh_token", "refresh_token": self._refresh_token})
        for grant in grants:
            url = f"{self._issuer}/protocol/openid-connect/token"
            status, answer = await self._post(url, grant | await self._client_proof())
            if token := text(answer, "access_token"):
                self._token, self._refresh_token = token, text(answer, "refresh_token")
                self._usable_until = began + number(answer, "expires_in", 60) * USABLE_PART
                self._refreshable_until = began + number(answer, "refresh_expires_in") * USABLE_PART
                return
            self._refresh_token = ""
        said = text(answer, "error_description") or text(answer, "error") or f"HTTP {status}"
        who = settings.username or settings.client_id
        cause = f"{self._issuer} refuses the login of '{who}': {said[:200]}"
        fix = "check base_path and realm" if status == 404 else "correct the credentials"
        raise ProblemError(Problem(REFUSED, cause, f"{fix} in the config's Secret"))

    async def _client_proof(self) -> dict[str, str]:
        settings = self._settings
        proof = {"client_id": settings.client_id}
        try:
            assertion = await self._assertion()
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            fix = "check jwt_token_file, or jwt_signing_key and jwt_signing_alg"
            cause = f"no client assertion can be made: {why}"
            raise ProblemError(Problem("keycloak-config-invalid", cause, fix)) from None
        if assertion:
            return proof | {"client_assertion_type": _ASSERTION, "client_assertion": assertion}
        return proof | ({"client_secret": settings.client_secret} if settings.client_secret else {})

    async def _assertion(self) -> str:
        settings, now = self._settings, int(time.time())
        if settings.jwt_token:
            return settings.jwt_token
        if settings.jwt_token_file:
            return (await asyncio.to_thread(Path(settings.jwt_token_file).read_text)).strip()
        if not settings.jwt_signing_key:
            return ""
        claims: Json = dict.fromkeys(("iss", "sub"), settings.client_id)
        claims |= {"aud": self._issuer, "jti": str(uuid.uuid4()), "iat": now, "exp": now + 60}
        return signed_token(claims, settings.jwt_signing_key.encode(), settings.jwt_signing_alg)
