"""The dashboard on 1,000 objects, in Chromium. `python -m benchmarks.dashboard [SCREENSHOTS]`

Exits with 1 if a median misses its target.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.stage import medians_of, peak_mebibytes
from tests.support.browser import Ui, chromium, tab_in
from tests.support.cluster import Controller, Sandbox, trimtab
from tests.support.git import GitServer
from tests.support.space import Space, condition
from tests.support.waiting import eventually

OBJECTS, TEAMS, CHANGES, RUNS = 1000, 9, 10, 3
USABLE = "from opening the address until a search has its result (s)"
SLOWEST = "from a change in the cluster until it shows, slowest of ten (s)"
TARGETS = {USABLE: 2, SLOWEST: 1}


def fill(space):
    """One source, a Kustomization for each team, and their apps. One team's has failed."""
    teams = [f"team-{n}" for n in range(TEAMS)]
    apps = [f"app-{n}" for n in range(OBJECTS - TEAMS - 1)]
    space.commit({f"{name}/a.yaml": space.config_map(name) for name in teams[1:] + apps})
    space.source()
    for name in teams:
        space.unit(name)
    for index, name in enumerate(apps):
        space.unit(name, after=[teams[index % TEAMS]])

    def have_settled():
        time.sleep(1)
        units = space.api.list("Kustomization", space.name)
        ready = sum(condition(each).get("status") == "True" for each in units)
        return ready == len(units) - len(apps[::TEAMS]) - 1

    eventually(have_settled, timeout=300)


def shown(page, selector, text):
    """Checked at every frame, where Playwright's own waits back off."""
    found = "([where, text]) => document.querySelector(where)?.textContent.includes(text)"
    page.wait_for_function(found, arg=[selector, text])


def run(space, browser, screenshots):
    """With a new server, so that no watch has started yet."""
    with Ui(space.api.kubeconfig) as ui, tab_in(browser, bypass_csp=True) as page:
        started = time.monotonic()
        page.goto(ui.url())
        shown(page, ".filters", f"{OBJECTS:,} objects")
        page.fill("[type=search]", "app-500")
        shown(page, "tbody tr", "app-500")
        usable, delays = time.monotonic() - started, []
        for index in range(CHANGES):
            started = time.monotonic()
            space.patch("Kustomization", "app-500", {"spec": {"suspend": not index % 2}})
            shown(page, "tbody tr", "Ready" if index % 2 else "Suspended")
            delays.append(time.monotonic() - started)
        started = time.monotonic()
        page.click("nav >> text=Graph")
        shown(page, ".graph", "team-0")
        drawn = time.monotonic() - started
        if screenshots:
            page.screenshot(path=Path(screenshots, "graph.png"), full_page=True)
        return {
            USABLE: usable,
            "from a change in the cluster until it shows, median (s)": statistics.median(delays),
            SLOWEST: max(delays),
            "from there to the graph (s)": drawn,
            "boxes in the graph": page.locator(".node").count(),
            "peak memory of the server (MiB)": peak_mebibytes(ui.process),
        }


def main(screenshots=None):
    with (
        tempfile.TemporaryDirectory() as folder,
        Sandbox(Path(folder) / "sandbox") as api,
        GitServer() as git_server,
        chromium() as browser,
    ):
        trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig)
        with Controller(api, Path(folder)) as controller:
            fill(space := Space(api, git_server, controller))
            medians = medians_of([run(space, browser, screenshots) for _ in range(RUNS)])
    return int(any(medians[name] > target for name, target in TARGETS.items()))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
