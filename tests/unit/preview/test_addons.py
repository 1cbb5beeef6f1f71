"""`validate` and `diff` on a fleet's repository, with one change each."""

import base64
import json

import pytest

from tests.support.diffs import diff_json
from tests.support.previews import invoke, kustomization, preview_of, write
from tests.support.up import commit_all
from trimtab.preview.validation.running import validate

pytestmark = pytest.mark.usefixtures("renderers")

BROKEN = base64.b64encode(b"kind: Secret\nstringData: {a: hunter2\n").decode()
SEALED = f"ENC[AES256_GCM,data:AAAA,iv:{'A' * 43}=,tag:{'A' * 22}==,type:str]"
FILES = {
    "cluster/kustomization.yaml": """\
resources: [east.yaml, set.yaml, held.yaml, secret.yaml, proxy.yaml]
configMapGenerator:
  - name: generated
    namespace: default
    files: [agent.yaml]
    options: {disableNameSuffixHash: true}
""",
    "cluster/east.yaml": """\
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: east
  namespace: default
  labels: {tier: edge}
spec:
  clusterNetwork: {pods: {cidrBlocks: [10.1.0.0/16]}}
""",
    "cluster/set.yaml": """\
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata:
  name: base
  namespace: default
  annotations:
    trimtab/prune: "true"
spec:
  clusterSelector:
    matchLabels: {tier: edge}
  resources:
    - {kind: ConfigMap, name: held}
    - {kind: ConfigMap, name: generated}
    - {kind: Secret, name: private}
  strategy: Reconcile
""",
    "cluster/held.yaml": """\
apiVersion: v1
kind: ConfigMap
metadata: {name: held, namespace: default}
data:
  a.yaml: |
    apiVersion: v1
    kind: Namespace
    metadata: {name: agents}
    ---
    apiVersion: v1
    kind: List
    items:
      - apiVersion: v1
        kind: ServiceAccount
        metadata: {name: agent, namespace: agents}
""",
    "cluster/agent.yaml": """\
# The agent's settings.
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: agents
  name: agent
""",
    "cluster/secret.yaml": """\
apiVersion: v1
kind: Secret
metadata: {name: private, namespace: default}
type: addons.cluster.x-k8s.io/resource-set
stringData:
  b.yaml: |
    apiVersion: v1
    kind: Secret
    metadata: {name: hunter2, namespace: agents}
""",
    "cluster/proxy.yaml": """\
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: HelmChartProxy
metadata: {name: cni, namespace: default}
spec:
  clusterSelector:
    matchExpressions: [{key: tier, operator: Exists}]
  repoURL: https://charts.example
  chartName: cni
  options: {timeout: 5m}
  valuesTemplate: |
    {{- $network := .Cluster.spec.clusterNetwork }}
    name: {{ .Cluster.metadata.name }}
    pool: {{ index .Cluster.spec.clusterNetwork.pods.cidrBlocks 0 }}
    host: {{ .Cluster.spec.controlPlaneEndpoint.host }}
    mode: native
""",
}
# What any repository with a plain Secret, or with a Cluster and no CRD, is told.
USUAL = {"secret-unencrypted", "crd-not-found", "schema-unavailable"}
HELD_DATA = "".join(FILES["cluster/held.yaml"].partition("data:\n")[1:])
UNMATCHED = "warning cluster-selector-unmatched"


def edited(name, old, new):
    file = f"cluster/{name}.yaml"
    assert old in FILES[file]
    return {file: FILES[file].replace(old, new)}


async def findings(root, files):
    found = await validate(await preview_of(root, FILES | files))
    return [each for each in (*found.problems, *found.unchecked) if each.code not in USUAL]


def told(problems):
    return {f"{e.severity} {e.code} {e.location.removeprefix('cluster/')}" for e in problems}


# fmt: off
MISTAKES = [
    ("set", "tier: edge", "tier: egde", f"{UNMATCHED} set.yaml:9", "east has tier=edge"),
    ("set", "{tier: edge}", "{}", "error cluster-selector-empty set.yaml:9", "empty"),
    ("east", "kind: Cluster", "kind: CLUSTER", "error kind-unknown east.yaml:2", "mean Cluster?"),
    ("set", '"true"', '"yes"', "warning addon-prune-invalid set.yaml:7", "'yes'"),
    ("set", "strategy", "stratgy", "error unknown-field-refused set.yaml:15", "mean strategy?"),
    ("set", "v1beta2", "v1", "error api-version-unknown set.yaml:1", "v1beta2?"),
    ("set", "name: held", "name: helds", "error config-not-found set.yaml:12", "mean held?"),
    ("set", "name: private", "name: other", "warning config-not-found set.yaml:14", "other"),
    ("kustomization", "true", "false", "error config-not-found set.yaml:13", "spec/resources/name"),
    ("held", HELD_DATA, "binaryData: {a: YQ==}\n",
        "error addon-resource-empty held.yaml:4", "not read"),
    ("held", "kind: List", "kind: a: b", "error yaml-invalid held.yaml:11", "key a.yaml"),
    ("held", ", namespace: agents", "", "error namespace-missing held.yaml:15", "ServiceAccount"),
    ("agent", "  namespace: agents\n", "", "error namespace-missing agent.yaml:5", "agent"),
    ("agent", "kind: ConfigMap\n", "", "error manifest-invalid agent.yaml:2", "no kind"),
    ("secret", "addons.cluster.x-k8s.io/resource-set", "Opaque",
        "error addon-secret-type secret.yaml:4", "Opaque"),
    ("secret", ", namespace: agents", "", "error namespace-missing secret.yaml:9", "an object"),
    ("secret", "{name: hunter2,", "{name: *hunter2,",
        "error yaml-invalid secret.yaml:9", "not valid"),
    ("secret", "stringData:", f"data:\n  c: {BROKEN}\nstringData:",
        "error yaml-invalid secret.yaml:6", "line 2 in key c"),
    ("proxy", "Exists", "In", "error selector-invalid proxy.yaml:5", "give In"),
    ("proxy", "namespace: default", "namespace: kube-system",
        f"{UNMATCHED} proxy.yaml:5", "put it in default"),
    ("proxy", "ChartProxy", "Chartproxy",
        "error kind-unknown proxy.yaml:2", "mean HelmChartProxy?"),
    ("proxy", "https://", "", "error spec-invalid proxy.yaml:7", "repoURL"),
    ("proxy", "timeout", "timeOut", "error unknown-field-refused proxy.yaml:9", "mean timeout?"),
    ("proxy", "metadata.name }}", "metadata | toYaml }}",
        "error template-invalid proxy.yaml:12", "use toJson"),
    ("proxy", "Blocks 0", "Blocks 1", "error template-failed proxy.yaml:13", "for Cluster east"),
    ("proxy", "metadata.name }}", "name }}",
        "warning values-template-blank proxy.yaml:12", "<no value>"),
    ("proxy", "mode: native", "mode: a: b", "error yaml-invalid proxy.yaml:15", "for Cluster east"),
    ("proxy", "    name: {{", "    {{/*\n    name: */}}text\n    ---\n    name: {{",
        "error values-not-mapping proxy.yaml:10", "pairs"),
    ("proxy", ".host }}", ".host | upper }}",
        "unchecked addon-not-checked proxy.yaml:10", "only the cluster"),
]
# fmt: on


@pytest.mark.parametrize(("name", "old", "new", "expected", "words"), MISTAKES)
async def test_a_mistake_is_shown_where_it_is_written(tmp_path, name, old, new, expected, words):
    (problem,) = await findings(tmp_path, edited(name, old, new))

    assert told([problem]) == {expected}
    assert words in str(problem)
    assert "hunter2" not in str(problem)


async def test_what_is_right_or_not_known_here_raises_no_alarm(tmp_path):
    assert await findings(tmp_path, {}) == []
    assert await findings(tmp_path, {"cluster/east.yaml": "# None yet."}) == []

    head = FILES["cluster/secret.yaml"].partition("type:")[0]
    keys = {"age": [{"recipient": "age1x", "enc": "x"}], "lastmodified": "2024-01-01T00:00:00Z"}
    sops = json.dumps(keys | {"mac": SEALED, "version": "3"})
    sealed = f"{head}type: {SEALED}\nstringData:\n  b: {SEALED}\nsops: {sops}\n"
    unit = kustomization("fleet", "cluster", spec="decryption: {provider: sops}")
    files = {"cluster/secret.yaml": sealed, "top/fleet.yaml": unit}
    found = await validate(await preview_of(tmp_path, FILES | files, path="top"))
    assert {each.code for each in found.problems} <= USUAL
    assert "addon-not-checked" in {each.code for each in found.unchecked}


def test_diff_says_what_leaves_the_workload_clusters(tmp_path):
    commit_all(write(tmp_path, FILES))

    def uninstalled(files):
        report = diff_json(write(tmp_path, FILES | files))
        grave = (each for each in report["consequences"] if each["type"] == "uninstalled")
        return {f"{each['object']['name']} {each['reason']}" for each in grave}

    both = edited("kustomization", "set.yaml, held.yaml, secret.yaml, proxy.yaml", "held.yaml")
    assert uninstalled(both) == {"base addon-removed", "cni addon-removed"}
    assert uninstalled(edited("east", "edge", "core")) == {"base addon-unselected"}
    assert uninstalled(edited("proxy", "Name: cni", "Name: net")) == {"cni addon-reinstalled"}
    assert uninstalled(edited("proxy", "native", "tunnel")) == set()
    built = invoke("build", tmp_path, "--offline").output
    assert "HelmChartProxy" in built
    assert "hunter2" not in built

    once = edited("proxy", "  options", "  reconcileStrategy: InstallOnce\n  options")
    commit_all(write(tmp_path, once | edited("set", '"true"', '"false"')))
    assert uninstalled(both) == set()
