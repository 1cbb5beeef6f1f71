"""The settings in a config's Secret: one JSON object under the named key, or else a key each."""

import json
import re
from contextlib import suppress

import msgspec

from trimtab.controllers.managed.external import Credentials
from trimtab.problem import Problem, ProblemError

_ADDRESS = re.compile(r"https?://[^/?#\s@]+(/[^?#\s]*)?")
# A line break at the end of these is part of them.
_VERBATIM = ("password",)
_PROOFS = ("client_secret", "access_token", "jwt_token", "jwt_token_file", "jwt_signing_key")


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    url: str = ""
    admin_url: str = ""
    base_path: str = ""
    # The one to log in to.
    realm: str = "master"
    client_id: str = ""
    client_secret: str = ""
    username: str = ""
    password: str = ""
    access_token: str = ""
    jwt_token: str = ""
    jwt_token_file: str = ""
    jwt_signing_key: str = ""
    jwt_signing_alg: str = "RS256"
    client_timeout: float = 15
    tls_insecure_skip_verify: bool = False
    root_ca_certificate: str = ""
    tls_client_certificate: str = ""
    tls_client_private_key: str = ""
    additional_headers: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"Settings({self.url})"

    @property
    def secrets(self) -> list[str]:
        own = (self.client_secret, self.password, self.access_token, self.jwt_token)
        return [*filter(None, own), *self.additional_headers.values()]

    def base(self, *, of_admin: bool = False) -> str:
        url = self.admin_url if of_admin and self.admin_url else self.url
        return url.rstrip("/") + self.base_path.rstrip("/")


def settings_in(credentials: Credentials) -> Settings:
    def invalid(cause: str, fix: str) -> ProblemError:
        config = str(credentials.config)
        cause = f"the Secret of {config}: {cause}"
        return ProblemError(Problem("keycloak-config-invalid", cause, fix, config))

    written: dict[str, object]
    if whole := credentials.data.get(credentials.key):
        try:
            written = dict(json.loads(whole, strict=False).items())
        except (ValueError, AttributeError) as error:
            line = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            cause = f"{credentials.key} is not a JSON object{line}"
            raise invalid(cause, 'write {"url": …, "client_id": …}') from None
    else:
        written = {name: each.decode(errors="replace") for name, each in credentials.data.items()}
        with suppress(ValueError):
            written["additional_headers"] = json.loads(str(written.get("additional_headers", "")))
    for name, value in written.items():
        if isinstance(value, str) and name not in _VERBATIM:
            written[name] = value.strip()
    try:
        given = {name: value for name, value in written.items() if value not in (None, "")}
        found = msgspec.convert(given, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise invalid(str(error).replace("`$.", "`"), "correct that setting") from None
    for name in ("url", "client_id"):
        if not getattr(found, name):
            cause = f"required Keycloak configuration key '{name}' is missing"
            raise invalid(cause, f"add it, or put all settings under the key {credentials.key}")
    for name in ("url", "admin_url"):
        if (address := getattr(found, name)) and not _ADDRESS.fullmatch(address):
            raise invalid(f"{name} is no plain address", "write it as https://host, with no query")
    if found.base_path and not found.base_path.startswith("/"):
        raise invalid("base_path does not start with /", "write it as /auth")
    if found.jwt_token_file and credentials.config.namespace:
        raise invalid("a namespaced config may not read a file", "use jwt_token or a secret")
    if not any(getattr(found, each) for each in _PROOFS) and not (
        found.username and found.password
    ):
        raise invalid("it has no way to log in", "add client_secret, or username and password")
    return found
