"""LDAP federations and their mappers, which are "components"."""

from typing import ClassVar

from trimtab.api.meta import Json
from trimtab.controllers.managed.keycloak.admin import Route
from trimtab.controllers.managed.keycloak.base import Item

_MAPPER_TYPE = "org.keycloak.storage.ldap.mappers.LDAPStorageMapper"


class _Component(Item):
    """Keycloak has a list under each key of its config, and the mappings have its one value."""

    @property
    def collection(self) -> Route:
        return (self.scope, "components")

    @property
    def parent(self) -> dict[str, str]:
        return {}

    async def candidates(self, wanted: str) -> list[Json]:
        query = {"type": self.fixed["providerType"], "name": wanted, **self.parent}
        return list(await self.connection.get(self.collection, **query))

    async def completed(self, found: Json) -> Json:
        config = found.get("config") or {}
        return found | {"config": {key: values[0] for key, values in config.items() if values}}

    def sendable(self, wanted: Json) -> Json:
        config = {key: [each] if each else [] for key, each in wanted["config"].items()}
        parent = {"parentId": self.parent["parent"]} if self.parent else {}
        return wanted | self.fixed | parent | {"config": config}


class Federation(_Component):
    fixed: ClassVar = {
        "providerId": "ldap",
        "providerType": "org.keycloak.storage.UserStorageProvider",
    }

    def sendable(self, wanted: Json) -> Json:
        body = super().sendable(wanted)
        config = body["config"]
        config["authType"] = ["simple" if config.get("bindDn") else "none"]
        # Keycloak's own note, which a synchronisation may change while we work.
        config.pop("lastSync", None)
        return body

    async def finish(self, observed: Json) -> None:
        if self.values.get("deleteDefaultMappers"):
            admin = self.connection
            for each in await admin.get(self.collection, parent=observed["id"], type=_MAPPER_TYPE):
                await admin.send("DELETE", self.route(each["id"]))


class AttributeMapper(_Component):
    fixed: ClassVar = {"providerId": "user-attribute-ldap-mapper", "providerType": _MAPPER_TYPE}

    @property
    def parent(self) -> dict[str, str]:
        return {"parent": self.value("ldapUserFederationId")}

    async def candidates(self, wanted: str) -> list[Json]:
        # An empty list would not tell that the federation is missing.
        await self.connection.get(self.route(self.parent["parent"]))
        return await super().candidates(wanted)
