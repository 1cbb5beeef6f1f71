"""`validate` finds what the controller would refuse, at its line."""

import pytest

from tests.support.findings import apps, namespace
from tests.support.previews import preview_of
from tests.support.scaffolds import Platform
from trimtab.preview.validation.running import validate

GOOD = """\
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}]}
  strategy:
    canary:
      stableService: web
      canaryService: web-canary
      trafficRouting:
        nginx: {stableIngress: front}
      steps:
        - setWeight: 20
        - pause: {duration: 5m}
        - analysis:
            templates: [{templateName: healthy}]
            args: [{name: host, value: web}]
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: web-canary, namespace: shop}
spec: {selector: {"app": web}, ports: [{port: 80}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front, namespace: shop}
spec:
  rules:
    - http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: healthy, namespace: shop}
spec:
  args: [{name: host}]
  metrics:
    - name: up
      count: 3
      interval: 10s
      successCondition: result.ok
      provider: {web: {url: "http://{{args.host}}/"}}
""" + namespace("shop")


async def problems_in(root, content, spec=""):
    return (await validate(await preview_of(root, apps(content, spec)))).problems


async def test_a_good_rollout_has_no_problem(tmp_path):
    assert await problems_in(tmp_path, GOOD) == []


@pytest.mark.parametrize(
    ("old", "new", "line", "told"),
    [
        ("canaryService: web-canary", "canaryService: web-canry", 13, "did you mean web-canary?"),
        ("stableIngress: front", "stableIngress: back", 15, "makes Ingress/shop/back"),
        ("service: {name: web,", "service: {name: other,", 15, "has no rule for the Service web"),
        ('{"app": web}', "{app: web, tier: a}", 13, "selects the label tier=a"),
        ("templateName: healthy", "templateName: well", 19, "makes AnalysisTemplate/shop/well"),
        ("setWeight: 20", "setWeight: 200", 17, "use a weight from 0 to 100"),
        ("- pause: {duration: 5m}", "  pause: {duration: 5m}", 17, "has setWeight, pause at once"),
        ("duration: 5m", "duration: 5 minutes", 18, "is not a duration"),
        ("{name: host, value: web}", "{name: hots, value: web}", 19, "args.host was not resolved"),
        ("{{args.host}}", "{{args.port}}", 19, "failed to resolve {{args.port}}"),
        ("      count: 3\n", "", 19, "it runs indefinitely"),
        ('{{args.host}}/"', '{{args.host}}/", jsonPath: $.ok', 19, "it is not in braces"),
        ("result.ok", "result.ok = true", 19, "is not an expression"),
        (
            "{matchLabels: {app: web}}",
            "{matchLabels: {app: x}}",
            6,
            "does not match the pod template",
        ),
        ("      stableService: web\n", "", 13, "needs a stableService and a canaryService"),
    ],
)
async def test_a_mistake_is_an_error_at_its_line(tmp_path, old, new, line, told):
    (problem,) = await problems_in(tmp_path, GOOD.replace(old, new))

    assert (problem.severity, problem.location) == ("error", f"apps/all.yaml:{line}")
    assert told in str(problem)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("result.ok", "type(result) == 'map'", "rollout-unsupported"),
        ("\n        nginx: {stableIngress: front}", " {}", "field-idle"),
        (
            "nginx: {stableIngress: front}",
            "istio: {virtualService: {name: a}}",
            "rollout-unsupported",
        ),
        ('web: {url: "http://{{args.host}}/"}', "datadog: {query: a}", "rollout-unsupported"),
        ("      steps:", "      maxSurg: 1\n      steps:", "field-unknown"),
    ],
)
async def test_what_may_work_on_the_cluster_is_a_warning(tmp_path, old, new, code):
    found = await problems_in(tmp_path, GOOD.replace(old, new))

    assert [(each.severity, each.code) for each in found] == [("warning", code)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("duration: 5m", "duration: ${pause}"),
        ("canaryService: web-canary", "canaryService: ${svc}"),
    ],
)
async def test_a_variable_that_only_the_cluster_knows_is_no_mistake(tmp_path, old, new):
    spec = "postBuild: {substituteFrom: [{kind: ConfigMap, name: elsewhere}]}"

    found = await problems_in(tmp_path, GOOD.replace(old, new), spec)

    assert [each for each in found if each.object.startswith("Rollout")] == []


def test_add_builtin_writes_no_chart_and_keeps_the_components_place(tmp_path):
    platform = Platform(tmp_path)
    platform.init()

    assert "helm" not in platform.add("argo-rollouts", "--builtin")

    assert platform.problems() == []
    assert not [kind for kind, _ in platform.objects() if kind.startswith("Helm")]
    assert platform.order()["infra-argo-rollouts"] == {"infra-secrets"}
    before = platform.snapshot()
    platform.add("argo-rollouts", "--builtin")
    assert platform.snapshot() == before
    assert "has argo-rollouts built in" in platform.refuses("add", "argo-rollouts")
    assert "no engine of its own" in platform.refuses("add", "velero", "--builtin")
    assert "takes none of" in platform.refuses(
        "add", "argo-rollouts", "--builtin", "--profile", "ha"
    )


def test_add_builtin_does_not_uninstall_a_chart_by_itself(tmp_path):
    platform = Platform(tmp_path)
    platform.init()
    assert "--take-ownership" in platform.add("argo-rollouts")

    assert "delete flux/infra/dev/argo-rollouts" in platform.refuses(
        "add", "argo-rollouts", "--builtin"
    )
