"""The dashboard's pod, through `kubectl port-forward`, as a tenant sees it."""

import json
import re

import pytest

from tests.support.node.following import following
from tests.support.node.space import patiently

NAME = "trimtab-dashboard"


@pytest.mark.long
def test_a_tenant_signs_in_to_a_pod_that_has_no_token(node, installation, space, tmp_path):
    installation.flags.add("--dashboard")
    said = installation.bootstrap().stdout
    (pod,) = node.api.list("Pod", installation.name, labelSelector=f"app.kubernetes.io/name={NAME}")
    assert pod["status"]["containerStatuses"][0]["ready"]
    inside = ("exec", "-n", installation.name, pod["metadata"]["name"], "--", "cat")
    account = "/var/run/secrets/kubernetes.io/serviceaccount"
    assert "No such file" in node.kubectl(*inside, f"{account}/token", check=False).stderr

    checked = json.loads(node.trimtab("check", "-o", "json").stdout)
    assert [each["name"] for each in checked["deployments"]] == ["trimtab"]
    assert checked["dashboard"]["ready"]
    assert "--dashboard" in checked["flags"]

    space.push({"app/cm.yaml": space.config_map("a")})
    space.unit("app")
    own = ("-n", space.name)
    node.kubectl("create", "serviceaccount", "tenant", *own)
    role = ("--clusterrole=edit", f"--serviceaccount={space.name}:tenant")
    node.kubectl("create", "rolebinding", "tenant", *role, *own)
    token = node.kubectl("create", "token", "tenant", *own).stdout

    command, output = re.search("kubectl .* port-forward .*", said)[0].split(), tmp_path / "forward"
    with following(node, command, output):
        patiently(lambda: "Forwarding from 127.0.0.1:3100" in output.read_text())

        def ask(path, body=None, key=""):
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            data = body and json.dumps(body).encode()
            return node.fetch(f"http://127.0.0.1:3100{path}", data, headers)

        assert "/static/main.js" in ask("/")
        assert "import" in ask("/static/main.js")
        with pytest.raises(AssertionError, match="HTTP Error 401"):
            ask("/api/views/overview")
        key = json.loads(ask("/api/session", {"token": token}))["key"]
        rows = json.loads(ask("/api/views/overview", key=key))["rows"]
        assert {each["namespace"] for each in rows} == {space.name}
        unit = next(each["id"] for each in rows if each["kind"] == "Kustomization")
        # The tenant's role would allow it.
        with pytest.raises(AssertionError, match="HTTP Error 403"):
            ask("/api/actions", {"action": "suspend", "object": unit}, key)
        assert json.loads(ask("/api/session", key=key))["readOnly"]
        assert not space.get("Kustomization", "app")["spec"].get("suspend")

    installation.flags.remove("--dashboard")
    installation.bootstrap()
    patiently(lambda: not any(installation.get(kind, NAME) for kind in ("Deployment", "Service")))
