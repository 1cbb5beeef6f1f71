"""The dashboard as an operator uses it."""

import re

from playwright.sync_api import expect

from tests.support.fleet import CHART_PROXY, CLUSTER, RELEASE_PROXY, Fleet
from tests.support.identity import turn_on
from tests.support.rollouts import PAUSE, analysis, web_metric, weight
from tests.support.waiting import eventually
from trimtab.api.addons.kinds import CLUSTER_KIND
from trimtab.api.crds import crd_of

KUSTOMIZATION = "kustomize.toolkit.fluxcd.io/Kustomization"


def heading(page):
    return page.get_by_role("heading", level=1)


def part(page, name):
    return page.get_by_role("region", name=name, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def test_a_release_breaks_shows_its_cause_and_turns_ready_with_no_reload(page, ui, space, releases):
    space.secret("private", {"values.yaml": "database: {login: hunter2-in-a-secret}"})
    sources = [{"kind": "Secret", "name": "private"}]
    releases.deliver(valuesFrom=sources, values={"replicas": 3, "adminPassword": "hunter2-inline"})
    page.goto(ui.url(f"/?namespace={space.name}&kind=HelmRelease"))
    page.evaluate("window.isFirstLoad = true")
    row = part(page, "Objects").get_by_role("row").last
    expect(row).to_contain_text("Ready")
    assert "token" not in page.url

    releases.patch({"spec": {"values": {"message": ""}}})
    cause = part(page, "Causes").get_by_role("article").filter(has_text=space.name)
    expect(cause).to_contain_text("a message is needed")
    expect(cause).to_contain_text("templates/config.yaml")
    expect(row).to_contain_text("Failed")

    row.get_by_role("link").click()
    expect(part(page, "Why")).to_contain_text("a message is needed")
    releases.patch({"spec": {"values": {"message": "mended"}}})
    expect(heading(page)).to_have_text("app Ready")
    expect(part(page, "Why")).to_have_count(0)
    expect(part(page, "History")).to_contain_text("v2: app 1.0.0")
    expect(part(page, "Events")).to_contain_text("UpgradeSucceeded")
    expect(part(page, "Inventory").get_by_role("row", name="Ready")).to_have_count(2)
    expect(part(page, "Values")).to_contain_text(re.compile(r"login: .?\*\*\*.*replicas: 3", re.S))
    assert "hunter2" not in page.content()

    page.go_back()
    expect(row).to_contain_text("Ready")
    expect(cause).to_have_count(0)
    assert page.evaluate("window.isFirstLoad")


def test_a_canary_is_watched_aborted_retried_and_promoted(page, ui, space, web, services):
    services.script["/rate"] = [(200, b'{"rate": 0.97}', {})] * 2
    metric = web_metric(f"{services.url}/rate", "success-rate", count=2, interval="1s")
    metric |= {"successCondition": "result >= {{args.least}}"}
    metric["provider"]["web"]["jsonPath"] = "{$.rate}"
    check = web.check(metric, args=[{"name": "least"}])
    web.start(web.canary(weight(25), PAUSE, {"analysis": analysis(least="0.95")}, PAUSE), check)
    page.goto(ui.url("/rollouts"))
    page.get_by_role("row", name=space.name).get_by_role("link").click()
    expect(part(page, "Traffic")).to_contain_text("All of it goes to revision 1, app:1")
    now = page.locator("[aria-current=step]")

    web.update("app:2")
    expect(now).to_contain_text("2. Now")
    expect(part(page, "Traffic")).to_contain_text("Canary 25%")
    press(page, "Abort")
    press(page, "Cancel")
    assert not web.status().get("abort")
    press(page, "Abort")
    press(page, "Abort")
    press(page, "Retry")
    web.paused(1)
    expect(now).to_contain_text("2. Now")

    press(page, "Promote")
    expect(now).to_contain_text("4. Now")
    plot = part(page, "Analysis").get_by_role("img")
    expect(plot).to_have_accessible_name("success-rate: 0.97, 0.97; passes >= 0.95")
    web.paused(3)
    # One who still looks at an earlier step promotes nothing.
    order = {"action": "promote", "object": f"argoproj.io/Rollout/{space.name}/web", "seen": "old"}
    assert "has moved on" in ui.call("POST", "/api/actions", order)[2]
    press(page, "Promote")
    expect(part(page, "Traffic")).to_contain_text("All of it goes to revision 2, app:2")
    expect(part(page, "ReplicaSets").get_by_role("listitem")).to_have_count(4)


def test_the_graph_marks_the_blocking_path_and_all_works_by_keyboard(page, ui, space):
    space.commit({f"{name}/a.yaml": space.config_map(name) for name in ("apps", "other")})
    space.source()
    space.unit("base")
    space.unit("apps", after=["base"])
    space.unit("other")
    page.goto(ui.url(f"/graph?namespace={space.name}"))
    for name in (
        "base, Kustomization · Failed, on the blocking path",
        "apps, Kustomization · Waiting, on the blocking path",
        "other, Kustomization · Ready",
    ):
        expect(page.get_by_role("link", name=name, exact=True)).to_be_visible()
    expect(page.locator(".graph .blocks")).to_have_count(1)

    def activate(role, name):
        target = page.get_by_role(role, name=name).first
        expect(target).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reaches {name}")

    activate("link", "apps, Kustomization")
    expect(part(page, "Why").locator(".chain")).to_contain_text(re.compile("apps.*base"))
    activate("button", "Suspend")
    expect(heading(page)).to_have_text("apps Suspended")
    activate("button", "Resume")
    activate("button", "Reconcile")
    eventually(lambda: space.get("Kustomization", "apps")["status"].get("lastHandledReconcileAt"))

    activate("button", "Dark theme")
    page.reload()
    expect(heading(page)).to_have_text("apps Waiting")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    activate("link", "Overview")
    expect(page.get_by_role("searchbox")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type(f"{space.name} other")
    expect(part(page, "Objects").get_by_role("row")).to_have_count(2)
    assert f"q={space.name}+other" in page.url


def test_a_large_graph_unfolds_and_a_row_that_moves_keeps_the_focus(page, ui, space):
    for index in range(32):
        space.unit(f"u{index:02}", suspend=True)
    page.goto(ui.url(f"/graph?namespace={space.name}"))
    page.get_by_role("link", name="32 \N{MULTIPLICATION SIGN} Suspended").click()
    expect(page.locator(".graph .node")).to_have_count(26)
    page.get_by_role("link", name="Fold again").click()
    expect(page.locator(".graph .node")).to_have_count(1)

    page.goto(ui.url(f"/?namespace={space.name}"))
    link = part(page, "Objects").get_by_role("link", name="u31")
    link.focus()
    space.patch("Kustomization", "u31", {"spec": {"suspend": False}})
    expect(part(page, "Objects").get_by_role("row").nth(1)).to_contain_text("u31")
    expect(link).to_be_focused()


def test_managed_resources_and_the_fleet_lead_to_their_pages(page, ui, space, chart_server):
    api = space.api
    # These kinds appear while the page is open.
    page.goto(ui.url("/managed"))
    expect(page.get_by_role("main")).to_contain_text("There are no managed resources")
    api.apply(crd_of(CLUSTER_KIND))
    turn_on(api)
    realm = {"apiVersion": "realm.keycloak.crossplane.io/v1alpha1", "kind": "Realm"}
    api.apply(realm | {"metadata": {"name": "staff"}, "spec": {"forProvider": {"realm": "staff"}}})
    page.get_by_role("link", name="staff").click()
    expect(part(page, "Why")).to_contain_text("ProviderConfig")

    fleet = Fleet(api, {"edge": api}, chart_server)
    fleet.cluster("edge")
    fleet.proxy()
    page.get_by_role("link", name="Fleet").click()
    row = part(page, f"Namespace {fleet.name}").get_by_role("row", name="edge")
    expect(row).to_contain_text("1.0.0, revision 1")
    for kind in (CLUSTER, RELEASE_PROXY, CHART_PROXY):
        page.locator(f"table a[href*='/{kind.rpartition('/')[2]}/']").click()
        expect(part(page, "Events")).to_be_visible()
        page.go_back()


def test_a_held_prune_is_approved(page, ui, space):
    name = f"{space.name}-data"
    doomed = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    space.commit({"app/a.yaml": space.config_map("a"), "app/b.yaml": doomed})
    space.source()
    space.unit("app")
    space.ready("app")
    space.push({"app/b.yaml": None})
    page.goto(ui.url())
    held = part(page, "Waiting for a person").get_by_role("article").filter(has_text=name)
    held.get_by_role("button", name="Approve deletion").click()
    press(page, "Approve deletion")
    expect(held).to_have_count(0)
    assert (space.api.get("Namespace", name) or {"status": {}})["status"].get("phase") != "Active"


def test_markup_from_the_cluster_stays_text(page, ui, space):
    markup = '<img src=x onerror="window.ran=1"><b id="bold">x</b></code><script>ran=1</script>'
    space.commit({"a.yaml": space.config_map("a")})
    space.source()
    space.unit("app", path=markup)
    for path in ("/", f"/objects/{KUSTOMIZATION}/{space.name}/app", "/graph"):
        page.goto(ui.url(f"{path}?namespace={space.name}"))
        expect(page.get_by_role("main")).to_contain_text('<b id="bold">')
        assert (
            page.evaluate("[window.ran, document.querySelector('#bold, main img')]") == [None] * 2
        )
    # Nor could a slip in our own code turn text into markup.
    refusal = (
        "try { new DOMParser().parseFromString('<b>', 'text/html') } catch (e) { return e.name }"
    )
    with page.context.new_page() as other:
        other.goto(ui.url())
        assert other.evaluate(f"() => {{ {refusal} }}") == "TypeError"


def test_it_says_when_the_api_server_is_away_and_recovers(page, ui, space, sandbox):
    space.commit({"app/a.yaml": space.config_map("a")})
    space.source()
    space.unit("app")
    page.goto(ui.url(f"/objects/{KUSTOMIZATION}/{space.name}/app"))
    expect(heading(page)).to_have_text("app Ready")

    sandbox.__exit__()
    try:
        expect(page.get_by_role("alert")).to_contain_text(
            "cannot reach the Kubernetes API", ignore_case=True
        )
        expect(heading(page)).to_have_text("app Ready")
    finally:
        sandbox.__enter__()
    space.patch("Kustomization", "app", {"spec": {"suspend": True}})
    expect(heading(page)).to_have_text("app Suspended")
    expect(page.get_by_role("alert")).to_be_empty()
