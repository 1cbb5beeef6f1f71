"""Why an add-on's selector takes no Cluster."""

import difflib
from collections.abc import Sequence

from trimtab.api.meta import Json, Key, is_deleting, labels_of
from trimtab.api.selectors import LabelSelector
from trimtab.formats.labels import parse_selector
from trimtab.problem import Problem, listing

_SHOWN = 3


def no_match(selector: LabelSelector, namespace: str, clusters: Sequence[Json]) -> Problem:
    """`clusters` are those of all namespaces."""
    parsed = parse_selector(str(selector))
    live = sorted((each for each in clusters if not is_deleting(each)), key=Key.of)
    here = [each for each in live if Key.of(each).namespace == namespace]
    asked = f"spec.clusterSelector '{selector}'" if str(selector) else "spec.clusterSelector"
    cause = f"{asked} matches no Cluster in namespace {namespace}"
    fix = "label a Cluster, or correct the selector"
    if here:
        nearest = sorted(here, key=lambda each: -_likeness(selector, labels_of(each)))
        cause += f": {'; '.join(map(_labelled, nearest[:_SHOWN]))}"
        cause += f"; and {len(here) - _SHOWN} more" * (len(here) > _SHOWN)
        fix = _near_miss(selector, nearest[0]) or fix
    else:
        cause, fix = f"{cause}, which has none", "create a Cluster there, or move the add-on"
    if elsewhere := [Key.of(each) for each in live if parsed.matches(labels_of(each))]:
        cause += f". It would match {listing(elsewhere, _SHOWN)}"
        homes = listing(sorted({each.namespace for each in elsewhere}), _SHOWN)
        fix = f"an add-on selects only in its own namespace: put it in {homes}"
    return Problem("cluster-selector-unmatched", cause, fix, severity="warning")


def _pairs(labels: dict[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in sorted(labels.items())]


def _labelled(cluster: Json) -> str:
    return f"{Key.of(cluster).name} has {listing(_pairs(labels_of(cluster)), 8) or 'no labels'}"


def _wanted(selector: LabelSelector) -> list[str]:
    listed = (each for each in selector.match_expressions if each.operator == "In")
    return _pairs(selector.match_labels or {}) + [f"{e.key}={v}" for e in listed for v in e.values]


def _similarity(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one.lower(), other.lower()).ratio()


def _likeness(selector: LabelSelector, labels: dict[str, str]) -> float:
    pairs = _pairs(labels)
    return sum(max((_similarity(w, e) for e in pairs), default=0) for w in _wanted(selector))


def _near_miss(selector: LabelSelector, cluster: Json) -> str:
    name, has, wanted = Key.of(cluster).name, _pairs(labels_of(cluster)), _wanted(selector)
    others = [each for each in has if each not in wanted]
    for lacking in (each for each in wanted if each not in has):
        for like in others:
            if like.partition("=")[0] == lacking.partition("=")[0] or (
                _similarity(lacking, like) >= 0.8
            ):
                return f"{name} has {like} where the selector asks for {lacking}: change either"
    lacks = [each for each in _pairs(selector.match_labels or {}) if each not in has]
    return f"{name} lacks only {listing(lacks)}" if 0 < len(lacks) < len(wanted) else ""
