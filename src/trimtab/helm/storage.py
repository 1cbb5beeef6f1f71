"""A release's records, in Helm's Secrets.

Two annotations are ours. Helm drops them whenever it writes a record, so their presence also tells
that nobody else has touched it.
"""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Self

from trimtab.api.core import SECRET
from trimtab.api.meta import Json, Key, annotations_of, labels_of
from trimtab.helm.record import Record, State, decode, encode
from trimtab.kube.client import METADATA_LIST, Client, path_of
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError

# Whatever the caller wants to know again about the action that made this revision.
NOTE = "trimtab/note"
# How far the hooks of that action have come, so that it can go on after a restart.
PROGRESS = "trimtab/progress"

MAX_SECRET_BYTES = 1 << 20
_SYSTEM_LABELS = ("name", "owner", "status", "version", "createdAt", "modifiedAt")


@dataclass(frozen=True, slots=True)
class Head:
    """What a record's Secret tells without being read."""

    release: str
    version: int
    status: str
    note: str
    key: Key
    uid: str
    resource_version: str

    @classmethod
    def of(cls, secret: Json) -> Self:
        labels, metadata = labels_of(secret), secret["metadata"]
        return cls(
            labels.get("name", ""),
            int(labels["version"]),
            labels.get("status", ""),
            annotations_of(secret).get(NOTE, ""),
            Key.of(secret),
            metadata["uid"],
            metadata["resourceVersion"],
        )


@dataclass(slots=True)
class Revision:
    record: Record = field(repr=False)
    # Those that a user has given the release with `helm --labels`.
    labels: dict[str, str] = field(default_factory=dict)
    note: str = ""
    progress: int = 0
    # None until it is stored.
    head: Head | None = None


async def heads_in(client: Client, namespace: str, release: str = "") -> list[Head]:
    """Oldest first. Without `release`, those of all releases."""
    query = {"labelSelector": "owner=helm" + (f",name={release}" if release else "")}
    heads = [
        Head.of(secret)
        async for page in client.pages(SECRET, namespace, query, accept=METADATA_LIST)
        for secret in page["items"]
        if labels_of(secret).get("version", "").isdecimal()
    ]
    return sorted(heads, key=lambda head: head.version)


def in_effect(heads: list[Head]) -> list[Head]:
    """The revisions whose objects may be in the cluster: the deployed one and all after it."""
    for index in reversed(range(len(heads))):
        if heads[index].status == State.DEPLOYED:
            return heads[index:]
        if heads[index].status == State.UNINSTALLED:
            return heads[index + 1 :]
        if heads[index].status == State.SUPERSEDED:
            # It is the newest if someone has deleted the record after it.
            return heads[index + 1 :] or heads[index:]
    return heads


def surplus(heads: list[Head], limit: int) -> list[Head]:
    """The oldest, but never the deployed one or the newest. Zero is no limit."""
    deployed = [head for head in heads if head.status == State.DEPLOYED][-1:]
    spare = [head for head in heads[:-1] if head not in deployed]
    return spare[: max(len(heads) - limit, 0)] if limit > 0 else []


class Storage:
    def __init__(self, client: Client, namespace: str, release: str) -> None:
        self.namespace = namespace
        self._client = client
        self._release = release

    async def heads(self) -> list[Head]:
        return await heads_in(self._client, self.namespace, self._release)

    async def read(self, head: Head) -> Revision:
        secret = await self._client.request("GET", path_of(SECRET, head.key))
        data = (secret.get("data") or {}).get("release") or ""
        progress = annotations_of(secret).get(PROGRESS, "")
        head = Head.of(secret)
        return Revision(
            await asyncio.to_thread(decode, data, f"Secret '{head.key}'"),
            {k: v for k, v in labels_of(secret).items() if k not in _SYSTEM_LABELS},
            head.note,
            int(progress) if progress.isdecimal() else 0,
            head,
        )

    async def supersede(self, head: Head) -> None:
        revision = await self.read(head)
        revision.record.info.status = State.SUPERSEDED
        await self.save(revision)

    async def save(self, revision: Revision) -> None:
        """Refused if someone else has written this revision meanwhile."""
        secret = await self._secret(revision)
        try:
            if revision.head is None:
                stored = await self._client.create(SECRET, secret)
            else:
                secret["metadata"]["resourceVersion"] = revision.head.resource_version
                path = path_of(SECRET, revision.head.key)
                stored = await self._client.request("PUT", path, body=secret)
        except ApiError as error:
            raise ProblemError(self._unsaved(error)) from None
        revision.head = Head.of(stored)

    async def delete(self, heads: list[Head]) -> None:
        for head in heads:
            await self._client.delete(SECRET, head.key, uid=head.uid)

    async def _secret(self, revision: Revision) -> Json:
        record = revision.record
        data = await asyncio.to_thread(encode, record)
        if len(data) * 3 // 4 > MAX_SECRET_BYTES:
            raise ProblemError(
                Problem(
                    "release-too-large",
                    f"the release's record takes {len(data) * 3 // 4 >> 10} KiB, and a Secret holds"
                    f" {MAX_SECRET_BYTES >> 10}",
                    "list the files that the chart does not need in its .helmignore, or split it",
                )
            )
        labels = revision.labels | {
            "name": record.name,
            "owner": "helm",
            "status": record.info.status,
            "version": str(record.version),
            "modifiedAt": str(int(time.time())),
        }
        marks = {NOTE: revision.note, PROGRESS: str(revision.progress or "")}
        return {
            "apiVersion": SECRET.api_version,
            "kind": SECRET.kind,
            "type": "helm.sh/release.v1",
            "metadata": {
                "name": f"sh.helm.release.v1.{record.name}.v{record.version}",
                "namespace": self.namespace,
                "labels": labels,
                "annotations": {name: value for name, value in marks.items() if value},
            },
            "data": {"release": data},
        }

    def _unsaved(self, error: ApiError) -> Problem:
        if error.not_found and error.details.get("kind") == "namespaces":
            return Problem(
                "namespace-not-found",
                f"the storage namespace '{self.namespace}' does not exist in the target cluster",
                "create it, or set storageNamespace to the namespace of the release",
            )
        if error.raced:
            return Problem(
                "release-contested",
                f"something else is changing the Helm release '{self._release}'",
                "suspend the release before you work on it with helm",
            )
        return error.problem.within("cannot store the release")
