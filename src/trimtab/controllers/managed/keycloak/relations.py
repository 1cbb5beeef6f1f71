"""Lists on another object: a client's scopes, and a group's members and roles.

An update does all that it can before it reports a name that is missing, so that a typo in one
name does not keep another from being taken off.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import ClassVar

from trimtab.api.meta import Json
from trimtab.controllers.managed.external import Lacking, Refused
from trimtab.controllers.managed.keycloak.admin import Route
from trimtab.controllers.managed.keycloak.base import InRealm, differences, lacks
from trimtab.controllers.managed.keycloak.people import roles_by_id, user_named
from trimtab.formats.loose import entries
from trimtab.problem import Problem, listing


class Relation(InRealm):
    # The parameter with the list, and the one with its holder's id.
    listed: ClassVar[str]
    holder: ClassVar[str]

    @abstractmethod
    async def present(self) -> dict[str, Json]:
        """By the words that a manifest has for them."""

    @abstractmethod
    async def remove(self, items: list[Json]) -> None: ...

    @abstractmethod
    async def add(self, names: list[str]) -> None: ...

    def name_of(self, observed: Json) -> str:
        return f"{self.scope}/{self.value(self.holder)}"

    async def read(self, name: str) -> Json | None:
        with suppress(Lacking):
            return await self.find()
        return None

    async def find(self) -> Json | None:
        items = await self.present()
        return {self.listed: sorted(items), "items": items}

    async def create(self, wanted: Json) -> str:
        raise AssertionError("a relation is always found")

    async def update(self, observed: Json, wanted: Json, changed: Collection[str]) -> None:
        gone, new = differences(observed[self.listed], wanted[self.listed])
        await self.remove([observed["items"][each] for each in gone])
        if new:
            await self.add(new)

    async def delete(self, observed: Json) -> None:
        listed = self.values.get(self.listed) or ()
        await self.remove([item for name, item in observed["items"].items() if name in listed])


class DefaultScopes(Relation):
    listed, holder = "defaultScopes", "clientId"
    ours, other = "default", "optional"

    def _route(self, which: str) -> Route:
        return (self.scope, "clients", self.value(self.holder), f"{which}-client-scopes")

    async def present(self) -> dict[str, Json]:
        return {each["name"]: each for each in await self.connection.get(self._route(self.ours))}

    async def remove(self, items: list[Json]) -> None:
        for each in items:
            with suppress(Lacking):
                await self.connection.send("DELETE", (*self._route(self.ours), each["id"]))

    async def add(self, names: list[str]) -> None:
        admin = self.connection
        ids = {each["name"]: each["id"] for each in await admin.get((self.scope, "client-scopes"))}
        taken = [e["name"] for e in await admin.get(self._route(self.other)) if e["name"] in names]
        for name in (each for each in names if each in ids and each not in taken):
            await admin.send("PUT", (*self._route(self.ours), ids[name]))
        if missing := [each for each in names if each not in ids]:
            raise lacks("client scope", missing, self.scope)
        if taken:
            cause = f"the client has {listing(taken)} among its {self.other} scopes"
            fix = f"leave it out of a Client{self.other.title()}Scopes"
            raise Refused(Problem("keycloak-conflict", cause, fix))


class OptionalScopes(DefaultScopes):
    listed = "optionalScopes"
    ours, other = "optional", "default"


class Memberships(Relation):
    listed, holder = "members", "groupId"

    def name_of(self, observed: Json) -> str:
        return f"{self.scope}/group-memberships/{self.value(self.holder)}"

    async def present(self) -> dict[str, Json]:
        route = (self.scope, "groups", self.value(self.holder), "members")
        members = await self.connection.all(route, briefRepresentation="true")
        return {each["username"].lower(): {"id": each["id"]} for each in members}

    async def remove(self, items: list[Json]) -> None:
        for each in items:
            with suppress(Lacking):
                await self.connection.send("DELETE", self._route(each))

    async def add(self, names: list[str]) -> None:
        missing = []
        for name in names:
            if users := await user_named(self.connection, self.scope, name):
                await self.connection.send("PUT", self._route(users[0]))
            else:
                missing.append(name)
        if missing:
            raise lacks("user", missing, self.scope)

    def _route(self, user: Json) -> Route:
        return (self.scope, "users", user["id"], "groups", self.value(self.holder))


class GroupRoles(Relation):
    listed, holder = "roleIds", "groupId"

    @property
    def _route(self) -> Route:
        return (self.scope, "groups", self.value(self.holder), "role-mappings")

    async def present(self) -> dict[str, Json]:
        mapped = await self.connection.get(self._route)
        roles = entries(mapped, "realmMappings")
        for client in (mapped.get("clientMappings") or {}).values():
            roles += entries(client, "mappings")
        if self.values.get("exhaustive") is False:
            ours = set(self.values.get(self.listed) or ())
            if self.before.get("exhaustive") is False:
                ours.update(self.before.get(self.listed) or ())
            roles = [each for each in roles if each["id"] in ours]
        return {each["id"]: each for each in roles}

    async def remove(self, items: list[Json]) -> None:
        await self._send("DELETE", items)

    async def add(self, names: list[str]) -> None:
        roles, missing = await roles_by_id(self.connection, self.scope, names)
        await self._send("POST", roles)
        if missing:
            raise lacks("role with the id", missing, self.scope)

    async def _send(self, method: str, roles: list[Json]) -> None:
        by_container = defaultdict(list)
        for each in roles:
            is_clients = each.get("clientRole")
            by_container[("clients", each["containerId"]) if is_clients else ("realm",)].append(
                each
            )
        for container, some in by_container.items():
            await self.connection.send(method, (*self._route, *container), some)
