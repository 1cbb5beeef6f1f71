"""What `fleet`, `why` and `reconcile` read and write, on a cluster where no controller runs."""

import json

from click.testing import CliRunner

from tests.support.cluster import Sandbox
from tests.support.space import REQUESTED_AT, Space
from tests.support.tenants import RBAC, as_account
from tests.support.waiting import eventually
from trimtab.api.addons import names
from trimtab.cli.main import main


def at_v1beta1(resource):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": resource.group,
        "scope": "Namespaced",
        "names": {"kind": resource.kind, "plural": resource.plural},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{resource.group}"},
        "spec": spec,
    }


def test_on_a_cluster_with_few_crds_and_for_a_user_with_few_rights(git_server, tmp_path):
    with Sandbox(tmp_path / "sandbox") as api:
        space, set_kind = Space(api, git_server), f"{names.GROUP}/v1beta1/ClusterResourceSet"

        def run(*words, kubeconfig=api.kubeconfig):
            arguments = [*words, "-n", space.name, "--kubeconfig", str(kubeconfig)]
            return CliRunner().invoke(main, arguments, catch_exceptions=False)

        def codes(*words, **options):
            found = json.loads(run(*words, "-o", "json", **options).stdout)
            return {each["code"] for each in found["causes"]} - {"controller-not-running"}

        assert (run("fleet").exit_code, "kind-unknown" in run("fleet").stderr) == (2, True)
        api.apply(at_v1beta1(names.CLUSTER_RESOURCE_SET))
        assert (run("fleet").exit_code, "There are no" in run("fleet").stdout) == (0, True)

        resources = [{"kind": "Secret", "name": "s"}, {"kind": "ConfigMap", "name": "absent"}]
        spec = {"clusterSelector": {"matchLabels": {"env": "prod"}}, "resources": resources}
        api.apply(space.manifest(set_kind, "cni", spec=spec))
        api.apply(space.manifest("Secret", "s", stringData={"k": "planted"}))
        assert "which has none" in run("fleet").stdout

        api.apply(at_v1beta1(names.CLUSTER))
        api.apply(space.manifest("cluster.x-k8s.io/v1beta1/Cluster", "a", labels={"env": "prod"}))
        for words in (["fleet"], ["why"], ["why", "crs/cni"], ["why", "cluster/a"]):
            assert codes(*words) == {"addon-secret-type", "config-not-found"}
            result = run(*words)
            assert (result.exit_code, "planted" in result.output) == (1, False)
            assert "neither Trimtab nor Cluster API shows a sign" in result.stdout
        (cluster,) = json.loads(run("fleet", "-o", "json").stdout)["clusters"]
        (cell,) = cluster["addons"].values()
        assert (cell["state"], cell["applied"], cell["resources"]) == ("failed", 0, 2)

        assert run("reconcile", "crs", "cni").exit_code == 0
        assert REQUESTED_AT in api.get(set_kind, "cni", space.name)["metadata"]["annotations"]
        assert run("reconcile", "crs", "other").exit_code == 1

        tenant = as_account(space, "default", tmp_path)
        assert "api-forbidden" in run("fleet", kubeconfig=tenant).stderr
        rules = [{"apiGroups": [names.GROUP], "resources": ["*"], "verbs": ["list"]}]
        role = {"apiGroup": RBAC, "kind": "Role", "name": "r"}
        subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": space.name}]
        api.apply(space.manifest("Role", "r", rules=rules))
        api.apply(space.manifest("RoleBinding", "r", roleRef=role, subjects=subjects))
        unread = "Could not read Cluster objects, ConfigMap objects, Secret objects."
        eventually(lambda: unread in run("fleet", kubeconfig=tenant).stdout)
        assert codes("why", "crs/cni", kubeconfig=tenant) == {"still-working"}
