"""What `install --export` prints, and that the chart gives the same."""

import json
import re
from dataclasses import replace

import pytest
from click.testing import CliRunner

from tests.support.installing import IMAGE, helm, objects_in, write_chart
from trimtab.api.meta import Ref
from trimtab.api.served import SERVED_KINDS
from trimtab.cli.main import main
from trimtab.cli.run import run
from trimtab.cli.ui import ui
from trimtab.diagnosis.attendance import is_controller
from trimtab.formats.labels import parse_selector
from trimtab.install import options
from trimtab.install.chart import chart_version
from trimtab.install.installation import is_component
from trimtab.install.manifests import CHART, components, deployments_of, values_of
from trimtab.install.options import InstallOptions

EVERYTHING = InstallOptions(
    multitenant=True, ha=True, prune_guard=True, shards=("a", "b"), run_args=("--drift=interval",)
)
AWKWARD = """--override-manager=a: "b" #${C} {{ <é> }}"""
# Each flag, and the value that says the same.
OPTIONS = [
    ([], {}),
    (["--image", "[::1]:5000/a/b:1"], {"image": "[::1]:5000/a/b:1"}),
    (["--image-pull-secret", "123"], {"imagePullSecret": "123"}),
    (["--multitenant"], {"multitenant": True}),
    (["--ha"], {"ha": True}),
    (["--ha", "--no-service-monitor"], {"ha": True, "serviceMonitor": False}),
    (["--prune-guard"], {"pruneGuard": True}),
    (["--shards", "no,1", "--ha"], {"shards": ["1", "no"], "ha": True}),
    (["--run-arg", AWKWARD], {"runArgs": [AWKWARD]}),
    (["--dashboard"], {"dashboard": {"enabled": True}}),
    (
        ["--dashboard-actions", "--dashboard", "--dashboard-allowed-host=a.test"],
        {"dashboard": {"enabled": True, "actions": True, "allowedHosts": ["a.test"]}},
    ),
]


@pytest.fixture(scope="module")
def chart(tmp_path_factory):
    return write_chart(tmp_path_factory.mktemp("helm") / "trimtab")


def export(*flags):
    return CliRunner().invoke(main, ["install", "--export", *flags], catch_exceptions=False)


def of_kind(kind, wanted):
    return [each for each in components(wanted) if each["kind"] == kind]


def arguments(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0]["args"]


def without_helms_marks(obj):
    if obj["kind"] == "ServiceAccount":
        obj["metadata"].pop("annotations", None)
    if obj["kind"] == "CustomResourceDefinition":
        assert obj["metadata"]["annotations"].pop("helm.sh/resource-policy") == "keep"
    return obj


@pytest.mark.parametrize(("flags", "values"), OPTIONS, ids=[" ".join(f[:2]) for f, _ in OPTIONS])
def test_the_chart_gives_what_export_prints(chart, tmp_path, flags, values):
    (tmp_path / "values.json").write_text(json.dumps(values))
    monitors = "--api-versions=monitoring.coreos.com/v1/ServiceMonitor"

    rendered = helm(chart, "template", chart, "-n", "007", monitors, "-f", tmp_path / "values.json")

    namespace, *exported = objects_in(export("-n", "007", *flags).stdout)
    assert Ref.of(namespace) == ("", "Namespace", "", "007")
    from_chart = map(without_helms_marks, objects_in(rendered.stdout))
    assert sorted(from_chart, key=Ref.of) == sorted(exported, key=Ref.of)


@pytest.mark.parametrize("program", ["helm", "helm3"])
def test_helm_finds_no_fault_in_the_chart_but_does_in_a_mistyped_value(chart, program):
    helm(chart, "lint", "--strict", chart, name=program)

    refused = helm(chart, "template", chart, "--set=multiTenant=true", name=program, check=False)

    assert "multiTenant" in refused.stderr


def test_the_charts_defaults_are_those_of_the_flags():
    (defaults,) = objects_in((CHART / "values.yaml").read_text())

    assert defaults | {"multitenant": False, "pruneGuard": False} == values_of(InstallOptions())


def test_the_chart_fixes_the_flags_of_run_that_install_does():
    schema = json.loads((CHART / "values.schema.json").read_text())

    fixed = schema["properties"]["runArgs"]["items"]["not"]["pattern"]
    flags = [flag for each in run.params for flag in each.opts]
    assert {f for f in ("--help", *flags) if re.match(fixed, f)} == set(options.FIXED_RUN_FLAGS)


def test_the_chart_runs_the_image_that_it_was_written_with(tmp_path):
    chart = write_chart(tmp_path / "trimtab", "--image", IMAGE)

    assert f'image: "{IMAGE}"' in helm(chart, "template", chart).stdout


@pytest.mark.parametrize(
    ("package", "chart"),
    [("1.2.30", "1.2.30"), ("1.0.0rc1", "1.0.0-rc1"), ("1.0.0.dev3_g1", "1.0.0-dev3.g1")],
)
def test_a_charts_version_is_semver(package, chart):
    assert chart_version(package) == chart


def test_the_default_image_is_the_released_one_or_else_nobodys(tmp_path, monkeypatch):
    monkeypatch.setattr(options, "files", lambda _: tmp_path)
    unreleased = export()
    (tmp_path / "released-image.txt").write_text(f"{IMAGE}\n")
    released = export()

    assert f"image: localhost/trimtab:{options.version()}\n" in unreleased.stdout
    assert "make image" in unreleased.stderr
    assert f"image: {IMAGE}\n" in released.stdout
    assert released.stderr == ""


def test_run_takes_the_arguments_of_every_pod_and_each_object_has_one_shard():
    parsed = [
        run.make_context("run", arguments(each)[1:]).params
        for each in of_kind("Deployment", EVERYTHING)
    ]

    selectors = [parse_selector(each["watch_label_selector"]) for each in parsed]
    for labels in ({}, {"sharding.fluxcd.io/key": "a"}, {"sharding.fluxcd.io/key": "b"}):
        assert sum(each.matches(labels) for each in selectors) == 1


def test_no_deployment_selects_anothers_pods():
    specs = [each["spec"] for each in of_kind("Deployment", EVERYTHING)]

    for one in specs:
        wanted = one["selector"]["matchLabels"].items()
        assert [s for s in specs if wanted <= s["template"]["metadata"]["labels"].items()] == [one]


def test_the_aggregated_roles_cover_the_served_kinds_and_no_more():
    served = {(kind.resource.group, kind.resource.plural) for kind in SERVED_KINDS}
    for_admins = ("pkg.crossplane.io", "addons.cluster.x-k8s.io")
    served = {each for each in served if each[0] not in for_admins}
    served |= {("argoproj.io", f"rollouts/{each}") for each in ("scale", "status")}

    for role in of_kind("ClusterRole", EVERYTHING):
        rules = role["rules"]
        assert {(*r["apiGroups"], each) for r in rules for each in r["resources"]} == served


def test_only_the_own_namespace_reaches_the_artifacts():
    (policy,) = of_kind("NetworkPolicy", EVERYTHING)

    rules = policy["spec"]["ingress"]
    sources = {port["port"]: rule.get("from") for rule in rules for port in rule["ports"]}
    assert sources == {9090: [{"podSelector": {}}], 8080: None, 9292: None}


@pytest.mark.parametrize("hosts", [(), ("a.test",)])
def test_the_dashboard_is_no_controller_and_has_no_rights(hosts):
    wanted = replace(EVERYTHING, dashboard=True, dashboard_hosts=hosts)
    *controllers, dashboard = of_kind("Deployment", wanted)
    labels = dashboard["spec"]["template"]["metadata"]["labels"]

    assert controllers == deployments_of(wanted) == deployments_of(EVERYTHING)
    assert not is_controller(dashboard)
    assert "flux" not in (*labels.values(), *dashboard["metadata"]["labels"].values())
    services = of_kind("Service", wanted)
    leading = [each for each in services if each["spec"]["selector"].items() <= labels.items()]
    assert [each["metadata"]["name"] for each in leading] == ["trimtab-dashboard"]
    assert "dashboard" not in str(of_kind("ClusterRoleBinding", wanted))
    controllers_policy, own = (each["spec"] for each in of_kind("NetworkPolicy", wanted))
    (excepted,) = controllers_policy["ingress"][0]["from"][0]["podSelector"]["matchExpressions"]
    assert (excepted["operator"], excepted["values"]) == ("NotIn", [labels[excepted["key"]]])
    assert ("ingress" in own) == bool(hosts)
    parsed = ui.make_context("ui", arguments(dashboard)[1:]).params
    assert (parsed["sign_in"], parsed["read_only"], parsed["allow_host"]) == (True, None, hosts)


def test_an_installation_knows_all_its_objects_and_shares_none_with_another():
    one, other = components(EVERYTHING), components(InstallOptions("other"))

    assert all(is_component(each, "flux-system") for each in one)
    assert set(map(Ref.of, one)).isdisjoint(map(Ref.of, other))


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["-n", "Flux"], "--namespace"),
        (["--shards", "a_b"], "--shards"),
        (["--image", "https://user:hunter2@localhost/trimtab"], "--image"),
        (["--image-pull-secret", "user:hunter2"], "--image-pull-secret"),
        (["--run-arg=--log-levle=debug"], "--log-level"),
        (["--run-arg=--log-level=loud"], "loud"),
        (["--run-arg=debug"], "--FLAG=VALUE"),
        (["--run-arg=--listen=127.0.0.1:1"], "cannot be changed"),
        (["--shards=a", "--run-arg=--watch-label-selector=x"], "cannot be changed"),
        (["--crds-only", "--multitenant"], "installs no controller"),
        (["--dashboard-actions"], "need --dashboard"),
        (["--dashboard", "--dashboard-allowed-host=https://a.test"], "host name"),
        (["--dashboard", "--shards=dashboard"], "--shards"),
    ],
)
def test_a_mistake_in_a_flag_is_wrong_usage(flags, complaint):
    result = export(*flags)

    assert (result.exit_code, result.stdout) == (2, "")
    assert complaint in result.stderr
    assert "hunter2" not in result.stderr
