"""What the words after `why` ask about: one of Flux's kinds, a workload or an add-on."""

import os
from collections.abc import Sequence

import click

from trimtab.api.addons.names import CLUSTER
from trimtab.api.addons.standing import ADDONS
from trimtab.api.meta import DEFAULT_NAMESPACE, Resource
from trimtab.cli.kinds import ALL, parse_fleet_kind, parse_kind, parse_managed
from trimtab.diagnosis.question import Question
from trimtab.diagnosis.relations import RESOURCES
from trimtab.diagnosis.workloads import WORKLOADS

ASKABLE = (*(each for each in ALL if each in RESOURCES.values()), *WORKLOADS, *ADDONS, CLUSTER)

_SHORT_NAMES = {
    "Deployment": "deploy",
    "Rollout": "ro",
    "StatefulSet": "sts",
    "DaemonSet": "ds",
    "ReplicaSet": "rs",
    "CronJob": "cj",
    "Pod": "po",
    "PersistentVolumeClaim": "pvc",
}
_WORKLOADS = {
    name: each
    for each in WORKLOADS
    for singular in (each.kind.lower(), _SHORT_NAMES.get(each.kind, each.plural))
    for name in (singular, each.plural, f"{singular}.{each.group}", f"{each.plural}.{each.group}")
}


def question_of(words: Sequence[str], namespace: str, *, all_namespaces: bool) -> Question:
    resource, names = None, list[str]()
    managed, rest = parse_managed(words)
    try:
        # By itself, a word such as `client` or `cluster` is an object's name.
        if managed and (rest or "." in words[0]):
            resource, names = managed[0], rest
        elif len(words) == 1 and words[0] in ("cluster", "clusters", "cl", "crs"):
            names = list(words)
        elif words and list(words) != ["all"]:
            resource, names = parse_askable(words)
    except click.UsageError:
        if len(words) > 1 or "/" in words[0]:
            raise
        names = list(words)
    if len(names) > 1:
        raise click.UsageError("give one name")
    # As it is printed: Kind/namespace/name.
    written, _, name = "".join(names).rpartition("/")
    home = os.environ.get("FLUX_SYSTEM_NAMESPACE") or DEFAULT_NAMESPACE
    if all_namespaces and not written:
        return Question(resource, name, "", namespace or home, False, tuple(managed[1:]))
    return Question(resource, name, written or namespace, home, True, tuple(managed[1:]))


def parse_askable(words: Sequence[str]) -> tuple[Resource, list[str]]:
    first, _, name = words[0].partition("/")
    if resource := _WORKLOADS.get(first.lower()):
        return resource, [*filter(None, [name]), *words[1:]]
    resource, names = parse_fleet_kind(words)
    if resource:
        return resource, names
    resource, names = parse_kind(words)
    if resource not in ASKABLE:
        raise click.UsageError(f"`why` does not know {resource.kind}: see `trimtab get images`")
    return resource, names
