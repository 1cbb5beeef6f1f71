"""Roles, groups and users."""

from collections.abc import Collection

from trimtab.api.meta import Json
from trimtab.controllers.managed.keycloak.admin import Admin, Route
from trimtab.controllers.managed.keycloak.base import Item, differences, lacks
from trimtab.formats.loose import entries

_LINKS = "federatedIdentities"


async def roles_by_id(admin: Admin, realm: str, ids: list[str]) -> tuple[list[Json], list[str]]:
    """Those that exist, and the ids of the others."""
    found = {each: await admin.find((realm, "roles-by-id", each)) for each in ids}
    return list(filter(None, found.values())), [each for each in ids if not found[each]]


async def user_named(admin: Admin, realm: str, name: str) -> list[Json]:
    users = await admin.get((realm, "users"), username=name, exact="true")
    return [each for each in users if each["username"].lower() == name]


class Role(Item):
    unsent = ("compositeRoles", "composite")

    @property
    def collection(self) -> Route:
        client = self.value("clientId", "samlClientId")
        return (self.scope, "clients", client, "roles") if client else (self.scope, "roles")

    def route(self, name: str) -> Route:
        return (self.scope, "roles-by-id", name)

    async def candidates(self, wanted: str) -> list[Json]:
        return await self.connection.all(self.collection, search=wanted)

    async def completed(self, found: Json) -> Json:
        if found.get("composite"):
            parts = await self.connection.get((*self.route(found["id"]), "composites"))
            found["compositeRoles"] = [each["id"] for each in parts]
        return found

    async def create(self, wanted: Json) -> str:
        """Its address has its name, and not its id."""
        await super().create(wanted)
        made = (e for e in await self.candidates(wanted["name"]) if e["name"] == wanted["name"])
        return str(next(made, {}).get("id", ""))

    async def update(self, observed: Json, wanted: Json, changed: Collection[str]) -> None:
        if set(changed) != {"compositeRoles"}:
            await super().update(observed, wanted, changed)
        admin, route = self.connection, (*self.route(observed["id"]), "composites")
        gone, new = differences(*(each.get("compositeRoles") or () for each in (observed, wanted)))
        if gone:
            await admin.send("DELETE", route, [{"id": each} for each in gone])
        added, missing = await roles_by_id(admin, self.scope, new)
        if added:
            await admin.send("POST", route, added)
        if missing:
            raise lacks("role with the id", missing, self.scope)


class Group(Item):
    unsent = ("subGroups", "realmRoles", "clientRoles")

    @property
    def _top(self) -> Route:
        organization = self.value("organizationId")
        return (self.scope, *(("organizations", organization) if organization else ()), "groups")

    @property
    def collection(self) -> Route:
        return (*self._top, parent, "children") if (parent := self.value("parentId")) else self._top

    def route(self, name: str) -> Route:
        return (*self._top, name)

    async def candidates(self, wanted: str) -> list[Json]:
        """A search at the top gives the ancestors of deeper groups, which the name sorts out."""
        query = {"search": wanted, "exact": "true"}
        if self.value("organizationId") and not self.value("parentId"):
            query = {}
        return await self.connection.all(self.collection, **query)


class User(Item):
    key = "username"
    unsent = (_LINKS, "userProfileMetadata", "access")

    @property
    def collection(self) -> Route:
        return (self.scope, "users")

    @property
    def natural_key(self) -> str:
        return self.value(self.key).lower()

    async def candidates(self, wanted: str) -> list[Json]:
        return await user_named(self.connection, self.scope, wanted)

    async def create(self, wanted: Json) -> str:
        """With its password in the same request, so that no crash can come between them."""
        for each in entries(self.values, "initialPassword"):
            password = {"value": each["value"], "temporary": bool(each.get("temporary"))}
            wanted["credentials"] = [{"type": "password"} | password]
        return await super().create(wanted)

    async def update(self, observed: Json, wanted: Json, changed: Collection[str]) -> None:
        if set(changed) != {"federatedIdentity"}:
            await super().update(observed, wanted, changed)
        route = (*self.route(observed["id"]), "federated-identity")
        present, links = entries(observed, _LINKS), entries(wanted, _LINKS)
        for each in (each for each in present if each not in links):
            await self.connection.send("DELETE", (*route, each["identityProvider"]))
        providers = (self.scope, "identity-provider", "instances")
        for each in (each for each in links if each not in present):
            # Keycloak would store a link to one that it lacks, and not show it.
            if not await self.connection.find((*providers, each["identityProvider"])):
                raise lacks("identity provider", [each["identityProvider"]], self.scope)
            await self.connection.send("POST", (*route, each["identityProvider"]), each)
