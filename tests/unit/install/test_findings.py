"""What `check` and `install` conclude from the objects that they have read."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.installing import flux_objects, unsigned_crd
from trimtab.api.crds import crd_of
from trimtab.api.kustomizations import KUSTOMIZATION_KIND
from trimtab.api.leases import Leader
from trimtab.api.meta import Key
from trimtab.api.served import SERVED_KINDS
from trimtab.install.findings import problems_of, version_problems
from trimtab.install.installation import rivals_of
from trimtab.install.manifests import deployments_of
from trimtab.install.notices import losses, refuse_unasked
from trimtab.install.options import InstallOptions
from trimtab.install.rollout import obstacle_of
from trimtab.install.settings import differences, flags_for, options_in
from trimtab.install.survey import Survey
from trimtab.problem import ProblemError

ROLLED_OUT = {
    **dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas", "readyReplicas"), 1),
    "conditions": [{"type": "Available", "status": "True"}],
}


def deployments(**options):
    return deployments_of(InstallOptions(**options))


def pod(name, created, state):
    labels = UNREADY["spec"]["template"]["metadata"]["labels"]
    return {
        "metadata": {"name": name, "labels": labels, "creationTimestamp": created},
        "status": {"phase": "Pending", "containerStatuses": [{"name": "manager", "state": state}]},
    }


(UNREADY,) = deployments()
READY = UNREADY | {"status": ROLLED_OUT}
STOPPED = UNREADY | {"spec": UNREADY["spec"] | {"replicas": 0}}
FLUX = flux_objects("flux-system")[-1]
CRDS = {kind.crd_name: crd_of(kind) for kind in SERVED_KINDS}
ONE = KUSTOMIZATION_KIND.crd_name
OLD = CRDS[ONE] | {"metadata": {"name": ONE}}
BETA = unsigned_crd(KUSTOMIZATION_KIND, {})
del BETA["spec"]["versions"][0]
LEADER = Leader(Key("flux-system", "trimtab"), "host_1")
HEALTHY = Survey("flux-system", CRDS, [READY], [], [], [LEADER], {}, None, [])
NO_TRIMTAB = {"ours": [], "leaders": []}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"ours": []}, []),
        ({"fluxes": [FLUX | {"spec": FLUX["spec"] | {"replicas": 0}}]}, []),
        ({**NO_TRIMTAB, "fluxes": [FLUX | {"status": ROLLED_OUT}], "crds": {ONE: None}}, []),
        ({**NO_TRIMTAB, "fluxes": [FLUX]}, ["error controller-not-ready"]),
        (NO_TRIMTAB, ["error controller-not-running"]),
        ({"ours": [], "elsewhere": ["gitops"]}, ["error controller-not-running"]),
        ({"ours": [STOPPED], "leaders": []}, ["error controller-not-running"]),
        ({"ours": [UNREADY], "leaders": []}, ["error controller-not-ready"]),
        ({"elsewhere": ["gitops"]}, []),
        ({"elsewhere": ["gitops"], "rivals": ["gitops"]}, ["error installed-twice"]),
        ({"leaders": []}, ["error leader-missing"]),
        ({"leaders": [replace(LEADER, shard="a=b")]}, ["error leader-missing"]),
        ({"crds": CRDS | {ONE: None}}, ["error crd-missing"]),
        ({"crds": CRDS | {ONE: None}, "ours": []}, ["warning crd-missing"]),
        ({"crds": CRDS | {ONE: BETA}}, ["error crd-not-served"]),
        ({"crds": CRDS | {ONE: OLD}}, ["warning crd-version-differs"]),
    ],
)
def test_what_is_wrong_in_a_cluster(changes, expected):
    found = problems_of(replace(HEALTHY, **changes))

    assert [f"{each.severity} {each.code}" for each in found] == expected


@pytest.mark.parametrize(
    ("version", "too_old"), [("v1.24.17", True), ("v1.9.0", True), ("v1.25.0-eks-1", False)]
)
def test_the_oldest_kubernetes(version, too_old):
    assert bool(list(version_problems(version))) == too_old


@pytest.mark.parametrize(
    ("reason", "fix", "is_failure"),
    [
        ("ImagePullBackOff", "--image-pull-secret", True),
        ("CrashLoopBackOff", "logs --previous new", True),
        ("ContainerCreating", "describe pod new", False),
    ],
)
def test_the_newest_pod_says_why_a_rollout_waits(reason, fix, is_failure):
    old = pod("old", "2026-01-01T00:00:00Z", {"waiting": {"reason": "InvalidImageName"}})
    new = pod("new", "2026-01-02T00:00:00Z", {"waiting": {"reason": reason}})

    obstacle = obstacle_of(UNREADY, [new, old])

    assert "pod new: " in obstacle.problem.message
    assert fix in obstacle.problem.fix
    assert obstacle.is_failure == is_failure


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"multitenant": True}, {}, ["lockdown-turned-off"]),
        ({"run_args": ("--no-remote-bases=true",)}, {}, ["lockdown-turned-off"]),
        ({"run_args": ("--no-remote-bases=false",)}, {}, []),
        ({"run_args": ("--default-service-account=a",)}, {"multitenant": True}, []),
        ({"prune_guard": True}, {}, ["prune-guard-turned-off"]),
        ({"shards": ("a", "b")}, {"shards": ("a",)}, ["shard-removed"]),
        ({"shards": ("a",)}, {}, []),
    ],
)
def test_what_new_flags_give_up(before, after, expected):
    assert [each.code for each in losses(deployments(**before), deployments(**after))] == expected


@settings(max_examples=8)
@given(multitenant=st.booleans(), prune_guard=st.booleans(), shards=st.sampled_from([(), ("a",)]))
def test_neither_the_same_flags_nor_further_ones_give_anything_up(**options):
    wanted = deployments(**options)

    assert not [*losses(wanted, wanted), *losses([UNREADY], wanted), *losses([], wanted)]


@pytest.mark.parametrize(
    ("turned_off", "missing"),
    [
        ((), "--no-multitenant --no-prune-guard"),
        (("multitenant",), "--no-prune-guard"),
        (("prune_guard",), "--no-multitenant"),
    ],
)
def test_a_protection_goes_off_only_on_request(turned_off, missing):
    live = deployments(multitenant=True, prune_guard=True, ha=True)
    lost = list(losses(live, [UNREADY]))

    with pytest.raises(ProblemError) as refused:
        refuse_unasked(lost, live, InstallOptions(turned_off=frozenset(turned_off)))

    fix = refused.value.problem.fix
    assert f"(--multitenant --ha --prune-guard), or pass {missing} if" in fix
    refuse_unasked(lost, live, InstallOptions(turned_off=frozenset({"multitenant", "prune_guard"})))


@given(
    multitenant=st.booleans(),
    ha=st.booleans(),
    prune_guard=st.booleans(),
    image_pull_secret=st.sampled_from(["", "login"]),
    shards=st.sampled_from([(), ("a", "trimtab-b")]),
    run_args=st.sampled_from([(), ("--drift=interval", "--storage-adv-addr=a:1")]),
)
@settings(max_examples=15)
def test_the_deployments_tell_the_flags_that_made_them(**given):
    options = InstallOptions("gitops", "localhost/a:1", **given)

    assert options_in(deployments_of(options)) == options


def test_every_difference_is_told_but_no_login():
    old = InstallOptions(image="a:1", ha=True, multitenant=True)
    new = InstallOptions(image="a:2", multitenant=True, run_args=("--events-addr=http://a:b@c/",))

    assert list(differences(old, new)) == [
        "the image a:2 replaces a:1",
        "--ha is dropped",
        "'--run-arg=--events-addr=http://***@c/' is added",
    ]
    assert flags_for(InstallOptions()) == []


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [("", "", ["other"]), ("a=1", "", ["other"]), ("a=1", "a=2", []), ("a", "!a", [])],
)
def test_two_installations_are_rivals_unless_their_labels_part_them(ours, theirs, expected):
    here = deployments(run_args=(f"--watch-label-selector={ours}",))
    there = deployments(namespace="other", run_args=(f"--watch-label-selector={theirs}",))

    assert rivals_of(here, [*here, *there]) == expected
    assert rivals_of([STOPPED], there) == rivals_of(there, [STOPPED]) == []
