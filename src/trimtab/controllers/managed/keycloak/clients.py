"""OpenID clients, client scopes, and the protocol mappers of both."""

from collections.abc import Collection
from typing import ClassVar

from trimtab.api.meta import Json
from trimtab.controllers.managed.keycloak.admin import Route
from trimtab.controllers.managed.keycloak.base import Item
from trimtab.formats.loose import entries, field, text

_REGENERATE = "clientSecretRegenerateWhenChanged"
_AUTHORIZATION = ("policyEnforcementMode", "decisionStrategy", "allowRemoteResourceManagement")


class Client(Item):
    key = "clientId"
    fixed: ClassVar = {"protocol": "openid-connect"}
    unsent = (
        *("accessType", "resourceServerId", "serviceAccountUserId", "authorizationSettings"),
        *("protocolMappers", "defaultClientScopes", "optionalClientScopes"),
    )
    eraser = ""

    @property
    def collection(self) -> Route:
        return (self.scope, "clients")

    async def candidates(self, wanted: str) -> list[Json]:
        return list(await self.connection.get(self.collection, clientId=wanted))

    async def completed(self, found: Json) -> Json:
        admin, route = self.connection, self.route(found["id"])
        closed = "BEARER-ONLY" if found.get("bearerOnly") else "CONFIDENTIAL"
        found["accessType"] = "PUBLIC" if found.get("publicClient") else closed
        if found.get("serviceAccountsEnabled"):
            account = await admin.get((*route, "service-account-user"))
            found["serviceAccountUserId"] = account["id"]
        if found.get("authorizationServicesEnabled"):
            server = await admin.get((*route, "authz", "resource-server"))
            found["resourceServerId"] = found["id"]
            found["authorizationSettings"] = {name: server.get(name) for name in _AUTHORIZATION}
        return found

    def sendable(self, wanted: Json) -> Json:
        access = wanted["accessType"]
        kind = {"publicClient": access == "PUBLIC", "bearerOnly": access == "BEARER-ONLY"}
        return super().sendable(wanted) | kind

    async def finish(self, observed: Json) -> None:
        """Older servers give a new resource server a resource that allows everything."""
        if any(not each.get("keepDefaults") for each in entries(self.values, "authorization")):
            resources = (*self.route(observed["id"]), "authz", "resource-server", "resource")
            name = "Default Resource"
            for each in await self.connection.find(resources, name=name, exactName="true") or ():
                await self.connection.send("DELETE", (*resources, each["_id"]))

    async def update(self, observed: Json, wanted: Json, changed: Collection[str]) -> None:
        admin, route = self.connection, self.route(observed["id"])
        if not {"clientSecret", "clientSecretWo"}.intersection(changed):
            # It may be rotated while we work.
            wanted.pop("secret", None)
        await super().update(observed, wanted, changed)
        if "authorization" in changed and wanted.get("authorizationServicesEnabled"):
            server = (*route, "authz", "resource-server")
            await admin.send("PUT", server, wanted["authorizationSettings"])
        if _REGENERATE in changed:
            await admin.send("POST", (*route, "client-secret"))

    def details(self, observed: Json) -> dict[str, str]:
        secret = text(observed, "secret")
        found = {
            "attribute.client_secret": secret,
            "clientSecret": secret,
            "clientID": text(observed, "clientId"),
            "serviceAccountUserId": text(observed, "serviceAccountUserId"),
        }
        return {name: value for name, value in found.items() if value}


class ClientScope(Item):
    fixed: ClassVar = {"protocol": "openid-connect"}
    unsent = ("protocolMappers",)
    eraser = ""

    @property
    def collection(self) -> Route:
        return (self.scope, "client-scopes")

    def sendable(self, wanted: Json) -> Json:
        body = super().sendable(wanted)
        written = (field(body, "attributes") or {}).get("consent.screen.text")
        if written is not None or "id" not in body:
            shown = {"display.on.consent.screen": str(bool(written)).lower()}
            body["attributes"] = body.get("attributes", {}) | shown
        return body


class ProtocolMapper(Item):
    @property
    def collection(self) -> Route:
        client = self.value("clientId", "samlClientId")
        scope = self.value("clientScopeId", "samlClientScopeId")
        holder = ("clients", client) if client else ("client-scopes", scope)
        return (self.scope, *holder, "protocol-mappers", "models")
