"""Finds a repository's login in pull Secrets, by the rules of Kubernetes."""

import base64
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

import msgspec

from trimtab.fetch.http import Access
from trimtab.fetch.oci.reference import DOCKER_HUB, Repository
from trimtab.fetch.text import clean_text, clean_value, raw
from trimtab.fetch.web_secrets import login_invalid, with_login

DOCKER_CONFIG_KEY = ".dockerconfigjson"
_OLD_CONFIG_KEY = ".dockercfg"
_DOCKER_HUB_NAMES = ("docker.io", "registry-1.docker.io")
_ENTRY_NAME = re.compile(r"(?:https?://)?([^/]*)(?:/v[12](?=/))?(.*)", re.DOTALL)
_FIX = "write it with `kubectl create secret docker-registry` or `flux create secret oci`"


class _Entry(msgspec.Struct, frozen=True):
    username: str | None = None
    password: str | None = None
    auth: str | None = None
    identitytoken: str | None = None
    registrytoken: str | None = None


class _Config(msgspec.Struct, frozen=True):
    auths: dict[str, _Entry] | None = None


def is_docker_config(secret: Mapping[str, bytes]) -> bool:
    return DOCKER_CONFIG_KEY in secret or _OLD_CONFIG_KEY in secret


def with_registry_login(
    access: Access, repository: Repository, secrets: Iterable[Mapping[str, bytes]]
) -> Access:
    """The entry that fits most closely, and of equals the first. Without any, no login.

    A Secret with a plain `username` and `password` is taken to be meant for this repository.
    """
    fitting: list[tuple[tuple[int, bool], _Entry]] = []
    for secret in secrets:
        if not is_docker_config(secret) and (plain := with_login(access, secret)).authorization:
            return plain
        for name, entry in _entries(secret).items():
            if (closeness := _closeness(name, repository)) is not None:
                fitting.append((closeness, entry))
    if not fitting:
        return access
    return _with_entry(access, max(fitting, key=lambda pair: pair[0])[1])


def _entries(secret: Mapping[str, bytes]) -> dict[str, _Entry]:
    key = DOCKER_CONFIG_KEY if DOCKER_CONFIG_KEY in secret else _OLD_CONFIG_KEY
    text = raw(clean_text(secret.get(key, b"{}")))
    try:
        if key == DOCKER_CONFIG_KEY:
            return msgspec.json.decode(text, type=_Config).auths or {}
        return msgspec.json.decode(text, type=dict[str, _Entry])
    except (msgspec.MsgspecError, ValueError, RecursionError):
        raise login_invalid(f"'{key}' is not a Docker configuration in JSON", _FIX) from None


def _closeness(name: str, repository: Repository) -> tuple[int, bool] | None:
    """None if the entry is for something else. A `*` stands for part of one label of a host."""
    registry, path = _ENTRY_NAME.findall(name.strip())[0]
    registry, wanted, path = _canonical(registry), _canonical(repository.registry), path.strip("/")
    (pattern, port), (host, wanted_port) = registry.partition(":")[::2], wanted.partition(":")[::2]
    patterns, labels = pattern.split("."), host.split(".")
    fits = registry == wanted or (
        port == wanted_port
        and len(patterns) == len(labels)
        and all(map(fnmatchcase, labels, patterns))
    )
    return (len(path), registry == wanted) if fits and repository.path.startswith(path) else None


def _canonical(registry: str) -> str:
    return DOCKER_HUB if registry.lower() in _DOCKER_HUB_NAMES else registry.lower()


def _with_entry(access: Access, entry: _Entry) -> Access:
    username, password = entry.username or "", entry.password or ""
    if entry.auth:
        try:
            pair = base64.b64decode("".join(entry.auth.split()) + "==")
            username, password = clean_value(pair).split(":", 1)
        except ValueError:
            raise login_invalid("'auth' is not username:password in base64", _FIX) from None
    return replace(
        access,
        username=username,
        password=password,
        bearer_token=(entry.registrytoken or "").strip(),
        refresh_token=(entry.identitytoken or "").strip(),
    )
