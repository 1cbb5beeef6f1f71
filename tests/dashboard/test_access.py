"""Who gets in, and what each may see and do."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import Ui
from tests.support.cluster import trimtab
from tests.support.space import Space
from tests.support.waiting import eventually

KUSTOMIZATION = "kustomize.toolkit.fluxcd.io/Kustomization"


@pytest.fixture
def suspension(space):
    """The order to suspend a Kustomization that is Ready."""
    space.commit({"app/a.yaml": space.config_map("a")})
    space.source()
    space.unit("app")
    space.ready("app")
    return {"action": "suspend", "object": f"{KUSTOMIZATION}/{space.name}/app"}


def is_suspended(space):
    return space.get("Kustomization", "app")["spec"].get("suspend", False)


def test_it_needs_its_token_its_own_host_and_its_own_origin(page, ui, space, suspension):
    port = ui.host.partition(":")[2]
    for status, how in (
        (401, {"key": ""}),
        (401, {"key": ui.key[:-1]}),
        (403, {"Host": f"example.com:{port}"}),
        (403, {"Host": f"127.0.0.1.example.com:{port}"}),
        (403, {"Origin": "http://example.com"}),
        (403, {"Origin": "http://127.0.0.1:1"}),
        (403, {"Origin": "null"}),
    ):
        assert ui.call("GET", "/api/views/overview", **how)[0] == status, how
        assert ui.call("POST", "/api/actions", suspension, **how)[0] == status, how
    assert not is_suspended(space)
    for path in ("/api/views/none", "/api/views/object?id=x", "/api/views/object?id=-/Secret/a/b"):
        assert ui.call("GET", path)[0] == 400
    assert ui.call("POST", "/api/actions", {"action": "delete"})[0] == 400
    assert ui.call("POST", "/api/actions", {"action": "x" * (64 << 10)})[0] == 413
    assert ui.call("GET", f"/api/views/object?id={KUSTOMIZATION}/{space.name}/none")[0] == 404

    status, headers, _ = ui.call("GET", "/api/views/overview", Host=f"localhost:{port}")
    assert status == 200
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    page.goto(f"http://{ui.host}/")
    expect(page.get_by_role("heading", level=1)).to_have_text("A token is needed")
    refused = trimtab("ui", "--listen", "0.0.0.0:0", check=False)
    assert (refused.returncode, "stays on loopback" in refused.stderr) == (2, True)


@pytest.mark.parametrize("flag", ["--read-only", "--sign-in"])
def test_read_only_has_no_buttons_and_refuses_on_the_server(page, space, suspension, flag):
    with Ui(space.api.kubeconfig, flag) as ui:
        if flag == "--sign-in":
            ui.key = json.loads(ui.call("POST", "/api/session", {"token": space.api.token})[2])[
                "key"
            ]
        page.goto(ui.url(f"/objects/{suspension['object']}"))
        expect(page.get_by_role("heading", level=1)).to_have_text("app Ready")
        expect(page.get_by_role("banner")).to_contain_text("Read-only")
        expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
        status, _, text = ui.call("POST", "/api/actions", suspension)
    assert (status, json.loads(text)["problem"]["code"]) == (403, "dashboard-read-only")
    assert not is_suspended(space)


def test_a_tenant_sees_and_does_only_what_its_token_may(page, space, git_server, suspension):
    api, tenant = space.api, Space(space.api, git_server)
    tenant.commit({"app/a.yaml": tenant.config_map("a")})
    tenant.source()
    tenant.unit("app")
    api.apply(tenant.manifest("ServiceAccount", "viewer"))
    subjects = [{"kind": "ServiceAccount", "name": "viewer", "namespace": tenant.name}]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "viewer"}
    api.apply(tenant.manifest("RoleBinding", "viewer", subjects=subjects, roleRef=role))

    def grant(*verbs):
        groups = [f"{each}.toolkit.fluxcd.io" for each in ("kustomize", "source", "helm")]
        rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list", *verbs]}]
        api.apply(tenant.manifest("Role", "viewer", rules=rules))

    grant("watch")
    path = f"{api.path('ServiceAccount', 'viewer', tenant.name)}/token"
    token = api.request("POST", path, {"spec": {}})["status"]["token"]
    main = page.get_by_role("main")
    own = {"action": "suspend", "object": f"{KUSTOMIZATION}/{tenant.name}/app"}

    # The server's own kubeconfig is an administrator's, and must count for nothing.
    with Ui(api.kubeconfig, "--sign-in", "--allow-actions") as ui:
        page.goto(ui.url())
        for given in ("wrong", token):
            page.get_by_label("Kubernetes token").fill(given)
            page.keyboard.press("Enter")
            expect(main).to_contain_text("does not accept" if given == "wrong" else tenant.name)
        expect(main).to_contain_text(f"You may not read anything outside {tenant.name}")
        key = page.evaluate("localStorage.getItem('key')")
        assert token not in page.evaluate("JSON.stringify(localStorage)")
        for view in ("overview", "graph", "rollouts", "managed", "fleet"):
            assert space.name not in ui.call("GET", f"/api/views/{view}", key=key)[2]

        page.goto(ui.url(f"/objects/{suspension['object']}"))
        expect(main).to_contain_text(f"You may not list kustomizations in namespace {space.name}")
        assert ui.call("POST", "/api/actions", suspension, key=key)[0] == 403

        page.goto(ui.url(f"/objects/{KUSTOMIZATION}/{tenant.name}/app"))
        expect(main.get_by_role("row", name="ConfigMap")).to_contain_text("you may not read it")
        page.get_by_role("button", name="Suspend").click()
        expect(page.locator("#toast")).to_contain_text("cannot patch")
        assert not is_suspended(tenant)
        grant("watch", "patch")
        eventually(lambda: ui.call("POST", "/api/actions", own, key=key)[0] == 200)
        expect(page.get_by_role("heading", level=1)).to_have_text("app Suspended")

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Kubernetes token")).to_be_visible()
        assert ui.call("GET", "/api/views/overview", key=key)[0] == 401

        # A Kustomization that the tenant may not read may have filled in any value from a Secret.
        page.get_by_label("Kubernetes token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        group = KUSTOMIZATION.partition("/")[0]
        labels = {f"{group}/name": "app", f"{group}/namespace": space.name}
        spec = {"interval": "1h", "suspend": True, "values": {"login": "hunter2"}}
        spec["chartRef"] = {"kind": "OCIRepository", "name": "none"}
        api.apply(tenant.manifest("HelmRelease", "app", labels=labels, spec=spec))
        page.goto(ui.url(f"/objects/helm.toolkit.fluxcd.io/HelmRelease/{tenant.name}/app"))
        expect(main).to_contain_text("You may not read its Kustomization")
        assert "hunter2" not in page.content()

        tenant.delete("ServiceAccount", "viewer")
        expect(main).to_contain_text("The cluster no longer accepts your token")
        expect(page.get_by_label("Kubernetes token")).to_be_visible()
    assert not is_suspended(space)
    tenant.close()
