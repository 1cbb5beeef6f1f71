"""What was read of a cluster. All reasoning about it is pure, and starts from here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from trimtab.api.core import DEPLOYMENT, EVENT
from trimtab.api.meta import Json, Key, Ref, Resource, annotations_of, group_of
from trimtab.api.rollouts.names import HASH_LABEL, ROLLOUT
from trimtab.apply.inventory import read_inventory
from trimtab.diagnosis.relations import RESOURCES, is_a, is_applier, labelled_makers
from trimtab.formats import loose
from trimtab.formats.loose import entries, text
from trimtab.problem import listing

EVERYWHERE = ""

# A group, a kind, and a namespace or EVERYWHERE.
Shelf = tuple[str, str, str]


@dataclass(frozen=True)
class Scene:
    # Of every kind, Events and Leases too.
    everything: Mapping[Ref, Json]
    # The lists that it was filled from, and those that the server refused.
    listed: frozenset[Shelf] = field(default_factory=frozenset)
    refused: frozenset[Shelf] = field(default_factory=frozenset)
    # What the prune guard holds, each with the unit that dropped it. None if that is not known.
    held: Mapping[Ref, str] | None = None
    # What was asked for by name, and is here if it exists.
    sought: frozenset[Ref] = field(default_factory=frozenset)

    @cached_property
    def objects(self) -> dict[Ref, Json]:
        """Those of the served kinds."""
        return {ref: obj for ref, obj in sorted(self.everything.items()) if ref[:2] in RESOURCES}

    def covers(self, ref: Ref) -> bool:
        """Whether it would be here if it existed."""
        return ref in self.sought or any(
            (ref.group, ref.kind, each) in self.listed for each in (EVERYWHERE, ref.namespace)
        )

    @cached_property
    def is_confined(self) -> bool:
        """Whether the user may list in some namespaces only."""
        return not any(each[:2] in RESOURCES and each[2] == EVERYWHERE for each in self.listed)

    def unread(self) -> list[str]:
        """Where a cause may hide, in words."""
        own = sorted({namespace for _, _, namespace in self.listed} - {EVERYWHERE})
        kinds = {
            kind
            for _, kind, namespace in self.refused
            if namespace in own or not self.is_confined
            if namespace or not any(each[1] == kind for each in self.listed)
        }
        outside = [f"anything outside {listing(own)}"] * self.is_confined
        return outside + [f"{kind} objects" for kind in sorted(kinds)]

    def all_of(self, resource: Resource) -> list[Json]:
        return self._by_kind.get((resource.group, resource.kind), [])

    def events_of(self, obj: Json) -> list[Json]:
        """The newest first, and none of an earlier object of the same name."""
        uids = ("", text(obj, "metadata.uid"))
        found = self.events.get(Ref.of(obj), ())
        return [each for each in found if text(each, "involvedObject.uid") in uids]

    @cached_property
    def events(self) -> dict[Ref, list[Json]]:
        """By their subject, which may be gone. The newest first."""
        found = defaultdict(list)
        for event in sorted(self.all_of(EVENT), key=last_seen, reverse=True):
            version, *rest = (
                text(event, f"involvedObject.{name}")
                for name in ("apiVersion", "kind", "namespace", "name")
            )
            found[Ref(group_of(version), *rest)].append(event)
        return dict(found)

    def owned_by(self, owner: Ref) -> list[Json]:
        """By ownerReferences, the newest first."""
        return self._owned.get(owner, [])

    def delivered_by(self, applier: Ref) -> list[Ref]:
        """Of what was read. A hook is in no inventory, and a failed install may leave none."""
        return list(self._delivered.get(applier, ()))

    def maker_of(self, ref: Ref) -> Ref | None:
        return self._makers.get(ref)

    @cached_property
    def hooks(self) -> list[Json]:
        """Helm's, of any release."""
        runnable = (obj for ref, obj in self.everything.items() if ref.kind in ("Job", "Pod"))
        return list(filter(hook_events, runnable))

    @cached_property
    def _makers(self) -> dict[Ref, Ref]:
        return {each: ref for ref, made in self._delivered.items() for each in made if each != ref}

    @cached_property
    def _by_kind(self) -> dict[tuple[str, str], list[Json]]:
        found = defaultdict(list)
        for ref, obj in self.everything.items():
            found[ref[:2]].append(obj)
        return found

    @cached_property
    def _owned(self) -> dict[Ref, list[Json]]:
        found = defaultdict(list)
        for obj in sorted(self.everything.values(), key=created_at, reverse=True):
            for owner in _owners(obj):
                found[owner].append(obj)
        return found

    @cached_property
    def _delivered(self) -> dict[Ref, dict[Ref, None]]:
        found: dict[Ref, dict[Ref, None]] = defaultdict(dict)
        for ref, obj in self.objects.items():
            if is_applier(ref) and not is_remote(obj):
                found[ref] = dict.fromkeys(e for e in inventory_of(obj) if e in self.everything)
        for ref, obj in self.everything.items():
            # What Kubernetes' controllers make has its template's labels.
            if not entries(obj, "metadata.ownerReferences") and not is_a(ref, EVENT):
                for maker in labelled_makers(obj)[:1]:
                    found[maker][ref] = None
        return found


def _owners(obj: Json) -> Iterable[Ref]:
    """A Deployment or a Rollout owns its ReplicaSets' pods too, which spares a list of those."""
    namespace = text(obj, "metadata.namespace")
    for each in entries(obj, "metadata.ownerReferences"):
        owner = Ref(group_of(each["apiVersion"]), each["kind"], namespace, each["name"])
        yield owner
        for label, resource in (("pod-template-hash", DEPLOYMENT), (HASH_LABEL, ROLLOUT)):
            suffix = f"-{text(obj, f'metadata.labels.{label}')}"
            if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
                yield resource.ref(Key(namespace, owner.name.removesuffix(suffix)))


def hook_events(obj: Json) -> str:
    """As in "pre-install,pre-upgrade". Empty for what is no hook of Helm's."""
    return annotations_of(obj).get("helm.sh/hook", "")


def inventory_of(applier: Json) -> list[Ref]:
    return list(read_inventory(loose.field(applier, "status.inventory")))


def is_remote(applier: Json) -> bool:
    """What it delivers is in another cluster, whatever has the same name in this one."""
    return bool(loose.field(applier, "spec.kubeConfig"))


def created_at(obj: Json) -> str:
    return text(obj, "metadata.creationTimestamp")


def changed_at(obj: Json) -> str:
    """When anything but its status was last written."""
    writes = (
        each for each in entries(obj, "metadata.managedFields") if not each.get("subresource")
    )
    return max((text(each, "time") for each in writes), default="") or created_at(obj)


def last_seen(event: Json) -> str:
    """To the second, so that it compares with other timestamps as text."""
    paths = ("series.lastObservedTime", "lastTimestamp", "eventTime", "metadata.creationTimestamp")
    return next((f"{time[:19]}Z" for path in paths if (time := text(event, path))), "")
