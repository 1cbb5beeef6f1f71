"""Realm."""

from collections.abc import Collection

from trimtab.api.meta import Json
from trimtab.controllers.managed.external import Refused
from trimtab.controllers.managed.keycloak.admin import Route
from trimtab.controllers.managed.keycloak.base import Item, differences, lacks
from trimtab.formats.loose import text
from trimtab.problem import Problem

_SCOPE_LISTS = {
    "defaultDefaultClientScopes": "default-default-client-scopes",
    "defaultOptionalClientScopes": "default-optional-client-scopes",
}
_SMTP_LOGINS = {"authTokenClientSecret": "token", "password": "basic"}


class Realm(Item):
    id_field = key = "realm"
    unsent = (*_SCOPE_LISTS, "defaultRole", "adminPermissionsClient")

    @property
    def collection(self) -> Route:
        return ()

    def uid_of(self, observed: Json) -> str:
        """Its own id is often its name."""
        return text(observed, "defaultRole.id") or self.name_of(observed)

    async def find(self) -> Json | None:
        return await self.read(self.natural_key) if self.natural_key else None

    async def completed(self, found: Json) -> Json:
        """Of its default scopes only ours: Keycloak's own stay beside them."""
        for name, route in _SCOPE_LISTS.items():
            if ours := {*(self.values.get(name) or ()), *(self.before.get(name) or ())}:
                present = await self.connection.get((found["realm"], route))
                found[name] = [each["name"] for each in present if each["name"] in ours]
        return found

    async def create(self, wanted: Json) -> str:
        async with self.connection.realm_change:
            await super().create({"id": wanted["realm"]} | wanted)
        return str(wanted["realm"])

    async def update(self, observed: Json, wanted: Json, changed: Collection[str]) -> None:
        if any(name not in _SCOPE_LISTS for name in changed):
            await super().update(observed, wanted, changed)
        if any(name in _SCOPE_LISTS for name in changed):
            await self._list_scopes(observed, wanted)

    async def delete(self, observed: Json) -> None:
        if self.values.get("terraformDeletionProtection"):
            cause = f"the realm {observed['realm']} has terraformDeletionProtection"
            raise Refused(Problem("managed-held", cause, "set that to false, or orphan the realm"))
        async with self.connection.realm_change:
            await super().delete(observed)

    def sendable(self, wanted: Json) -> Json:
        body = super().sendable(wanted)
        if "smtpServer" in body:
            smtp = {name: value for name, value in body["smtpServer"].items() if value != ""}
            login = next((kind for name, kind in _SMTP_LOGINS.items() if smtp.get(name)), "")
            smtp |= {"auth": str(bool(login)).lower()} | ({"authType": login} if login else {})
            body["smtpServer"] = smtp if smtp.get("host") else {}
        return body

    async def _list_scopes(self, observed: Json, wanted: Json) -> None:
        admin, realm = self.connection, observed["realm"]
        ids = {each["name"]: each["id"] for each in await admin.get((realm, "client-scopes"))}
        changes = {
            route: differences(observed.get(name) or (), wanted.get(name) or ())
            for name, route in _SCOPE_LISTS.items()
        }
        # A scope can be on only one list, and a deletion takes it off either.
        for route, (gone, new) in changes.items():
            for scope in filter(ids.get, (*gone, *new)):
                await admin.send("DELETE", (realm, route, ids[scope]))
        for route, (_, new) in changes.items():
            for scope in filter(ids.get, new):
                await admin.send("PUT", (realm, route, ids[scope]))
        if missing := [each for _, new in changes.values() for each in new if each not in ids]:
            raise lacks("client scope", missing, realm)
