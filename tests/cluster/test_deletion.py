"""Deleting a Kustomization."""

import shutil

import pytest

from tests.support.space import condition
from tests.support.waiting import eventually

HOLD = {"metadata": {"finalizers": ["example.com/hold"]}}
RELEASE = {"metadata": {"finalizers": None}}


@pytest.mark.parametrize(
    ("spec", "deleted"),
    [
        ({}, True),
        ({"prune": False}, False),
        ({"prune": False, "deletionPolicy": "Delete"}, True),
        ({"deletionPolicy": "Orphan"}, False),
        ({"suspend": True}, False),
    ],
    ids=str,
)
def test_the_policy_decides_what_goes_with_it(space, spec, deleted):
    space.push({"app/cm.yaml": space.config_map("one")})
    space.unit("app")
    space.ready("app")
    space.unit("app", **spec)

    space.delete("Kustomization", "app")

    space.gone("Kustomization", "app")
    assert (space.value("one") is None) == deleted


def test_wait_for_termination_keeps_it_until_its_objects_are_gone(space):
    space.push({"app/cm.yaml": space.config_map("one")})
    space.unit("app", deletionPolicy="WaitForTermination")
    space.ready("app")
    space.patch("ConfigMap", "one", HOLD)

    space.delete("Kustomization", "app")

    space.noted("app", "Reconciling", f"Waiting for ConfigMap/{space.name}/one to be gone")
    space.patch("ConfigMap", "one", RELEASE)
    space.gone("Kustomization", "app")


@pytest.mark.parametrize("how", ["by-hand", "by-commit"])
def test_units_deleted_together_go_in_reverse_dependency_order(space, how):
    names = ["operator", "config", "workload"]
    units = [
        space.unit_manifest(name, after=names[:index][-1:]) for index, name in enumerate(names)
    ]
    files = {f"{name}/cm.yaml": space.config_map(name) for name in names}
    space.push(files | {"root/units.yaml": units, "root/cm.yaml": space.config_map("root")})
    for manifest in units if how == "by-hand" else [space.unit_manifest("root")]:
        space.api.apply(manifest)
    space.ready("workload")
    space.patch("ConfigMap", "workload", HOLD)

    if how == "by-hand":
        for name in names:
            space.delete("Kustomization", name)
    else:
        space.push(dict.fromkeys([*files, "root/units.yaml"]))

    space.noted("workload", "Reconciling", "to be gone")
    space.noted("config", "Reconciling", f"deleted first: '{space.name}/workload'")
    space.noted("operator", "Reconciling", "deleted first")
    assert (space.value("operator"), space.value("config")) == ("1", "1")

    space.patch("ConfigMap", "workload", RELEASE)

    for name in names:
        space.gone("Kustomization", name)
        assert space.value(name) is None


def test_a_dependent_that_stays_does_not_hold_the_deletion(space):
    space.push({f"{name}/cm.yaml": space.config_map(name) for name in "ab"})
    space.unit("a")
    space.unit("b", after=["a"])
    space.ready("b")

    space.delete("Kustomization", "a")

    space.gone("Kustomization", "a")
    assert (space.value("a"), space.value("b")) == (None, "1")


def test_an_object_with_a_second_owner_survives(space):
    space.push({"app/cm.yaml": space.config_map("one")})
    for name in ("first", "second"):
        space.unit(name, path="./app")
        space.ready(name)
    uid = space.uid("ConfigMap", "one")

    space.delete("Kustomization", "second")

    space.gone("Kustomization", "second")
    assert space.uid("ConfigMap", "one") == uid
    space.wait("Kustomization", "first", lambda unit: not condition(unit, "Warning"))
    space.delete("Kustomization", "first")
    space.gone("ConfigMap", "one")


def test_a_unit_that_delivers_itself_and_its_source_can_be_deleted(space):
    space.commit({"README.md": ""})
    source = space.manifest("GitRepository", "repo", spec=space.source()["spec"])
    space.push({"root/all.yaml": [space.unit_manifest("root"), source, space.config_map("one")]})
    space.unit("root")
    space.ready("root")

    space.delete("Kustomization", "root")

    for kind, name in (("Kustomization", "root"), ("GitRepository", "repo"), ("ConfigMap", "one")):
        space.gone(kind, name)


def test_a_revert_that_overtakes_the_deletion_saves_the_objects(space):
    units = [space.unit_manifest("base"), space.unit_manifest("top", after=["base"])]
    files = {f"{name}/cm.yaml": space.config_map(name) for name in ("base", "top")}
    files["root/units.yaml"] = units
    space.push(files | {"root/cm.yaml": space.config_map("root")})
    space.unit("root")
    space.ready("top")
    unit_uid, uid = space.uid("Kustomization", "base"), space.uid("ConfigMap", "base")
    space.patch("ConfigMap", "top", HOLD)
    space.push(dict.fromkeys(files))
    space.noted("base", "Reconciling", "deleted first")

    space.push(files)
    space.ready("root")
    space.patch("ConfigMap", "top", RELEASE)

    space.wait("Kustomization", "base", lambda unit: unit["metadata"]["uid"] != unit_uid)
    space.ready("base")
    assert space.uid("ConfigMap", "base") == uid
    eventually(lambda: space.value("top"))


@pytest.mark.parametrize("drift", ["watch", "interval"])
def test_children_deleted_by_hand_take_their_objects_with_them(space, drift):
    files = {f"{name}/cm.yaml": space.config_map(name) for name in "ab"}
    space.push(files | {"root/units.yaml": [space.unit_manifest(name) for name in "ab"]})
    space.unit("root", annotations={"trimtab/drift": drift})

    for name in "ab":
        space.ready(name)
        uid = space.uid("ConfigMap", name)
        space.delete("Kustomization", name)
        eventually(lambda: uid not in str(space.get("ConfigMap", name)))  # noqa: B023


def test_a_broken_sibling_does_not_hold_a_deletion_by_hand(space):
    space.push({"app/cm.yaml": space.config_map("one")})
    space.unit("typo")
    space.unit("app")
    space.failed("typo", "ArtifactFailed")
    space.ready("app")

    space.delete("Kustomization", "app")

    space.gone("Kustomization", "app")
    assert space.value("one") is None


def test_a_deletion_by_hand_needs_no_artifact(space, own_controller):
    controller = own_controller()
    space.push({f"{name}/cm.yaml": space.config_map(name) for name in "ab"})
    for name in "ab":
        space.unit(name)
        space.ready(name)
    space.source(suspend=True)
    controller.stop()
    shutil.rmtree(controller.cache)
    controller.start()

    space.delete("Kustomization", "a")

    space.gone("Kustomization", "a")
    assert (space.value("a"), space.value("b")) == (None, "1")


def test_a_parent_that_will_return_does_not_wait_for_the_children_that_it_deletes(space):
    leaves = [space.unit_manifest("a"), space.unit_manifest("b", after=["a"])]
    files = {f"{name}/cm.yaml": space.config_map(name) for name in ("mid", "a", "b")}
    space.push(files | {"root/mid.yaml": space.unit_manifest("mid"), "mid/units.yaml": leaves})
    space.unit("root")
    space.ready("b")
    uid = space.uid("Kustomization", "mid")

    space.delete("Kustomization", "mid")

    space.wait("Kustomization", "mid", lambda unit: unit["metadata"]["uid"] != uid)
    space.ready("b")
