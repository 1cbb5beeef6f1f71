"""What a provider implements: a connection, and for each kind the calls on its object."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from trimtab.api.managed import kinds
from trimtab.api.meta import Json, Ref
from trimtab.controllers.managed.settings import ManagedSettings
from trimtab.problem import ProblemError


class Lacking(ProblemError):
    """The system has said that something does not exist. An outage is never this."""


class Refused(ProblemError):
    """The system has said no, so the request has changed nothing."""


class Connection(Protocol):
    """Shared by all resources of one config, for as long as its credentials stay the same."""

    server: str

    async def open(self) -> None: ...

    async def close(self) -> None: ...


C = TypeVar("C", bound=Connection)


class External(ABC, Generic[C]):
    """One external object, during one pass.

    It is given and taken as JSON, with each parameter at the place that the mapping names. What
    the system keeps elsewhere, `read` puts in and `update` takes out.
    """

    def __init__(self, connection: C, values: Json, before: Json) -> None:
        """`values` are the parameters, and `before` is the last `status.atProvider`."""
        self.connection = connection
        self.values = values
        self.before = before

    @property
    @abstractmethod
    def scope(self) -> str:
        """The top-level object that it is, or is a part of."""

    @property
    def is_borrowed(self) -> bool:
        """It is never to be created or deleted."""
        return False

    @abstractmethod
    def name_of(self, observed: Json) -> str:
        """Its external name."""

    def uid_of(self, observed: Json) -> str:
        """No other object has it, on any server."""
        return self.name_of(observed)

    @abstractmethod
    async def read(self, name: str) -> Json | None:
        """By its external name."""

    @abstractmethod
    async def find(self) -> Json | None:
        """By its natural key. Raises `Lacking` if it could not be created either."""

    @abstractmethod
    async def create(self, wanted: Json) -> str:
        """Returns its external name. What this leaves out, an update then brings."""

    async def finish(self, observed: Json) -> None:
        """Follows a creation, also after a crash, and so perhaps twice."""

    @abstractmethod
    async def update(self, observed: Json, wanted: Json, changed: Collection[str]) -> None:
        """`changed` has the names of the top-level parameters."""

    @abstractmethod
    async def delete(self, observed: Json) -> None: ...

    def details(self, observed: Json) -> dict[str, str]:
        """For the connection Secret, beside the Secrets that it was given."""
        return {}


class Credentials(NamedTuple):
    config: Ref
    # Those of its Secret, and the key that the config names.
    data: Mapping[str, bytes]
    key: str


class Driver(NamedTuple):
    connect: Callable[[Credentials, ManagedSettings], Connection]
    externals: Mapping[kinds.Mapping, type[External[Any]]]
