"""Whether the cluster serves an object's kind at its apiVersion, and what to write if not."""

import re

from trimtab.api.addons.names import CLUSTER
from trimtab.api.addons.names import GROUP as ADDONS
from trimtab.api.meta import group_of
from trimtab.apply.normalize.rules import spell
from trimtab.preview.model import Item
from trimtab.preview.schemas import flux
from trimtab.preview.schemas.advice import nearest
from trimtab.preview.schemas.catalog import OWN_KINDS, Catalog, served_versions, version_in
from trimtab.preview.schemas.kubernetes import minors, minors_serving
from trimtab.problem import Problem

# The field at fault, and what is wrong with it.
Objection = tuple[str, Problem]

_SAY_VERSION = "give the cluster's version with --kubernetes-version"
# What else changed on the way to the stable version.
_MIGRATIONS = {
    "CustomResourceDefinition": "give each of spec.versions a schema of its own",
    "HorizontalPodAutoscaler": "put each metric's goal under `target`",
    "Ingress": "give each path a pathType, and each backend a service.name and a service.port",
    "PodDisruptionBudget": "mind that an empty selector there selects every pod",
    **dict.fromkeys(("DaemonSet", "Deployment", "StatefulSet"), "set spec.selector"),
}


def objection_to(item: Item, catalog: Catalog) -> Objection | None:
    if item.is_unknown((item.obj["apiVersion"], item.ref.kind)):
        return None
    if crds := catalog.crds_of(item):
        return _by_crds(item, crds)
    if item.ref[:2] in flux.FLUX_KINDS:
        return _by_flux(item)
    if item.ref.group == ADDONS:
        return _by_addons(item, catalog)
    if (item.obj["apiVersion"], item.ref.kind) in catalog.kubernetes.kinds:
        return None
    # The group of a CRD has a dot in it.
    if catalog.is_built_in(item) or "." not in item.ref.group:
        return _by_kubernetes(item, catalog)
    return _misspelt(item, catalog)


def _by_crds(item: Item, crds: list[Item]) -> Objection | None:
    served = {name: each for crd in crds for name, each in served_versions(crd).items()}
    version, versions = version_in(item), flux.FLUX_KINDS.get(item.ref[:2])
    is_old = versions is not None and version in versions.removed
    if version in served:
        return ("apiVersion", _removed_by_flux(item).as_warning()) if is_old else None
    reason = f"the repository's CRD {crds[0].ref.name} serves {', '.join(served) or 'no version'}"
    if is_old and versions and versions.current[0] in served:
        return "apiVersion", _removed_by_flux(item, f"; {reason}")
    stored = [name for name, each in served.items() if each.get("storage")] or list(served)
    return "apiVersion", _not_served(item, reason, [f"{item.ref.group}/{each}" for each in stored])


def _by_flux(item: Item) -> Objection | None:
    versions, version = flux.FLUX_KINDS[item.ref[:2]], version_in(item)
    if version in versions.current:
        return None
    if version in versions.removed:
        who = "Trimtab and older releases" if item.ref[:2] in OWN_KINDS else "older releases"
        return "apiVersion", _removed_by_flux(item, f"; only {who} serve it").as_warning()
    current = f"{item.ref.group}/{versions.current[0]}"
    return "apiVersion", _not_served(item, "Flux has no such version", [current])


def _by_addons(item: Item, catalog: Catalog) -> Objection | None:
    """Other providers of add-ons have kinds in this group too."""
    if kind := OWN_KINDS.get(item.ref[:2]):
        homes = [f"{ADDONS}/{kind.resource.version}"]
        problem = _not_served(item, "Cluster API has no such version", homes)
        return None if catalog.schemas_of(item) else ("apiVersion", problem)
    meant = nearest(
        item.ref.kind, [name for group, name in OWN_KINDS if group == ADDONS], cutoff=0.9
    )
    return ("kind", _no_such_kind(item, meant)) if meant else None


def _removed_by_flux(item: Item, remark: str = "") -> Problem:
    group, kind = item.ref[:2]
    changes = "".join(
        f", and move {spell(path)} to {successor}" if successor else f", and remove {spell(path)}"
        for path, successor in flux.retired_fields(item.obj)
    )
    return Problem(
        "api-version-removed",
        f"Flux {flux.removed_in(group, version_in(item))} removed {item.obj['apiVersion']}{remark}",
        f"write apiVersion {group}/{flux.FLUX_KINDS[group, kind].current[0]}{changes}",
    )


def _by_kubernetes(item: Item, catalog: Catalog) -> Objection:
    kubernetes, (group, kind) = catalog.kubernetes, item.ref[:2]
    homes = [each for each, name in kubernetes.kinds if name == kind]
    # In the same group, the most stable, and then the latest.
    homes.sort(reverse=True)
    homes.sort(key=lambda each: (group_of(each) != group, "alpha" in each, "beta" in each))
    serving = minors_serving(item.obj["apiVersion"], kind)
    if serving and serving[-1] > kubernetes.minor:
        problem = Problem(
            "api-version-too-new",
            f"{kind} in {item.obj['apiVersion']} needs Kubernetes 1.{serving[0]} or later, "
            f"and the check is for 1.{catalog.asked_minor}",
            f"{_SAY_VERSION}, or write apiVersion {homes[0]}" if homes else _SAY_VERSION,
        )
        return "apiVersion", problem if catalog.is_version_known else problem.as_warning()
    is_beta = re.search("alpha|beta", version_in(item)) and catalog.is_built_in(item)
    if serving or (is_beta and (homes or kind == "PodSecurityPolicy")):
        problem = _removed_by_kubernetes(item, homes, serving)
        may_be_older = catalog.asked_minor < minors()[0] or (
            serving and not catalog.is_version_known
        )
        return "apiVersion", problem.as_warning() if may_be_older else problem
    homes = homes or _flux_homes(kind)
    if homes:
        return "apiVersion", _not_served(item, f"{kubernetes} has no such API", homes)
    meant = nearest(kind, {name for _, name in kubernetes.kinds}, cutoff=0.75)
    problem = _no_such_kind(item, meant)
    # A kind that is like no other may be newer than all schemas.
    is_sure = meant or catalog.is_version_known or not catalog.is_built_in(item)
    return "kind", problem if is_sure else problem.as_warning()


def _removed_by_kubernetes(item: Item, homes: list[str], serving: list[int]) -> Problem:
    kind = item.ref.kind
    since = serving[-1] + 1 if serving else minors()[0]
    fix = "remove it: the kind is gone"
    if homes:
        fix = f"write apiVersion {homes[0]}"
        fix += f", and {_MIGRATIONS[kind]}" if kind in _MIGRATIONS else ""
    return Problem(
        "api-version-removed",
        f"Kubernetes 1.{since} and later do not serve {kind} in {item.obj['apiVersion']}",
        fix,
    )


def _misspelt(item: Item, catalog: Catalog) -> Objection | None:
    """The cluster may have CRDs that the repository lacks, so only a near miss counts."""
    group, kind = item.ref[:2]
    if in_flux := [name for each, name in flux.FLUX_KINDS if each == group]:
        if homes := _flux_homes(kind):
            return "apiVersion", _not_served(item, "Flux has it in another group", homes)
        meant = nearest(kind, in_flux)
        return ("kind", _no_such_kind(item, meant)) if meant else None
    if (
        group == CLUSTER.group
        and kind != CLUSTER.kind
        and nearest(kind, [CLUSTER.kind], cutoff=0.85)
    ):
        return "kind", _no_such_kind(item, CLUSTER.kind)
    if meant := nearest(kind, catalog.crds_in_group(item), cutoff=0.85):
        problem = _no_such_kind(item, meant)
        return "kind", problem if meant.lower() == kind.lower() else problem.as_warning()
    homes = _flux_homes(kind) + [each for each, name in catalog.kubernetes.kinds if name == kind]
    if close := nearest(group, map(group_of, homes), cutoff=0.9):
        homes = [each for each in homes if group_of(each) == close]
        return "apiVersion", _not_served(item, "no known CRD has that group", homes).as_warning()
    return None


def _flux_homes(kind: str) -> list[str]:
    kinds = flux.FLUX_KINDS.items()
    return [f"{group}/{each.current[0]}" for (group, name), each in kinds if name == kind]


def _not_served(item: Item, reason: str, homes: list[str]) -> Problem:
    return Problem(
        "api-version-unknown",
        f"there is no {item.ref.kind} in {item.obj['apiVersion']}: {reason}",
        f"did you mean {homes[0]}?" if homes else "set `served: true` for a version of the CRD",
    )


def _no_such_kind(item: Item, meant: str | None) -> Problem:
    return Problem(
        "kind-unknown",
        f"{item.obj['apiVersion']} has no kind {item.ref.kind}",
        f"did you mean {meant}?" if meant else "correct the kind, or give its group in apiVersion",
    )
