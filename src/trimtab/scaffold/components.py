"""`add`: a component's source, base release, overlay and values, and its place in the order."""

import difflib
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trimtab.api.meta import DEFAULT_NAMESPACE
from trimtab.formats.yaml.splicing import scalar
from trimtab.problem import Problem, ProblemError, listing, printable
from trimtab.scaffold.builtin import refuse_switch
from trimtab.scaffold.catalog import KNOWN, RESERVED, requirements
from trimtab.scaffold.draft import Draft
from trimtab.scaffold.layout import (
    CLUSTERS,
    KUSTOMIZE_CONFIG,
    Environment,
    base_file,
    check_component_name,
    environments_in,
    is_namespace,
    namespace_file,
)
from trimtab.scaffold.listings import Order, kustomization_in, kustomization_or, list_resource
from trimtab.scaffold.profiles import write_values
from trimtab.scaffold.releases import Choices, Release
from trimtab.scaffold.texts import template

# Every cluster has these, or gets them from its bootstrap.
_GIVEN_NAMESPACES = {"default", "kube-node-lease", "kube-public", "kube-system", DEFAULT_NAMESPACE}


def choose_environments(root: Path, given: Sequence[Environment]) -> list[Environment]:
    """With none given, the only one."""
    found = environments_in(root)
    names = listing((each.name for each in found), 20)
    missing = [each.name for each in given if each not in found]
    if missing or not found:
        wanted = f" {missing[0]}" if missing else ""
        flag = f" --env{wanted}" if wanted else ""
        raise ProblemError(
            Problem(
                "environment-not-found",
                f"{printable(str(root))} has no environment{wanted} in {CLUSTERS}",
                f"run `trimtab init{flag}` there" + (f", or choose from {names}" if found else ""),
            )
        )
    if not given and len(found) > 1:
        raise ProblemError(
            Problem(
                "environment-ambiguous",
                f"there are {len(found)} environments: {names}",
                f"choose one or more, as in --env {found[0].name}",
            )
        )
    return list(given or found)


def add_component(
    draft: Draft, name: str, environment: Environment, profile: str | None, choices: Choices
) -> list[Release]:
    """Returns the releases that it requires, and then its own."""
    check_component_name(name)
    order = Order(draft, environment)
    refuse_switch(draft, name, environment, to_builtin=False)
    release = _base(draft, name, choices.given())
    overlay = environment.overlay(name)
    wiring = kustomization_in(draft, overlay) or f"{overlay}/kustomization.yaml"
    patch = f"{overlay}/patch.yaml"
    draft.create(wiring, template("overlay", component=name, environment=environment.name))
    draft.create(patch, template("patch", name=scalar(name), component=name))
    # Either may now set another version, or other values.
    if "kept" in (draft.outcomes.get(wiring), draft.outcomes.get(patch)):
        release = replace(release, is_plain=False)
    profile = write_values(draft, environment.values(name), name, profile)
    _namespace(draft, environment, release.namespace)
    # The overlay refers to these two.
    kustomization_or(draft, f"{environment.cluster}/patches", "patches")
    if draft.read(KUSTOMIZE_CONFIG) is None:
        draft.create(KUSTOMIZE_CONFIG, template("kustomizeconfig"))

    required = requirements(name, profile)
    releases = [
        brought
        for each in required
        for brought in add_component(draft, each, environment, None, Choices())
    ]
    order.add(name, required)
    return [*releases, release]


def _base(draft: Draft, name: str, given: dict[str, str]) -> Release:
    file = base_file(name)
    if name in RESERVED:
        raise ProblemError(
            Problem(
                "component-name-invalid",
                f"the name {name} belongs to a Kustomization or a source of the layout",
                "choose another; the chart's own name goes in --chart",
            )
        )
    if (content := draft.read(file)) is None:
        release = _new_release(name, given)
        draft.create(file, release.base())
        return release
    release = Release.read(name, content)
    for flag, value in given.items():
        if (written := getattr(release, flag)) != value:
            raise ProblemError(
                Problem(
                    "base-release-differs",
                    f"--{flag} is {value}, but the base that all environments share has"
                    f" {written or 'none'}",
                    f"leave out --{flag}, and edit this file, or one environment's patch.yaml",
                    file=file,
                )
            )
    if content != release.base():
        draft.keep(file)
    return release


def _new_release(name: str, given: dict[str, str]) -> Release:
    known = KNOWN.get(name)
    if known and given.get("chart", known.chart) != known.chart:
        raise ProblemError(
            Problem(
                "component-name-invalid",
                f"{name} stands for the chart {known.chart}, and gets values for that one",
                f"choose another name for the chart {given['chart']}",
            )
        )
    if missing := [f"--{flag}" for flag in ("repo", "version") if not known and flag not in given]:
        near = [] if given else _resembling(name)
        raise ProblemError(
            Problem(
                "component-unknown",
                f"{name} is none of the known components: {', '.join(KNOWN)}",
                (f"did you mean {near[0]}? Otherwise " if near else "")
                + f"name its chart with {' and '.join(missing)}",
            )
        )
    repo = given.get("repo", "")
    if repo.startswith("oci://") and repo.endswith(f"/{name}") and "chart" not in given:
        raise ProblemError(
            Problem(
                "chart-choice-invalid",
                f"{repo} may be the chart itself, or the folder that holds it",
                f"add --chart {name}, and let --repo end before the chart's name",
            )
        )
    start = known or Release(name, repo="", chart=name, version="", namespace=name, source=name)
    return replace(
        start,
        repo=given.get("repo", start.repo),
        chart=given.get("chart", start.chart),
        version=given.get("version", start.version),
        namespace=given.get("namespace", start.namespace),
    )


def _resembling(name: str) -> list[str]:
    by_chart = [each.name for each in KNOWN.values() if name in each.chart]
    return by_chart or difflib.get_close_matches(name, KNOWN, 1)


def _namespace(draft: Draft, environment: Environment, namespace: str) -> None:
    # An edited base may have none, or a variable.
    if is_namespace(namespace) and namespace not in _GIVEN_NAMESPACES:
        file = namespace_file(namespace)
        draft.create(file, template("namespace", namespace=scalar(namespace)))
        listed = kustomization_or(draft, environment.infra, "namespaces")
        list_resource(draft, listed, posixpath.relpath(file, environment.infra))
