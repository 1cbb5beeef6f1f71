"""What a pass writes to a managed resource beside its status, in as few writes as can be."""

from collections.abc import Awaitable, Callable

from trimtab.api.managed import names
from trimtab.api.managed.references import is_in_a_manifest
from trimtab.api.meta import Json, annotations_of, finalizers_of, if_unchanged
from trimtab.formats.timestamp import now
from trimtab.kube.errors import ApiError
from trimtab.runtime.work import Work


class Marks:
    manager = "provider"

    def __init__(self, work: Work, patch: Callable[[Json, str], Awaitable[None]]) -> None:
        """`patch` takes a merge patch and a field manager."""
        self._work, self._patch = work, patch
        # None takes one off.
        self.annotations: dict[str, str | None] = {}
        # None leaves it as it is.
        self.finalizer: bool | None = None
        self.spec: Json = {}

    @property
    def is_creating(self) -> bool:
        """Whether a creation was begun, and how it ended is not on record."""
        told = annotations_of(self._work.obj) | self.annotations
        begun = told.get(names.CREATE_PENDING) or ""
        ends = (told.get(each) or "" for each in (names.CREATE_SUCCEEDED, names.CREATE_FAILED))
        return begun > max(ends)

    def begin_creation(self) -> None:
        # Timestamps have only seconds, so an earlier end could pass for this one's.
        self.annotations = dict.fromkeys((names.CREATE_SUCCEEDED, names.CREATE_FAILED))
        self.annotations[names.CREATE_PENDING] = now()

    def name(self, external: str) -> None:
        self.annotations[names.EXTERNAL_NAME] = external

    async def store(self) -> None:
        obj = self._work.obj
        metadata: Json = {}
        if annotations := {
            name: value
            for name, value in self.annotations.items()
            if annotations_of(obj).get(name) != value
            if not is_in_a_manifest(obj, ("metadata", "annotations", name))
        }:
            metadata["annotations"] = annotations
        present = finalizers_of(obj)
        if self.finalizer not in (None, names.FINALIZER in present):
            others = [each for each in present if each != names.FINALIZER]
            metadata["finalizers"] = others + [names.FINALIZER] * bool(self.finalizer)
        if metadata or self.spec:
            spec = {"spec": self.spec} if self.spec else {}
            patch = if_unchanged(obj, {"metadata": metadata} | spec)
            try:
                await self._patch(patch, names.RESOLVER if self.spec else self.manager)
            except ApiError as error:
                # Unless this is stored, a deletion would take another's object for our creation.
                if error.conflict and annotations.get(names.CREATE_FAILED):
                    regardless = {"uid": obj["metadata"]["uid"], "annotations": annotations}
                    await self._patch({"metadata": regardless}, self.manager)
                raise
            self.spec = {}
