"""How to reach a cluster: from the user's kubeconfig, from a pod, or from a tenant's Secret."""

import base64
import binascii
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.problem import Problem, ProblemError

SERVICE_ACCOUNT_DIR = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# Each would let a Secret's author read our files, run a program, or go unverified.
_REFUSED_IN_SECRETS = (*_FILE_FIELDS, "exec", "auth-provider")


@dataclass(frozen=True, slots=True)
class ExecPlugin:
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    provide_cluster_info: bool = False


@dataclass(frozen=True, slots=True)
class ClusterConfig:
    server: str
    ca: bytes = field(default=b"", repr=False)
    insecure: bool = False
    server_name: str = ""
    proxy: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    token: str = field(default="", repr=False)
    token_file: str = ""
    basic_auth: tuple[str, str] | None = field(default=None, repr=False)
    exec_plugin: ExecPlugin | None = None
    act_as: str = ""
    act_as_groups: tuple[str, ...] = ()
    # The context's, for the commands that follow kubectl in that.
    namespace: str = ""


def load_config(path: str | None = None, context: str | None = None) -> ClusterConfig:
    """Follow kubectl: the flag, KUBECONFIG, ~/.kube/config, then the pod's own account."""
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    wanted = [path] if path else [each for each in listed.split(os.pathsep) if each]
    files = [file for each in wanted if (file := Path(each).expanduser()).exists()]
    if not files:
        if not path and os.environ.get("KUBERNETES_SERVICE_HOST"):
            return _in_cluster()
        raise ProblemError(
            Problem(
                "kubeconfig-missing",
                f"there is no kubeconfig at {', '.join(wanted)}",
                "set KUBECONFIG or pass --kubeconfig; `trimtab sandbox start` makes a cluster",
            )
        )
    merged = _Kubeconfig(", ".join(map(str, files)))
    for file in files:
        merged.add(yaml.load(_read(file), file=str(file)), file.absolute().parent)
    return replace(merged.config(*merged.select(context)), namespace=merged.namespace(context))


def pod_namespace() -> str | None:
    file = SERVICE_ACCOUNT_DIR / "namespace"
    return _read(file).decode().strip() if file.exists() else None


def config_from_secret(content: bytes, origin: str, *, allow_insecure: bool) -> ClusterConfig:
    """A kubeconfig that a tenant wrote: only inline credentials count."""
    kubeconfig = _Kubeconfig(origin)
    kubeconfig.add(yaml.load(content, file=origin), None)
    cluster, user = kubeconfig.select(None)
    # Inline data wins over a file in kubectl too, so such a file is never read.
    fields = {**cluster, **user}
    for name in _REFUSED_IN_SECRETS:
        inline = "token" if name == "tokenFile" else f"{name}-data"
        if fields.get(name) and not fields.get(inline):
            raise ProblemError(
                Problem(
                    "kubeconfig-refused",
                    f"the kubeconfig in {origin} uses '{name}', and only inline credentials are"
                    " allowed",
                    "put a token, or client-certificate-data and client-key-data, in it",
                )
            )
    cluster = {name: value for name, value in cluster.items() if name not in _REFUSED_IN_SECRETS}
    user = {name: value for name, value in user.items() if name not in _REFUSED_IN_SECRETS}
    if not allow_insecure:
        cluster.pop("insecure-skip-tls-verify", None)
    return kubeconfig.config(cluster, user)


class _Kubeconfig:
    """One or more files, merged so that the first to name something wins."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._current = ""
        self._entries: dict[str, dict[str, Json]] = {section: {} for section in _SECTIONS}

    def add(self, document: Any, directory: Path | None) -> None:
        try:
            document = document or {}
            self._current = self._current or str(document.get("current-context") or "")
            for section, body in _SECTIONS.items():
                for entry in document.get(section) or ():
                    fields = _anchored(dict(entry.get(body) or {}), directory)
                    self._entries[section].setdefault(str(entry["name"]), fields)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._invalid("it does not have a kubeconfig's shape") from None

    def namespace(self, context: str | None) -> str:
        return str(self._entry("contexts", context or self._current).get("namespace") or "")

    def select(self, context: str | None) -> tuple[Json, Json]:
        name = context or self._current
        if not name:
            raise self._invalid(
                "it has no current-context" if self._entries["contexts"] else "it has no context"
            )
        chosen = self._entry("contexts", name)
        cluster = self._entry("clusters", str(chosen.get("cluster")))
        user = self._entry("users", str(chosen["user"])) if chosen.get("user") else {}
        return cluster, user

    def config(self, cluster: Json, user: Json) -> ClusterConfig:
        server = str(cluster.get("server") or "").rstrip("/")
        if not server:
            raise self._invalid("its cluster has no server")
        try:
            provider = (user.get("auth-provider") or {}).get("config") or {}
            return ClusterConfig(
                server=server if "://" in server else f"https://{server}",
                ca=self._data(cluster, "certificate-authority"),
                insecure=bool(cluster.get("insecure-skip-tls-verify")),
                server_name=str(cluster.get("tls-server-name") or ""),
                proxy=str(cluster.get("proxy-url") or ""),
                certificate=self._data(user, "client-certificate"),
                key=self._data(user, "client-key"),
                token=str(user.get("token") or provider.get("id-token") or "").strip(),
                token_file=user.get("tokenFile") or "",
                basic_auth=(str(user["username"]), str(user.get("password") or ""))
                if user.get("username")
                else None,
                exec_plugin=_exec_plugin(user["exec"]) if user.get("exec") else None,
                act_as=str(user.get("as") or ""),
                act_as_groups=tuple(map(str, user.get("as-groups") or ())),
            )
        except (AttributeError, KeyError, TypeError):
            raise self._invalid("its user does not have a kubeconfig's shape") from None

    def _entry(self, section: str, name: str) -> Json:
        entries = self._entries[section]
        if name not in entries:
            known = ", ".join(sorted(entries)) or "none"
            raise self._invalid(f"it has no {_SECTIONS[section]} '{name}' (it has: {known})")
        return entries[name]

    def _data(self, fields: Json, name: str) -> bytes:
        if encoded := fields.get(f"{name}-data"):
            try:
                return base64.b64decode(encoded)
            except (binascii.Error, ValueError):
                raise self._invalid(f"its {name}-data is not base64") from None
        return _read(Path(fields[name])) if fields.get(name) else b""

    def _invalid(self, why: str) -> ProblemError:
        return ProblemError(
            Problem(
                "kubeconfig-invalid",
                f"cannot use the kubeconfig in {self._origin}: {why}",
                "check it with `kubectl config view --minify`",
            )
        )


def _anchored(fields: Json, directory: Path | None) -> Json:
    """Relative paths count from the file that holds them."""
    if directory is not None:
        for name in _FILE_FIELDS:
            if fields.get(name):
                fields[name] = str(directory / fields[name])
        if os.sep in (fields.get("exec") or {}).get("command", ""):
            fields["exec"]["command"] = str(directory / fields["exec"]["command"])
    return fields


def _exec_plugin(fields: Mapping[str, Any]) -> ExecPlugin:
    return ExecPlugin(
        command=fields["command"],
        api_version=fields.get("apiVersion") or "client.authentication.k8s.io/v1",
        args=tuple(map(str, fields.get("args") or ())),
        env=tuple((each["name"], str(each["value"])) for each in fields.get("env") or ()),
        provide_cluster_info=bool(fields.get("provideClusterInfo")),
    )


def _in_cluster() -> ClusterConfig:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    return ClusterConfig(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        ca=_read(SERVICE_ACCOUNT_DIR / "ca.crt"),
        token_file=str(SERVICE_ACCOUNT_DIR / "token"),
    )


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise ProblemError(
            Problem(
                "kubeconfig-invalid",
                f"cannot read {file}: {error.strerror}",
                "correct the path or its permissions",
            )
        ) from None
