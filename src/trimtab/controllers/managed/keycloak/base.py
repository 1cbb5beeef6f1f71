"""What most of Keycloak's objects have in common: a collection in a realm, and an id."""

from abc import abstractmethod
from collections.abc import Collection, Iterable
from typing import Any, ClassVar

from trimtab.api.meta import Json
from trimtab.controllers.managed.external import External, Lacking, Refused
from trimtab.controllers.managed.keycloak.admin import Admin, Route
from trimtab.problem import Problem, listing


class InRealm(External[Admin]):
    @property
    def scope(self) -> str:
        return self.value("realmId", "realm")

    @property
    def is_borrowed(self) -> bool:
        return bool(self.values.get("import"))

    def value(self, *names: str) -> str:
        """The first of these that is given."""
        return str(next(filter(None, map(self.values.get, names)), ""))


class Item(InRealm):
    id_field: ClassVar = "id"
    # The parameter, and the field, by which it is found.
    key: ClassVar = "name"
    # Fields that it always has. One with another value is of another kind.
    fixed: ClassVar[Json] = {}
    # Fields that other calls, or other resources, are in charge of.
    unsent: ClassVar[tuple[str, ...]] = ()
    # What takes a key out of a map. With None, leaving it out does.
    eraser: ClassVar[Any] = None

    @property
    @abstractmethod
    def collection(self) -> Route: ...

    def route(self, name: str) -> Route:
        return (*self.collection, name)

    def name_of(self, observed: Json) -> str:
        return str(observed[self.id_field])

    async def read(self, name: str) -> Json | None:
        # Terraform's ids have their parents in front.
        found = await self.connection.find(self.route(name.rpartition("/")[2]))
        is_one = isinstance(found, dict) and self.id_field in found and self.is_of_kind(found)
        return await self.completed(found) if is_one else None

    async def find(self) -> Json | None:
        if not (wanted := self.natural_key):
            return None
        same = [each for each in await self.candidates(wanted) if each.get(self.key) == wanted]
        if same and not self.is_of_kind(same[0]):
            cause = f"Keycloak has an object '{wanted}' of another type"
            raise Refused(Problem("keycloak-conflict", cause, "choose another name"))
        if len(same) > 1:
            cause = f"Keycloak has several named '{wanted}': {listing(map(self.name_of, same))}"
            fix = "put the id of one into the annotation crossplane.io/external-name"
            raise Refused(Problem("keycloak-conflict", cause, fix))
        return await self.read(self.name_of(same[0])) if same else None

    async def create(self, wanted: Json) -> str:
        return await self.connection.create(self.collection, self.sendable(wanted))

    async def update(self, observed: Json, wanted: Json, changed: Collection[str]) -> None:
        await self.connection.send("PUT", self.route(self.name_of(observed)), self.sendable(wanted))

    async def delete(self, observed: Json) -> None:
        await self.connection.send("DELETE", self.route(self.name_of(observed)))

    @property
    def natural_key(self) -> str:
        return self.value(self.key)

    async def candidates(self, wanted: str) -> list[Json]:
        return list(await self.connection.get(self.collection))

    def is_of_kind(self, found: Json) -> bool:
        return all(found.get(name, value) == value for name, value in self.fixed.items())

    async def completed(self, found: Json) -> Json:
        """With each parameter at the place that the mapping names."""
        return found

    def sendable(self, wanted: Json) -> Json:
        body = {name: each for name, each in wanted.items() if name not in self.unsent}
        for name, each in body.items():
            if isinstance(each, dict):
                entries = ((key, self.eraser if e is None else e) for key, e in each.items())
                body[name] = {key: entry for key, entry in entries if entry is not None}
        return body | self.fixed


def differences(present: Iterable[str], wanted: Iterable[str]) -> tuple[list[str], list[str]]:
    """What to take away, and what to add."""
    return sorted(set(present) - set(wanted)), sorted(set(wanted) - set(present))


def lacks(what: str, names: Collection[str], scope: str) -> Lacking:
    cause = f"the realm {scope} has no {what} {listing(names)}"
    return Lacking(Problem("keycloak-lacks", cause, f"create that {what}, or correct the name"))
