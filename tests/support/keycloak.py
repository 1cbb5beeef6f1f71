"""A real Keycloak on loopback, and a client for it that shares no code with the one under test.

`python -m tests.support.keycloak` starts the servers of examples/identity.
"""

import base64
import fcntl
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

from tests.support.components import unavailable
from tests.support.peers import free_address
from tests.support.slapd import running_slapd
from tests.support.waiting import eventually
from trimtab.tools.paths import cache_dir

VERSION = "26.7.3"
SHA256 = "77657f30b7e90d70f727712ce1c967f430fd6a5e9f458d32d8c6df0635345f47"
ADMIN = {"client_id": "admin-cli", "username": "admin", "password": "admin"}

_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"
# It lives for minutes, which the optimising compiler earns back only on a new realm's RSA keys.
_QUICK_START = (
    "-XX:-UseG1GC -XX:+UseSerialGC -Xms512m -XX:+UnlockDiagnosticVMOptions -XX:-DisplayVMOutput"
    f" -XX:CompilerDirectivesFile={Path(__file__).with_name('compilers.json')}"
)
_REQUEST = re.compile(r'"([A-Z]+) (/\S*) HTTP/[\d.]+" (\d+)')
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def unpacked():
    """Its makers' archive, from Maven Central."""
    if not (shutil.which("java") and shutil.which("mvn")):
        unavailable("Keycloak needs Java 17 or later, and Maven to fetch it")
    home = cache_dir() / "keycloak" / f"keycloak-{VERSION}"
    home.parent.mkdir(parents=True, exist_ok=True)
    with (home.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not home.exists():
            with tempfile.TemporaryDirectory(dir=home.parent) as staging:
                _fetch(Path(staging)).rename(home)
    return home


def _fetch(staging):
    artifact = f"-Dartifact=org.keycloak:keycloak-quarkus-dist:{VERSION}:tar.gz"
    places = (f"-DoutputDirectory={staging}", f"-Dmaven.repo.local={staging / 'maven'}")
    command = ["mvn", "--batch-mode", "--quiet", _COPY, artifact, *places]
    options = os.environ | {
        "MAVEN_OPTS": f"{os.environ.get('MAVEN_OPTS', '')} -XX:TieredStopAtLevel=1"
    }
    done = subprocess.run(command, cwd=staging, capture_output=True, text=True, env=options)
    if done.returncode:
        unavailable(f"Keycloak could not be fetched: {done.stdout[-1000:]}")
    (archive,) = staging.glob("*.tar.gz")
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == SHA256
    with tarfile.open(archive) as files:
        files.extractall(staging, filter="data")
    return staging / f"keycloak-{VERSION}"


class Keycloak:
    """Entering starts it, and `ready` waits for it."""

    def __init__(self, directory, address=None, *, quick=True):
        self._java = {"JAVA_OPTS_APPEND": _QUICK_START} if quick else {}
        self.url = f"http://{address or free_address()}"
        self._log = directory / "keycloak.log"
        self._token, self._token_until = "", 0

    def __enter__(self):
        host, port = self.url.removeprefix("http://").split(":")
        flags = [f"--http-host={host}", f"--http-port={port}", "--http-access-log-enabled=true"]
        command = [unpacked() / "bin/kc.sh", "start-dev", "--db=dev-mem", *flags]
        env = os.environ | self._java
        env |= dict.fromkeys(
            ("KC_BOOTSTRAP_ADMIN_USERNAME", "KC_BOOTSTRAP_ADMIN_PASSWORD"), "admin"
        )
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env=env, process_group=0
            )
        return self

    def __exit__(self, *_):
        # Java is the script's child.
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def ready(self):
        def has_started():
            if self.process.poll() is not None:
                raise RuntimeError(self._log.read_text()[-3000:])
            return "Listening on" in self._log.read_text() and self.call("GET", "master")

        eventually(has_started, timeout=480)
        return self

    def token(self, realm, **form):
        """The answer to a login, whether it is granted or not."""
        url = f"{self.url}/realms/{realm}/protocol/openid-connect/token"
        return _open(urllib.request.Request(url, urlencode(form).encode()))[1]

    def call(self, method, route, body=None):
        """Below /admin/realms. None for 404; for a creation, the new id."""
        if time.monotonic() > self._token_until:
            answer = self.token("master", grant_type="password", **ADMIN)
            assert "access_token" in answer, answer
            self._token, self._token_until = answer["access_token"], time.monotonic() + 40
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        url = f"{self.url}/admin/realms/{route}".rstrip("/")
        answer, said = _open(urllib.request.Request(url, data, headers, method=method))
        assert answer.status < 300 or answer.status == 404, said
        if answer.status == 201:
            return answer.headers.get("Location", "").rpartition("/")[2]
        return None if answer.status == 404 else said

    def admin_client(self, token_seconds):
        """In place of admin-cli, whose tokens last for a minute."""
        name, lifespan = (
            f"admin-{time.monotonic_ns()}",
            {"access.token.lifespan": str(token_seconds)},
        )
        client = {"clientId": name, "publicClient": True, "directAccessGrantsEnabled": True}
        # Otherwise it would list the roles of every realm.
        lifespan["client.use.lightweight.access.token.enabled"] = "true"
        self.call("POST", "master/clients", client | {"attributes": lifespan})
        return name

    def requests(self, status=None):
        """The method and path of each so far, by its own access log."""
        marker = f"/realms/marker-{time.monotonic_ns()}"
        _open(urllib.request.Request(self.url + marker))
        eventually(lambda: marker in self._log.read_text())
        found = _REQUEST.findall(self._log.read_text())
        return [
            (method, path)
            for method, path, answer in found
            if "/marker-" not in path and status in (None, answer)
        ]


def _open(request):
    try:
        answer = DIRECT.open(request, timeout=120)
    except urllib.error.HTTPError as refusal:
        answer = refusal
    with answer:
        return answer, json.loads(answer.read() or "null")


def claims_of(answer):
    assert "access_token" in answer, answer
    return json.loads(base64.urlsafe_b64decode(answer["access_token"].split(".")[1] + "=="))


@contextmanager
def _example_servers():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        with (
            Keycloak(directory, "127.0.0.1:8080") as keycloak,
            running_slapd(directory, "127.0.0.1:3389") as ldap,
        ):
            yield keycloak.ready(), ldap


if __name__ == "__main__":
    import pytest

    print("Starting Keycloak, which takes a minute the first time.", flush=True)  # noqa: T201
    try:
        with suppress(KeyboardInterrupt), _example_servers() as (server, directory_url):
            print(f"{server.url} and {directory_url} run until Ctrl-C.", flush=True)  # noqa: T201
            server.process.wait()
    except (pytest.skip.Exception, pytest.fail.Exception, RuntimeError) as error:
        sys.exit(f"error: {error}")
