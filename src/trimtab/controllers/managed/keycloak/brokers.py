"""Identity providers."""

from collections.abc import Collection

from trimtab.api.meta import Json
from trimtab.controllers.managed.keycloak.admin import Route
from trimtab.controllers.managed.keycloak.base import Item

_ORGANIZATION = "organizationId"


class _IdentityProvider(Item):
    id_field = key = "alias"

    @property
    def collection(self) -> Route:
        return (self.scope, "identity-provider", "instances")

    def uid_of(self, observed: Json) -> str:
        return str(observed.get("internalId") or observed["alias"])

    async def candidates(self, wanted: str) -> list[Json]:
        return await self.connection.all(self.collection, search=f'"{wanted}"')

    async def create(self, wanted: Json) -> str:
        """It joins its organization by the update that follows."""
        config = {k: v for k, v in wanted["config"].items() if not k.startswith("kc.org.")}
        return await super().create(wanted | {_ORGANIZATION: None, "config": config})

    async def update(self, observed: Json, wanted: Json, changed: Collection[str]) -> None:
        if _ORGANIZATION in changed:
            admin, alias = self.connection, observed["alias"]
            if old := observed.get(_ORGANIZATION):
                await admin.send("DELETE", (*self._of_organization(old), alias))
            if new := wanted.get(_ORGANIZATION):
                await admin.send("POST", self._of_organization(new), alias)
        await super().update(observed, wanted, changed)

    def sendable(self, wanted: Json) -> Json:
        body = super().sendable(wanted)
        body["config"] = {key: value for key, value in body["config"].items() if value != ""}
        return body | {_ORGANIZATION: body.get(_ORGANIZATION) or None}

    def _of_organization(self, organization: str) -> Route:
        return (self.scope, "organizations", organization, "identity-providers")


class OidcProvider(_IdentityProvider):
    def is_of_kind(self, found: Json) -> bool:
        return found.get("providerId") != "saml"

    def sendable(self, wanted: Json) -> Json:
        body = super().sendable(wanted)
        if "jwksUrl" in wanted["config"] and "useJwksUrl" not in self.values.get("extraConfig", {}):
            body["config"]["useJwksUrl"] = str("jwksUrl" in body["config"]).lower()
        return body


class SamlProvider(_IdentityProvider):
    def is_of_kind(self, found: Json) -> bool:
        return "singleSignOnServiceUrl" in (found.get("config") or {})

    def sendable(self, wanted: Json) -> Json:
        body = super().sendable(wanted)
        if self.values.get("signatureAlgorithm") and "wantAuthnRequestsSigned" not in self.values:
            body["config"]["wantAuthnRequestsSigned"] = "true"
        return body
