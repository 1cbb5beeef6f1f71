"""One test's realm: its managed resources in the cluster, and what Keycloak has of them."""

import base64
import json

from tests.support.keycloak import ADMIN
from tests.support.space import REQUESTED_AT, condition
from tests.support.waiting import eventually

PACKAGE = "xpkg.upbound.io/crossplane-contrib/provider-keycloak:v2.14.0"
PROVIDER = "pkg.crossplane.io/v1/Provider"
# Keycloak is slow while it is cold, and shares its cores with a node that starts.
PATIENCE_SECONDS = 120
EXTERNAL_NAME = "crossplane.io/external-name"

_AREAS = {
    "realm": "Realm",
    "openidclient": "Client ClientScope ClientDefaultScopes ClientOptionalScopes",
    "client": "ProtocolMapper",
    "role": "Role",
    "group": "Group Memberships Roles",
    "user": "User",
    "ldap": "UserFederation UserAttributeMapper",
    "oidc": "oidc/IdentityProvider",
    "saml": "saml/IdentityProvider",
}
AREA_OF = {kind: area for area, kinds in _AREAS.items() for kind in kinds.split()}


def provider(name="provider-keycloak", package=PACKAGE):
    manifest = {"apiVersion": "pkg.crossplane.io/v1", "kind": "Provider"}
    return manifest | {"metadata": {"name": name}, "spec": {"package": package}}


def turn_on(api):
    api.apply(provider())
    eventually(lambda: condition(api.get(PROVIDER, "provider-keycloak"), "Healthy").get("status"))


class Identity:
    """The namespace's name is its realm's, and starts that of each cluster-scoped object."""

    def __init__(self, space, keycloak, *, namespaced=True):
        self.space, self.keycloak, self.api = space, keycloak, space.api
        self.realm, self.namespaced = space.name, namespaced
        self._domain = f"keycloak{'.m' * namespaced}.crossplane.io"
        self._made = {}

    def start(self, **realm):
        self.configure()
        self.apply("Realm", "realm", **realm)
        return self.synced("Realm", "realm")

    def configure(self, **settings):
        written = json.dumps({"url": self.keycloak.url, "client_timeout": 40} | ADMIN | settings)
        self.space.secret("keycloak", {"credentials": written})
        source = self.secret_ref("keycloak", "credentials")
        spec = {"credentials": {"source": "Secret", "secretRef": source}}
        spec = {"credentialsSecretRef": source} if self.namespaced else spec
        self.api.apply(self._manifest("ProviderConfig", "config", spec))

    def secret_ref(self, name, key):
        return {"name": name, "key": key} | ({} if self.namespaced else {"namespace": self.realm})

    def name(self, name):
        return name if self.namespaced else f"{self.realm}-{name}"

    def ref(self, name):
        return {"name": self.name(name)}

    def kind(self, kind):
        if kind == "ProviderConfig":
            return f"{self._domain}/v1beta1/{kind}"
        version = self._version(kind)
        return f"{AREA_OF[kind]}.{self._domain}/{version}/{kind.rpartition('/')[2]}"

    def manifest(self, kind, called, /, *, spec=None, labels=None, annotations=None, **parameters):
        """In its realm, and with the name as its natural key, unless `parameters` differ."""
        defaults = {
            "Realm": {"realm": self.realm},
            "Client": {"clientId": called, "accessType": "CONFIDENTIAL"},
            "User": {"username": called},
        }.get(kind, {})
        if "/" in kind:
            defaults = {"realmRef": self.ref("realm"), "alias": called}
        elif kind != "Realm":
            defaults["realmIdRef"] = self.ref("realm")
        if kind in ("Role", "Group", "ClientScope", "ProtocolMapper") or AREA_OF[kind] == "ldap":
            defaults["name"] = called
        given = {name: each for name, each in (defaults | parameters).items() if each is not None}
        config = self.ref("config") | ({"kind": "ProviderConfig"} if self.namespaced else {})
        whole = {"forProvider": given, "providerConfigRef": config} | (spec or {})
        return self._manifest(kind, called, whole, labels, annotations)

    def apply(self, kind, called, /, **options):
        return self.api.apply(self.manifest(kind, called, **options))

    def make(self, kind, called, /, **options):
        """Returns its external name, once it is in sync."""
        self.apply(kind, called, **options)
        return self.synced(kind, called)["status"]["atProvider"]["id"]

    def get(self, kind, name):
        return self.space.get(self.kind(kind), self.name(name))

    def wait(self, kind, name, holds):
        return self.space.wait(self.kind(kind), self.name(name), holds, PATIENCE_SECONDS)

    def synced(self, kind, name, *, warning=""):
        obj = self.wait(
            kind, name, lambda obj: _is(obj, "True") and condition(obj).get("status") == "True"
        )
        told = condition(obj, "Warning").get("message", "")
        assert warning in told if warning else not told
        return obj

    def failed(self, kind, name, code, text=""):
        def holds(obj):
            message = condition(obj, "Synced").get("message", "")
            return _is(obj, "False") and message.endswith(f"[{code}]") and text in message

        return self.wait(kind, name, holds)

    def reconcile(self, *objects):
        """Each as a kind and a name."""
        token = self.space.request(self.name(objects[0][1]), self.kind(objects[0][0]))
        for kind, name in objects[1:]:
            patch = {"metadata": {"annotations": {REQUESTED_AT: token}}}
            self.space.patch(self.kind(kind), self.name(name), patch)
        for each in objects:
            self.wait(*each, lambda obj: condition(obj, "RequestHandled").get("message") == token)

    def delete(self, kind, name):
        self.space.delete(self.kind(kind), self.name(name))

    def gone(self, kind, name):
        eventually(lambda: self.get(kind, name) is None, PATIENCE_SECONDS)

    def remove(self, kind, name):
        self.delete(kind, name)
        self.gone(kind, name)

    def secret(self, name):
        data = self.space.get("Secret", name).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def call(self, method, route="", body=None):
        return self.keycloak.call(method, f"{self.realm}/{route}", body)

    def has(self, route=""):
        return self.call("GET", route)

    def names(self, route, field="name"):
        return sorted(each[field] for each in self.has(route))

    def writes(self):
        """To its realm so far, by anyone."""
        ours = (e for e in self.keycloak.requests() if f"/admin/realms/{self.realm}" in e[1])
        return [each for each in ours if each[0] != "GET"]

    def close(self):
        """Leave nothing that would go on calling Keycloak."""
        paused = {"metadata": {"annotations": {"crossplane.io/paused": "true"}}}
        for kind, name in self._made:
            if condition(self.get(kind, name), "Synced").get("status") == "False":
                self.space.patch(self.kind(kind), self.name(name), paused)

    def _version(self, kind):
        """Upstream's CRDs would need their webhook for the other."""
        is_newer = kind in ("Client", "oidc/IdentityProvider") and not self.api.has_our_crds
        return "v1alpha2" if is_newer else "v1alpha1"

    def _manifest(self, kind, name, spec, labels=None, annotations=None):
        self._made[kind, name] = None
        labels = self.space.labels | (labels or {})
        manifest = self.space.manifest(
            self.kind(kind), self.name(name), labels=labels, annotations=annotations, spec=spec
        )
        if not self.namespaced:
            del manifest["metadata"]["namespace"]
        return manifest


def _is(obj, status):
    synced = condition(obj, "Synced")
    is_current = synced.get("observedGeneration") == obj["metadata"]["generation"]
    return is_current and synced["status"] == status
