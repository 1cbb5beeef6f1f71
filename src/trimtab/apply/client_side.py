"""Writing as Helm 3 did. Releases that began so must go on accepting what that accepts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from trimtab.api.meta import Json, Key, Ref, Resource, if_unchanged, version_of
from trimtab.apply.changes import MAX_RACES
from trimtab.apply.three_way import merged
from trimtab.kube.client import JSON, MERGE_PATCH, Client, collection_of, path_of
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem
from trimtab.runtime.status import merge_patch

_STRICT = "strict decoding error: "


@dataclass(frozen=True, slots=True)
class ClientSide:
    # What earlier revisions declared of each object: a field that only they have is removed.
    before: Mapping[Ref, Sequence[Json]] = field(default_factory=dict, repr=False)
    # Send the object whole, in place of the live one.
    replace: bool = False
    # Leave an object that exists as it is.
    create_only: bool = False


class ClientSideWriter:
    def __init__(
        self, client: Client, manager: str, how: ClientSide, tell: Callable[[Problem], None]
    ) -> None:
        self._tell = tell
        self._client = client
        self._manager = manager
        self._how = how

    async def write(
        self, resource: Resource, desired: Json, live: Json | None, *, dry_run: bool = False
    ) -> Json:
        query = {"fieldManager": self._manager, "fieldValidation": "Strict"}
        query |= {"dryRun": "All"} if dry_run else {}
        # What was made for this very version of the object is the caller's to make again.
        is_bound = live is not None and version_of(desired) == version_of(live) > 0
        races = 0
        while True:
            try:
                return await self._send(resource, desired, live, query)
            except ApiError as error:
                if _STRICT in error.message and query["fieldValidation"] == "Strict":
                    query["fieldValidation"] = "Ignore"
                    self._warn(desired, error.message.rpartition(_STRICT)[2])
                elif error.conflict and not is_bound and (races := races + 1) < MAX_RACES:
                    live = await self._client.get(resource, Key.of(desired))
                else:
                    raise

    async def _send(
        self, resource: Resource, desired: Json, live: Json | None, query: dict[str, str]
    ) -> Json:
        key = Key.of(desired)
        if live is None:
            path = collection_of(resource, key.namespace)
            return await self._client.request("POST", path, query=query, body=desired)
        if self._how.create_only:
            return live
        method, content_type, body = "PUT", JSON, desired
        if not self._how.replace:
            wanted = live
            for before in self._how.before.get(Ref.of(desired)) or [{}]:
                wanted = merged(wanted, before, desired)
            if not (body := merge_patch(live, wanted)):
                return live
            method, content_type = "PATCH", MERGE_PATCH
        # Lists go whole, so they must be made from the object as it still is.
        body = if_unchanged(live, body)
        return await self._client.request(
            method, path_of(resource, key), query=query, body=body, content_type=content_type
        )

    def _warn(self, desired: Json, fields: str) -> None:
        self._tell(
            Problem(
                "unknown-field-dropped",
                f"the server leaves out: {fields}",
                "check its spelling and indentation with `kubectl explain`, or remove it",
                object=str(Ref.of(desired)),
                severity="warning",
            )
        )
