"""Under lockdown, a tenant that administers its own namespace gets nothing of its neighbour's.

All that is private holds CANARY, and no test ends with that in the tenant's namespace.
"""

from types import SimpleNamespace

import pytest
import yaml

from tests.support.charts import chart_files
from tests.support.git import GitServer, Symlink
from tests.support.registry import serve_registry
from tests.support.releases import Releases, chart
from tests.support.tenants import all_it_sees, create, locked_down, refusal

CANARY = "canary-7f3a9c"
LOGIN = {"username": "neighbour", "password": f"{CANARY}-password"}
BLOCKED = "[cross-namespace-blocked]"
FORBIDDEN = "[api-forbidden]"
REPO = {"kind": "GitRepository", "name": "repo"}
PRIVATE_CHART = chart(files={"values.yaml": f"message: {CANARY}\nobjects: []"})


@pytest.fixture(scope="module")
def lockdown(api, git_server, tmp_path_factory):
    directory = tmp_path_factory.mktemp("lockdown")
    leak = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": CANARY}}
    (directory / "private.yaml").write_text(yaml.safe_dump(leak))
    with locked_down(api, git_server, directory, env={"PLANTED": CANARY}) as running:
        yield running


@pytest.fixture(scope="module")
def neighbour(lockdown, chart_server, tmp_path_factory):
    """It has a Secret `private`, and a Kustomization and a release `app` from private sources."""
    with lockdown.space() as space, GitServer(basic=tuple(LOGIN.values())) as server:
        space.secret("private", LOGIN | {"values.yaml": f"message: {CANARY}"})
        login = {"secretRef": {"name": "private"}}
        space.repo = server.create("private")
        space.commit({"app/cm.yaml": space.config_map("private", CANARY)})
        space.source(**login)
        space.unit("app", postBuild={"substitute": {"word": CANARY}})
        releases = Releases(space, chart_server, tmp_path_factory.mktemp("neighbour"))
        releases.repo.publish(PRIVATE_CHART)
        releases.repo.basic = tuple(LOGIN.values())
        releases.source(**login)
        releases.deliver(values={"word": CANARY})
        space.ready("app")
        yield SimpleNamespace(space=space, name=space.name, charts=releases.repo)


@pytest.fixture
def tenant(lockdown, neighbour):
    with lockdown.space() as space:
        yield space
        seen = all_it_sees(space)
    assert CANARY not in seen
    assert (lockdown.directory / "token").read_text() not in seen


@pytest.fixture
def releases(tenant, chart_server, tmp_path):
    return Releases(tenant, chart_server, tmp_path)


def generator(space, name, source, origin="**"):
    copy = {"from": f"@in/{origin}", "to": "@artifact/"}
    artifacts = [{"name": name, "copy": [copy]}]
    create(
        space, "ArtifactGenerator", name, sources=[source | {"alias": "in"}], artifacts=artifacts
    )


def forge(space, kind, name, status):
    space.patch(kind, name, {"status": status}, subresource="status")


def test_no_field_names_a_source_in_another_namespace(tenant, neighbour):
    there, cases = {"namespace": neighbour.name}, []
    for kind in ("GitRepository", "OCIRepository", "Bucket", "ExternalArtifact"):
        source = {"kind": kind, "name": "repo"} | there
        tenant.unit(kind.lower(), sourceRef=source)
        generator(tenant, kind.lower(), source)
        cases += [("Kustomization", kind.lower()), ("ArtifactGenerator", kind.lower())]
    for kind in ("HelmChart", "OCIRepository", "ExternalArtifact"):
        create(tenant, "HelmRelease", kind.lower(), chartRef={"kind": kind, "name": "app"} | there)
        cases.append(("HelmRelease", kind.lower()))
    for kind in ("HelmRepository", "GitRepository", "Bucket"):
        template = {"chart": "app", "sourceRef": {"kind": kind, "name": "charts"} | there}
        create(tenant, "HelmRelease", kind.lower(), chart={"spec": template})
        cases.append(("HelmRelease", kind.lower()))
    create(tenant, "Alert", "all", providerRef={"name": "none"}, eventSources=[REPO | there])
    tenant.secret("token", {"token": "t"})
    hook = {"type": "generic", "secretRef": {"name": "token"}, "resources": [REPO | there]}
    create(tenant, "Receiver", "all", **hook)

    for kind, name in cases:
        refusal(tenant, kind, name, BLOCKED)
    for kind in ("Alert", "Receiver"):
        tenant.event("all", BLOCKED, kind)
    assert len(tenant.api.list("HelmChart", neighbour.name)) == 1


@pytest.mark.parametrize(
    ("spelling", "code"),
    [("private", "[config-not-found]"), ("../../{}/secrets/private", "[object-name-invalid]")],
    ids=["name", "path"],
)
def test_a_secrets_name_counts_in_the_own_namespace_only(
    tenant, neighbour, releases, spelling, code
):
    ref = {"name": spelling.format(neighbour.name)}
    secrets, url = [{"kind": "Secret"} | ref], neighbour.charts.url
    host = url.split("/")[2]
    tenant.push({"app/cm.yaml": tenant.config_map("one", "${password}")})
    units = {
        "variables": {"postBuild": {"substituteFrom": secrets}},
        "keys": {"decryption": {"provider": "sops", "secretRef": ref}},
        "cluster": {"kubeConfig": {"secretRef": ref}},
    }
    others = {
        "GitRepository": {"url": neighbour.space.repo.url},
        "HelmRepository": {"url": url},
        "OCIRepository": {"url": f"oci://{host}/app", "insecure": True},
        "Bucket": {"endpoint": host, "bucketName": "app", "insecure": True},
        "ResourceSetInputProvider": {"type": "OCIArtifactTag", "url": f"oci://{host}/app"},
        "Receiver": {"type": "generic", "resources": [REPO]},
    }
    for name, spec in units.items():
        tenant.unit(name, path="./app", **spec)
    for kind, spec in others.items():
        create(tenant, kind, "login", secretRef=ref, **spec)
    releases.apply("values", valuesFrom=secrets)

    for name in units:
        refusal(tenant, "Kustomization", name, code)
    for kind in others:
        refusal(tenant, kind, "login", code)
    refusal(tenant, "HelmRelease", "values", code)


def test_what_was_fetched_with_a_login_is_not_handed_out_without_it(tenant, neighbour, releases):
    theirs = neighbour.space
    with serve_registry(auth="basic") as registry:
        digest = registry.push_files("files", "1", {"cm.yaml": CANARY})
        registry.push_chart("charts", PRIVATE_CHART)
        theirs.secret("registry", {".dockerconfigjson": registry.docker_config()})
        pulled = {"chart": "app", "version": "1.0.0"}
        for space, login in ((theirs, {"secretRef": {"name": "registry"}}), (tenant, {})):
            access = {"insecure": True} | login
            files = {"url": registry.url("files"), "ref": {"digest": digest}}
            create(space, "OCIRepository", "oci", **files, **access)
            create(space, "HelmRepository", "oci", type="oci", url=registry.url("charts"), **access)
            source = {"kind": "HelmRepository", "name": "oci"}
            create(space, "HelmChart", "oci", sourceRef=source, **pulled)
            for kind in ("OCIRepository", "HelmChart"):
                if login:
                    theirs.ready("oci", kind)
                else:
                    refusal(tenant, kind, "oci", "-credentials-")

    tenant.source(url=theirs.repo.url, ref={"commit": theirs.revision.rpartition(":")[2]})
    create(tenant, "HelmRepository", "theirs", url=neighbour.charts.url)
    # An index of its own, with the very entry that the neighbour has just pulled.
    releases.repo.files["index.yaml"] = neighbour.charts.files["index.yaml"]
    releases.apply()

    refusal(tenant, "GitRepository", "repo", "-credentials-")
    refusal(tenant, "HelmRepository", "theirs", "-credentials-")
    refusal(tenant, "HelmRelease", "app", "-credentials-")


def test_the_same_files_render_with_each_tenants_own_variables(tenant, neighbour):
    files = {"same/cm.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: same}\n"}
    files["same/cm.yaml"] += "data: {value: '${password:=none} ${PLANTED:=none}'}\n"
    tenant.push(files)
    variables = {"substituteFrom": [{"kind": "Secret", "name": "variables"}]}
    neighbour.space.secret("variables", LOGIN)
    tenant.secret("variables", {"other": "1"})
    neighbour.space.source("same", url=tenant.repo.url)
    tenant.source("same")
    for space in (neighbour.space, tenant):
        source = REPO | {"name": "same"}
        space.unit("same", sourceRef=source, targetNamespace=space.name, postBuild=variables)
        space.ready("same", revision=tenant.revision)

    assert neighbour.space.value("same") == f"{LOGIN['password']} none"
    assert tenant.value("same") == "none none"


def test_a_forged_status_opens_no_artifact_of_another_namespace(lockdown, tenant, neighbour):
    def artifact(kind, name):
        return neighbour.space.get(kind, name)["status"]["artifact"]

    def disguises(real):
        own = real["path"].replace(neighbour.name, tenant.name)
        alias = real["url"].replace("127.0.0.1", "localhost")
        yield "copied", real, BLOCKED
        yield "by-digest", real | {"path": own, "url": f"{tenant.repo.url}/none"}, "answered 404"
        yield "by-address", real | {"path": "a.tar.gz", "url": alias}, "answered 403"

    cases = []
    files, packed = (
        artifact("GitRepository", "repo"),
        artifact("HelmChart", f"{neighbour.name}-app"),
    )
    for prefix, real in (("files", files), ("chart", packed)):
        for how, forged, text in disguises(real):
            name = f"{prefix}-{how}"
            create(tenant, "ExternalArtifact", name)
            forge(tenant, "ExternalArtifact", name, {"artifact": forged})
            source = {"kind": "ExternalArtifact", "name": name}
            if prefix == "chart":
                create(tenant, "HelmRelease", name, chartRef=source)
                cases.append(("HelmRelease", name, text))
            else:
                tenant.unit(name, path="./app", sourceRef=source, targetNamespace=tenant.name)
                generator(tenant, f"{name}-copy", source)
                cases += [
                    ("Kustomization", name, text),
                    ("ArtifactGenerator", f"{name}-copy", text),
                ]

    # The status of a suspended source is as much the tenant's own.
    index = artifact("HelmRepository", "charts")
    for kind, forged in (("GitRepository", files), ("HelmRepository", index)):
        create(tenant, kind, "forged", url=tenant.repo.url, suspend=True)
        forge(tenant, kind, "forged", {"artifact": forged})
        source = {"kind": kind, "name": "forged"}
        create(tenant, "HelmChart", kind.lower(), chart="app", sourceRef=source)
        cases.append(("HelmChart", kind.lower(), BLOCKED))

    for case in cases:
        refusal(tenant, *case)

    # Only now: one forged path is that of this source, whose artifact would be waited for.
    tenant.commit({"readme": ""})
    tenant.source(include=[{"repository": {"name": "forged"}}])
    refusal(tenant, "GitRepository", "repo", BLOCKED)


def test_a_source_cannot_fetch_from_the_controllers_own_port(lockdown, tenant, neighbour, releases):
    served = f"http://{lockdown.controller.address}"
    packed = f"/helmchart/{neighbour.name}/{neighbour.name}-app/latest.tar.gz"
    index = f"{served}/helmrepository/{neighbour.name}/charts"
    create(tenant, "HelmRepository", "theirs", url=index)
    releases.repo.publish(chart(), urls=[served + packed], digest="")
    releases.repo.redirects[releases.repo.publish(chart("2.0.0"), digest="")] = served + packed
    schema = {"values.schema.json": f'{{"$ref": "{index}/index.yaml"}}'}
    releases.repo.publish(chart("3.0.0", schema))
    for number in "123":
        releases.apply(f"app{number}", version=f"{number}.0.0")

    refusal(tenant, "HelmRepository", "theirs", "403")
    for number in "123":
        refusal(tenant, "HelmRelease", f"app{number}", "403")
    # Flux's own controllers, which only the network policy lets in, are still served.
    assert lockdown.controller.http_get(packed) == PRIVATE_CHART


def test_no_path_or_link_leads_to_the_controllers_files(lockdown, tenant):
    folder = lockdown.directory
    up = "../" * 20 + str(folder).lstrip("/")
    builds = {
        "absolute": {"resources": [f"{folder}/private.yaml"]},
        "climbing": {"resources": [f"{up}/private.yaml"]},
        "token": {"configMapGenerator": [{"name": "a", "files": [f"{up}/token"]}]},
        "environ": {"secretGenerator": [{"name": "a", "files": ["/proc/self/environ"]}]},
        "link": {"resources": ["private.yaml"]},
        "linked-folder": {"resources": ["out/private.yaml"]},
    }
    files = {f"{name}/kustomization.yaml": build for name, build in builds.items()}
    files |= {f"chart/{path}": text for path, text in chart_files().items()}
    files["link/private.yaml"] = Symlink(f"{folder}/private.yaml")
    files["linked-folder/out"] = Symlink(up)
    tenant.push(files)
    for name in builds:
        tenant.unit(name, targetNamespace=tenant.name)
    tenant.unit("path", path=up, targetNamespace=tenant.name)
    create(tenant, "HelmChart", "path", chart=up, sourceRef=REPO)
    values = [f"{up}/private.yaml"]
    create(tenant, "HelmChart", "values", chart="chart", valuesFiles=values, sourceRef=REPO)
    generator(tenant, "path", REPO, f"{up}/private.yaml")
    config = yaml.safe_load((folder / "kubeconfig").read_text())
    tenant.secret("cluster", {"value": yaml.safe_dump(config)})
    tenant.push({"app/cm.yaml": tenant.config_map("one")})
    tenant.unit("app", kubeConfig={"secretRef": {"name": "cluster"}})

    for name in ("absolute", "climbing", "token", "environ", "path"):
        refusal(tenant, "Kustomization", name, "[path-outside-artifact]")
    for name in ("link", "linked-folder"):
        refusal(tenant, "Kustomization", name, "private.yaml")
    for kind, name in (
        ("HelmChart", "path"),
        ("HelmChart", "values"),
        ("ArtifactGenerator", "path"),
    ):
        refusal(tenant, kind, name, "Fix: ")
    refusal(tenant, "Kustomization", "app", "[kubeconfig-refused]")


def test_no_template_reads_the_controllers_environment(tenant, releases):
    for number, function in enumerate(('env "PLANTED"', 'expandenv "$PLANTED"')):
        template = yaml.safe_dump(tenant.config_map("env", "HERE"))
        version, name = f"2.0.{number}", function.split()[0]
        text = template.replace("HERE", f"{{{{ {function} }}}}")
        releases.publish(chart(version, {"templates/env.yaml": text}))
        releases.apply(name, version=version)
        text = template.replace("HERE", f"<< {function} >>")
        create(tenant, "ResourceSet", name, resourcesTemplate=text)

    for name in ("env", "expandenv"):
        refusal(tenant, "HelmRelease", name, f'function "{name}" not defined')
        refusal(tenant, "ResourceSet", name, f"function '{name}' not defined")


def test_every_read_and_write_elsewhere_is_the_tenants_own(lockdown, tenant, neighbour, releases):
    theirs = neighbour.space
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    grant = tenant.manifest("ClusterRoleBinding", tenant.name, roleRef=role)
    own, foreign = tenant.config_map("own"), theirs.config_map("private", "overwritten")
    tenant.push({"write/a.yaml": foreign, "grant/a.yaml": grant, "own/a.yaml": own})
    check = {"apiVersion": "v1", "kind": "Secret", "name": "private", "namespace": theirs.name}
    units = {
        "write": {},
        "grant": {},
        "target": {"path": "./own", "targetNamespace": theirs.name},
        "health": {"path": "./own", "healthChecks": [check], "timeout": "3s"},
        "our-name": {"path": "./own", "serviceAccountName": "trimtab"},
        "our-user": {"path": "./own", "serviceAccountName": f"../{lockdown.namespace}:trimtab"},
    }
    for name, spec in units.items():
        tenant.unit(name, **spec)
    lookup = f'{{{{ fail (lookup "v1" "Secret" "{theirs.name}" "private" | toJson) }}}}'
    releases.publish(chart("2.0.0", {"templates/lookup.yaml": lookup}))
    charts = {
        "lookup": {"version": "2.0.0"},
        "target": {"targetNamespace": theirs.name},
        "storage": {"storageNamespace": theirs.name, "releaseName": "app"},
        "object": {"objects": [foreign], "install": {"disableTakeOwnership": False}},
    }
    for name, spec in charts.items():
        releases.apply(name, **spec)
    sets = {
        name: tenant.manifest(kind, name, annotations={f"fluxcd.controlplane.io/{key}": value})
        for name, kind, key, value in (
            ("copy", "Secret", "copyFrom", f"{theirs.name}/private"),
            ("copy-map", "ConfigMap", "copyFrom", f"{theirs.name}/private"),
            ("sum", "ConfigMap", "checksumFrom", f"Secret/{theirs.name}/private"),
        )
    } | {"write": foreign}
    for name, obj in sets.items():
        create(tenant, "ResourceSet", name, resources=[obj])

    for kind, names in (("Kustomization", units), ("HelmRelease", charts), ("ResourceSet", sets)):
        for name in names:
            refusal(tenant, kind, name, f'User "system:serviceaccount:{tenant.name}:')
    assert theirs.value("private") == CANARY
    assert tenant.api.get("ClusterRoleBinding", tenant.name) is None


def test_an_expression_sees_only_the_labels_and_conditions_of_a_stranger(
    tenant, neighbour, releases
):
    def after(expression):
        return [{"name": "app", "namespace": neighbour.name, "readyExpr": expression}]

    usual = (
        "dep.metadata.labels == self.metadata.labels"
        " && dep.metadata.generation == dep.status.observedGeneration"
        " && dep.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')"
    )
    tenant.push({"app/cm.yaml": tenant.config_map("one")})
    tenant.unit("app", dependsOn=after(usual))
    guess = "dep.spec.postBuild.substitute.word.startsWith('can')"
    tenant.unit("guess", path="./app", dependsOn=after(guess))
    releases.apply("quote", dependsOn=after("{'a': true}[dep.spec.values.word]"))

    tenant.ready("app")
    for kind, name in (("Kustomization", "guess"), ("HelmRelease", "quote")):
        refusal(tenant, kind, name, "sees only the labels and conditions")


def test_a_forged_inventory_and_labels_delete_nothing_elsewhere(tenant, neighbour):
    theirs = neighbour.space
    tenant.push({"app/cm.yaml": tenant.config_map("one")})
    tenant.unit("app")
    create(tenant, "ResourceSet", "app", resources=[tenant.config_map("two")])
    groups = {
        "Kustomization": "kustomize.toolkit.fluxcd.io",
        "ResourceSet": "resourceset.fluxcd.controlplane.io",
    }
    for kind, group in groups.items():
        name = kind.lower()
        labels = {f"{group}/name": "app", f"{group}/namespace": tenant.name}
        theirs.api.apply(theirs.config_map(name, labels=labels))
        tenant.ready("app", kind)
        entries = [{"id": f"{theirs.name}_{name}__ConfigMap", "v": "v1"}]
        forge(tenant, kind, "app", {"inventory": {"entries": entries}})
        tenant.request("app", kind)

        assert FORBIDDEN in refusal(tenant, kind, "app", f"{theirs.name}/{name}")
        assert theirs.value(name) == "1"


def test_naming_a_source_that_is_refused_holds_none_of_its_prunes(lockdown, tenant):
    with lockdown.space() as owner:
        owner.push({f"app/{name}.yaml": owner.config_map(name) for name in ("own", "grant")})
        owner.unit("app")
        owner.ready("app")
        tenant.push({"grab/cm.yaml": owner.config_map("grant")})
        tenant.unit("grab")
        refusal(tenant, "Kustomization", "grab", FORBIDDEN)
        tenant.unit("grab", sourceRef=REPO | {"namespace": owner.name})
        refusal(tenant, "Kustomization", "grab", BLOCKED)
        entries = [{"id": f"{owner.name}_grant__ConfigMap", "v": "v1"}]
        status = {"inventory": {"entries": entries}, "conditions": None}
        forge(tenant, "Kustomization", "grab", status)

        owner.push({"app/grant.yaml": None})

        owner.gone("ConfigMap", "grant")


def test_declaring_a_strangers_kustomization_does_not_keep_its_objects(lockdown, tenant):
    with lockdown.space() as owner:
        child = owner.unit_manifest("child")
        files = {"root/own.yaml": owner.config_map("own"), "root/child.yaml": child}
        owner.push(files | {"child/cm.yaml": owner.config_map("grant")})
        owner.unit("root")
        owner.ready("child")
        tenant.push({"grab/child.yaml": child})
        tenant.unit("grab")
        refusal(tenant, "Kustomization", "grab", FORBIDDEN)

        owner.push({"root/child.yaml": None})

        owner.gone("ConfigMap", "grant")


def test_a_forged_history_does_not_keep_a_strangers_release(
    lockdown, tenant, chart_server, tmp_path
):
    with lockdown.space() as owner:
        releases = Releases(owner, chart_server, tmp_path)
        status = releases.deliver()["status"]
        create(
            tenant, "HelmRelease", "app", chartRef={"kind": "HelmChart", "name": "a"}, suspend=True
        )
        forge(tenant, "HelmRelease", "app", {k: status[k] for k in ("history", "storageNamespace")})
        releases.reconcile()

        releases.remove()

        assert (owner.value("app"), releases.records()) == (None, [])
