"""The gaps that a survey alone shows."""

import pytest

from tests.support.takeover import HOME, deployment, standing, survey_of, unit
from trimtab.api.fields import decode_spec
from trimtab.api.leases import Leader, Lockdown
from trimtab.api.meta import Key
from trimtab.api.served import FLUX_KINDS
from trimtab.api.upstream import COMPONENT_OF_GROUP, COMPONENTS
from trimtab.install.takeover.gaps import flags, objects, pods, scope, surroundings, timing

STOCK = (
    "--events-addr=http://notification-controller.flux-system.svc.cluster.local./",
    *("--watch-all-namespaces=true", "--log-level=info", "--enable-leader-election"),
    *("--concurrent", "10", "--feature-gates=OOMWatch=true"),
)
LOCKED = (
    "--no-cross-namespace-refs",
    "--no-remote-bases=true",
    "--default-service-account=default",
)
SHARD = "--watch-label-selector="


def verdicts(problems):
    return [f"{each.severity} {each.code}" for each in problems]


def leader(does=COMPONENTS, **settings):
    return Leader(Key(HOME, "trimtab"), "pod", stands_down=frozenset(does), **settings)


def test_each_served_kind_has_a_component():
    assert {COMPONENT_OF_GROUP[each.resource.group] for each in FLUX_KINDS} == set(COMPONENTS)


@pytest.mark.parametrize(
    ("theirs", "ours", "expected"),
    [
        ((), (), []),
        (LOCKED, (), ["error lockdown-would-end"]),
        (LOCKED, ("--multitenant",), []),
        (("--no-remote-bases=false",), (), []),
        (("--default-service-account=flux",), (), ["error lockdown-would-end"]),
        (
            ("--default-service-account=flux",),
            ("--multitenant",),
            ["error lockdown-account-differs"],
        ),
        ((), ("--multitenant",), ["warning lockdown-would-start"]),
        (("--sops-age-secret=keys",), (), ["error flux-flag-missing"]),
        (("--sops-age-secret", "keys"), ("--sops-age-secret=keys",), []),
        (("--insecure-kubeconfig-tls",), ("--insecure-kubeconfig-tls",), []),
        (("--sops-vault-configmap=vault",), (), ["error flux-flag-unsupported"]),
        (("--from-the-future=1",), (), ["warning flux-flag-unsupported"]),
        (("--feature-gates=StrictPostBuildSubstitutions=true",), (), []),
        (
            ("--feature-gates=A=true,StrictPostBuildSubstitutions=false", "--feature-gates=B=true"),
            (),
            ["error flux-flag-unsupported"],
        ),
    ],
)
def test_flags(theirs, ours, expected):
    survey = survey_of(deployment("kustomize-controller", *STOCK, *theirs))
    survey.installed = [deployment("trimtab", *ours)]
    assert verdicts(flags.check(survey)) == expected


def test_lockdown_is_that_of_the_trimtab_that_runs():
    survey = survey_of(deployment("kustomize-controller", *LOCKED))
    (problem,) = flags.check(survey)
    assert "--run-arg=--no-remote-bases" in problem.fix
    survey.leaders = [leader(lockdown=Lockdown(True, True, "default"))]
    assert not list(flags.check(survey))


@pytest.mark.parametrize(("version", "count"), [("v2.8.3", 1), ("v2.10.0", 0), ("latest", 0)])
def test_an_older_flux_forgave_variables_that_are_not_set(version, count):
    controller = deployment("kustomize-controller", labels={"app.kubernetes.io/version": version})
    survey = survey_of(controller, unit("Kustomization", "it", postBuild={"substitute": {}}))
    assert verdicts(flags.check(survey)) == ["warning flux-flag-unsupported"] * count


def test_a_notification_controller_that_stays_must_hear_of_our_events():
    survey = survey_of(deployment("notification-controller"), unit("Alert", "it"))
    survey.kept, survey.controllers = survey.controllers, []
    assert verdicts(flags.check(survey)) == ["error flux-flag-missing"]
    survey.installed = [deployment("trimtab", STOCK[0])]
    assert not list(flags.check(survey))


@pytest.mark.parametrize(
    ("added", "alone", "patched"),
    [
        ({"container": {"env": [{"name": "GOMEMLIMIT"}]}}, [], []),
        ({"container": {"env": [{"name": "https_proxy"}]}}, ["error flux-pod-differs"], []),
        (
            {"pod": {"volumes": [{"secret": {"secretName": "ca"}}]}},
            ["warning flux-pod-differs"],
            [],
        ),
        ({"pod": {"volumes": [{"emptyDir": {}}]}}, [], []),
        (
            {"container": {"env": [{"name": "VAULT_TOKEN"}]}},
            ["error flux-variable-unused"],
            ["error flux-variable-unused"],
        ),
    ],
)
def test_additions_to_a_pod(added, alone, patched):
    (controller,) = survey_of(deployment("source-controller", **added)).controllers
    assert verdicts(pods.in_pod(controller, [])) == alone
    assert verdicts(pods.in_pod(controller, [deployment("trimtab", **added)])) == patched


@pytest.mark.parametrize(
    ("theirs", "leaders", "expected"),
    [
        (["--log-level=info"], [], []),
        ([f"{SHARD}!shard", f"{SHARD}shard=a"], [leader()], ["warning flux-shards-merged"]),
        (
            [f"{SHARD}!shard", f"{SHARD}shard=a"],
            [leader(shard="!shard"), leader(shard="shard")],
            [],
        ),
        (["--log-level=info"], [leader(shard="!shard")], ["error takeover-objects-left"]),
        (["--log-level=info"], [leader(["helm-controller"])], ["error takeover-objects-left"]),
        ([f"{SHARD}!shard"], [], ["error takeover-objects-woken"]),
        (
            ["--watch-all-namespaces=false"],
            [],
            ["error takeover-objects-woken", "warning flux-one-namespace"],
        ),
    ],
)
def test_the_objects_in_reach(theirs, leaders, expected):
    survey = survey_of(
        *(deployment(f"kustomize-controller-{n}", flag) for n, flag in enumerate(theirs)),
        unit("Kustomization", "plain"),
        unit("Kustomization", "sharded", namespace="team", labels={"shard": "a"}),
    )
    survey.leaders = leaders
    assert verdicts(scope.check(survey)) == expected


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({}, []),
        ({"labels": {"clusterconfig.azure.com/is-managed": "true"}}, ["error flux-put-back"]),
        ({"ownerReferences": [{"kind": "ClusterServiceVersion"}]}, ["error flux-put-back"]),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "a"}}, ["warning flux-put-back"]),
        ({"annotations": {"meta.helm.sh/release-name": "flux"}}, ["warning flux-put-back"]),
    ],
)
def test_installers_that_cannot_be_paused(metadata, expected):
    (controller,) = survey_of(deployment("flux-operator")).controllers
    controller.deployment["metadata"] |= metadata
    assert verdicts(filter(None, [surroundings.put_back(controller)])) == expected


OCI = {"url": "oci://example.com/a", "interval": "1h"}
GIT = {"url": "https://example.com/a", "interval": "1h"}


@pytest.mark.parametrize(
    ("kind", "spec", "expected"),
    [
        ("OCIRepository", OCI | {"verify": {"provider": "cosign"}}, "verify-mode-unsupported"),
        ("OCIRepository", OCI | {"provider": "aws"}, "oci-provider-unsupported"),
        ("GitRepository", GIT | {"fromTheFuture": True}, "field-unknown"),
        ("GitRepository", GIT | {"gitImplementation": "libgit2"}, None),
        ("Provider", {"type": "pagerduty"}, "provider-type-unsupported"),
        ("Receiver", {"type": "gcr", "resources": []}, "receiver-type-unsupported"),
    ],
)
def test_specs(kind, spec, expected):
    obj = unit(kind, "it", **spec)
    model = next(each.spec for each in FLUX_KINDS if each.resource.kind == kind)
    found = objects.in_spec(obj, decode_spec(obj, model))
    assert verdicts(found) == ([f"error {expected}"] if expected else [])


def test_bad_moments():
    served = {"artifact": {"url": "http://source-controller/a"}}

    def used(name, status, **spec):
        source = {"kind": "GitRepository", "name": name}
        user = unit("Kustomization", name, standing(), sourceRef=source)
        return unit("GitRepository", name, status, **spec), user

    survey = survey_of(
        *used("fine", standing(**served)),
        *used("suspended", standing(**served), suspend=True),
        *used("failing", standing("False", "no", **served)),
        unit("GitRepository", "unused", standing(**served), suspend=True),
        unit("HelmRelease", "upgrading", standing("Unknown")),
        unit("HelmRelease", "failed", standing("False")),
    )
    found = [*timing.stranded_sources(survey, survey.moving)]
    found += timing.releases_in_action(survey.moving)
    assert [each.object.split("/")[-1] for each in found] == ["suspended", "failing", "upgrading"]
