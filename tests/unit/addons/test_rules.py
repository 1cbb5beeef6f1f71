"""The add-ons' pure rules."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.api.addons.clusters import references_of, uninitialised
from trimtab.api.addons.proxies import HelmChartProxySpec, UpgradeOptions
from trimtab.api.addons.reports import MAX_LENGTH, problems_in, report_of
from trimtab.api.fields import decode_spec
from trimtab.api.meta import Ref
from trimtab.controllers.addons.proxies import specs
from trimtab.controllers.addons.proxies.policy import Next, decide, values_for
from trimtab.problem import Problem
from trimtab.render.addons.manifests import objects_in

CLUSTER = {"apiVersion": "v", "kind": "Cluster", "metadata": {"name": "a", "namespace": "n"}}


def told(status):
    return {"conditions": [{"type": "ControlPlaneInitialized", "status": status}]}


@pytest.mark.parametrize(
    ("status", "waits"),
    [
        ({}, False),
        (told("True"), False),
        (told("False"), True),
        (told("Unknown"), True),
        ({"initialization": {"controlPlaneInitialized": False}}, True),
        ({"initialization": {"controlPlaneInitialized": True}} | told("False"), False),
    ],
)
def test_when_a_control_plane_is_waited_for(status, waits):
    assert bool(uninitialised(CLUSTER | {"status": status})) is waits


@pytest.mark.parametrize("group", [{"apiGroup": "infra.io"}, {"apiVersion": "infra.io/v1"}])
def test_a_reference_reads_the_same_in_both_versions(group):
    spec = {"infrastructureRef": {"kind": "Metal", "name": "m", **group}, "controlPlaneRef": {}}
    found = references_of(CLUSTER | {"spec": spec})
    assert found == {"InfraCluster": Ref("infra.io", "Metal", "n", "m")}


@given(
    st.dictionaries(
        st.from_regex(r"[a-z][a-z0-9.-]{0,40}", fullmatch=True),
        st.builds(
            Problem,
            st.sampled_from(["object-refused", "cluster-pending"]),
            st.text("ab:, \n", min_size=1).map(lambda text: f"x{text}x"),
        ),
    )
)
def test_a_report_reads_back_with_each_clusters_cause(problems):
    read = problems_in(report_of(problems))
    assert {name: (each.code, each.message.split()) for name, each in read.items()} == {
        name: (each.code, each.message.split()) for name, each in problems.items()
    }


def test_a_report_on_a_large_fleet_fits_and_keeps_failures_before_waits():
    problems = {f"c{n}": Problem("cluster-pending", f"wait {n} " * 20) for n in range(500)}
    report = report_of(problems | {"z": Problem("object-refused", "long " * 9000)})
    assert len(report) < MAX_LENGTH + 20
    assert next(iter(problems_in(report).values())).code == "object-refused"
    assert report.endswith(f"and {501 - len(problems_in(report))} more")


@pytest.mark.parametrize(
    ("state", "is_ours", "step"),
    [
        (None, False, Next.INSTALL),
        ("uninstalled", True, Next.INSTALL),
        ("deployed", False, Next.REST),
        ("failed", True, Next.UPGRADE),
        ("superseded", False, Next.UPGRADE),
        ("pending-install", True, Next.RESUME),
        ("pending-upgrade", False, Next.UNLOCK),
        ("uninstalling", False, Next.FINISH_UNINSTALL),
    ],
)
def test_the_next_action(state, is_ours, step):
    assert decide(state, is_ours=is_ours) is step


@pytest.mark.parametrize(
    ("options", "values", "result"),
    [
        ({}, {"a": 2}, {"a": 2}),
        ({}, {}, {"b": 1}),
        ({"reset_values": True, "reuse_values": True}, {}, {}),
        ({"reuse_values": True}, {"a": 2}, {"a": 2, "b": 1}),
        ({"reset_then_reuse_values": True}, {"b": 2}, {"b": 2}),
    ],
)
def test_which_earlier_values_an_upgrade_keeps(options, values, result):
    assert values_for(values, {"b": 1}, UpgradeOptions(**options)) == result


def chart_proxy(**spec):
    metadata = {"name": "p", "namespace": "n", "uid": "1", "labels": {"shard": "x", "app": "y"}}
    spec = {"clusterSelector": {}, "repoURL": "https://r", "chartName": "c"} | spec
    return {"apiVersion": "v", "kind": "HelmChartProxy", "metadata": metadata, "spec": spec}


@pytest.mark.parametrize(
    ("change", "reinstalls"),
    [
        ({"version": "2", "options": {"wait": True}}, False),
        ({"namespace": "default", "repoURL": "https://r/"}, False),
        ({"releaseName": "c-1700000000"}, False),
        ({"releaseName": "other"}, True),
        ({"namespace": "other"}, True),
        ({"chartName": "d"}, True),
        ({"repoURL": "oci://r"}, True),
    ],
)
def test_what_makes_another_release(change, reinstalls):
    parent = chart_proxy()
    proxy = specs.new_proxy(parent, decode_spec(parent, HelmChartProxySpec), CLUSTER, "", {"shard"})
    assert proxy["metadata"]["labels"].keys() & {"shard", "app"} == {"shard"}
    proxy["spec"]["releaseName"] = "c-1700000000"
    generated = "helmreleaseproxy.addons.cluster.x-k8s.io/is-release-name-generated"
    proxy["metadata"]["annotations"][generated] = "true"

    changed = decode_spec(chart_proxy(**change), HelmChartProxySpec)
    assert specs.is_another_release(changed, proxy) is reinstalls
    # What a CRD or a webhook fills in is no difference.
    proxy["spec"]["options"] = {"timeout": "10m", "install": {"createNamespace": True}}
    assert specs.update_of(proxy, parent, "") == {}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_value_gives_its_objects_in_upstreams_order(ending):
    text = """\
\ufeff---
{apiVersion: batch/v1, kind: Job, metadata: {generateName: run-}}
---
# nothing
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Service, metadata: {name: s}}
- {apiVersion: v1, kind: Secret, metadata: {name: s}}
- {apiVersion: v1, kind: Namespace, metadata: {name: ns}}
""".replace("\n", ending)
    objects = objects_in(text.encode(), "key")
    assert [each["kind"] for each in objects] == ["Namespace", "Secret", "Job", "Service"]
    assert objects[2]["metadata"]["name"].startswith("run-")
    assert objects == objects_in(text, "key")
