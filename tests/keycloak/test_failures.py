"""Each failure is a Problem, and nothing in Keycloak is deleted or made again because of one."""

import http.server
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.cluster import Refused
from tests.support.identity import Identity
from tests.support.keycloak import DIRECT
from tests.support.space import Space, condition
from tests.support.waiting import eventually


@contextmanager
def gateway(keycloak):
    """A proxy. While it has a `fault`, that answers the admin API's requests."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            if server.fault and self.path.startswith("/admin"):
                status, headers, body = server.fault()
            else:
                url, sent = keycloak.url + self.path, dict(self.headers)
                request = urllib.request.Request(url, body or None, sent, method=self.command)
                try:
                    passed = DIRECT.open(request)
                except urllib.error.HTTPError as refusal:
                    passed = refusal
                with passed:
                    status, body = passed.status, passed.read()
                    headers = {"Location": passed.headers.get("Location", "")}
            with suppress(OSError):
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST = do_PUT = do_DELETE = answer

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fault, server.url = None, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_an_outage_is_never_read_as_not_found(identity, keycloak):
    released = threading.Event()

    def slow():
        released.wait(30)
        return 504, {}, b""

    faults = {
        "answers 404": lambda: (404, {}, b"<html>default backend</html>"),
        "answers 503": lambda: (503, {}, b'{"error": "no healthy upstream"}'),
        "the address answers 404": lambda: (404, {}, b'{"error": "Not Found"}'),
        "is not Keycloak's": lambda: (200, {}, b"<html>back soon</html>"),
        "leads to": lambda: (301, {"Location": keycloak.url}, b""),
        "within 2s": slow,
    }
    with gateway(keycloak) as proxy:
        identity.configure(url=proxy.url)
        identity.make("Realm", "realm")
        known = [identity.make("Group", name) for name in ("kept", "leaving")]
        before = identity.writes()

        for told, proxy.fault in faults.items():
            if proxy.fault is slow:
                identity.configure(url=proxy.url, client_timeout=2)
            identity.delete("Group", "leaving")
            identity.reconcile(("Group", "kept"), ("Group", "leaving"))
            identity.failed("Group", "leaving", "keycloak-unreachable", told)
            assert (
                condition(identity.failed("Group", "kept", "keycloak-unreachable"))["status"]
                == "True"
            )
        assert identity.writes() == before

        proxy.fault = None
        released.set()
        identity.configure(url=proxy.url)
        identity.gone("Group", "leaving")
        identity.synced("Group", "kept")
        assert identity.names("groups", "id") == known[:1]
    identity.reconcile(("Group", "kept"))
    identity.failed("Group", "kept", "keycloak-unreachable", "cannot use Keycloak at")


def test_wrong_credentials_are_told_without_their_value_and_a_correction_acts_at_once(
    space, identity, keycloak
):
    identity.start()
    for settings, code, told in (
        ({"password": "not-the-password"}, "keycloak-login-refused", "Invalid user credentials"),
        ({"base_path": "/auth"}, "keycloak-login-refused", "check base_path"),
        ({"client_id": ""}, "keycloak-config-invalid", "key 'client_id' is missing"),
        ({"url": "keycloak:8080"}, "keycloak-config-invalid", "url is no plain address"),
        ({"jwt_token_file": "/token"}, "keycloak-config-invalid", "may not read a file"),
    ):
        identity.configure(**settings)
        assert "not-the-password" not in str(identity.failed("Realm", "realm", code, told))

    one_each = {"url": f"{keycloak.url}/\n", "client_id": "admin-cli", "client_timeout": "30"}
    space.secret("keycloak", one_each | {"username": "admin", "password": "admin"})

    identity.synced("Realm", "realm")


def test_a_token_is_renewed_before_it_is_refused(identity, keycloak):
    identity.start()
    identity.configure(client_id=keycloak.admin_client(token_seconds=10))
    identity.reconcile(("Realm", "realm"))
    before = len(keycloak.requests())

    def has_renewed():
        identity.reconcile(("Realm", "realm"))
        return any(path.endswith("/token") for _, path in keycloak.requests()[before:])

    eventually(has_renewed)

    assert [each for each in keycloak.requests(status="401") if identity.realm in each[1]] == []
    identity.synced("Realm", "realm")


def test_a_service_account_logs_in_by_its_key_and_is_told_what_it_may_not_do(identity):
    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    identity.start()
    identity.make(
        "Client",
        "robot",
        serviceAccountsEnabled=True,
        clientAuthenticatorType="client-jwt",
        extraConfig={
            "jwt.credential.public.key": "".join(public.decode().splitlines()[1:-1]),
        },
    )
    signing = {"jwt_signing_key": private.decode()}

    identity.configure(realm=identity.realm, client_id="robot", username="", **signing)

    identity.failed("Client", "robot", "keycloak-forbidden", "does not allow GET")


def test_a_conflict_a_missing_reference_and_an_immutable_field(space, identity):
    identity.start()
    parents = [identity.make("Group", name) for name in ("one", "two")]
    child = identity.make("Group", "child", parentIdRef=identity.ref("one"))
    carol = identity.make("User", "carol", email="Carol@example.com")

    identity.apply("User", "twin", email="carol@example.com")
    identity.apply("Group", "lost", parentIdRef=identity.ref("nowhere"))
    identity.apply("Group", "member", organizationIdRef=identity.ref("acme"))
    identity.apply("Client", "web", clientSecretSecretRef=identity.secret_ref("keycloak", "nokey"))
    identity.apply("Group", "child", parentIdRef=identity.ref("two"))
    identity.apply("User", "carol", username="caroline", email="carol@example.com")
    identity.apply("Realm", "realm", realm="another")

    identity.failed("User", "twin", "keycloak-conflict", "same email")
    identity.failed("Group", "lost", "managed-reference-missing", "/nowhere not found")
    identity.failed("Group", "member", "managed-unsupported", "as organizationId")
    identity.failed("Client", "web", "managed-reference-missing", "under the key nokey")
    for kind, name, field in (
        ("Group", "child", "parentId"),
        ("User", "carol", "username"),
        ("Realm", "realm", "realm"),
    ):
        identity.failed(kind, name, "managed-immutable", f"{field} cannot be changed")
    assert identity.names("users", "id") == [carol]
    assert identity.names(f"groups/{parents[0]}/children", "id") == [child]
    assert identity.keycloak.call("GET", "another") is None
    # It never had an external object, so it deletes none.
    identity.apply("User", "twin", initialPassword=[{}])
    identity.failed("User", "twin", "managed-invalid")
    identity.call("POST", "users", {"username": "twin"})
    identity.remove("User", "twin")
    assert identity.names("users", "username") == ["carol", "twin"]

    identity.make("Realm", "realm", terraformDeletionProtection=True)
    identity.delete("Realm", "realm")
    identity.failed("Realm", "realm", "managed-held", "terraformDeletionProtection")


def test_a_namespaced_resource_keeps_to_its_namespace(
    space, git_server, own_controller, identity, keycloak
):
    own_controller("--no-cross-namespace-refs")
    other = Identity(Space(space.api, git_server), keycloak)
    other.space.secret("private", {"value": "another-tenants"})
    identity.start()
    theirs = {"name": "private", "key": "value"}

    identity.apply("Client", "thief", clientSecretSecretRef=theirs)
    identity.apply("Group", "guest", realmIdRef={"name": "realm", "namespace": other.realm})

    identity.failed("Client", "thief", "managed-reference-missing", f"{space.name}/private not")
    identity.failed("Group", "guest", "managed-invalid", "is in another namespace")
    named = theirs | {"namespace": other.realm}
    with pytest.raises(Refused, match="namespace: field not declared in schema"):
        identity.apply("Client", "thief", clientSecretSecretRef=named)
    assert "thief" not in identity.names("clients", "clientId")
