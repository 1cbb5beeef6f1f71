"""Each scenario gives the costs of its rows."""

import asyncio
import statistics

import yaml

from benchmarks.delivery.meter import CPU, MEMORY, REQUESTS, TIME
from tests.support.charts import ChartServer, chart_files, package
from tests.support.releases import Releases
from trimtab.api.meta import is_ready
from trimtab.api.releases import HELM_RELEASE

DEPTH, COMMITS, UNITS, RELEASES = 10, 9, 200, 100
IDLE_SECONDS = 5

# How many times lower than tuned Flux's each of our costs is to be.
TARGETS = {
    "chain, first delivery": {TIME: 15},
    "chain, a commit": {TIME: 15},
    "one Kustomization, a commit": {TIME: 1.2},
    "200 Kustomizations": {TIME: 4, CPU: 4, MEMORY: 2},
    "the same, one file changes": {TIME: 20, CPU: 20, REQUESTS: 8},
    "200 overlays": {TIME: 3, CPU: 3},
    "100 releases, install": {TIME: 2, CPU: 1.5, MEMORY: 1.5},
    "the same, upgrade": {TIME: 2.5, CPU: 2, MEMORY: 1.5},
    "idle": {MEMORY: 2},
}


async def chain(arena):
    names = [f"link{index}" for index in range(DEPTH)]
    for index, name in enumerate(names):
        arena.space.unit(name, after=names[:index][-1:], wait=True)
    costs = {
        "chain, first delivery": await arena.follow_commit(arena.files(names), names),
        "chain, a commit": await arena.follow_commit(arena.files(names, "2"), names),
    }
    # Flux's runs are side by side, and share the pages of their programs.
    return {row: {e: cost[e] for e in (TIME, CPU, REQUESTS)} for row, cost in costs.items()}


async def one(arena):
    await asyncio.sleep(IDLE_SECONDS)
    idle = {MEMORY: arena.meter.mebibytes()}
    arena.publish(arena.files(["app"]))
    await arena.deliver(["app"])
    costs = [
        await arena.follow_commit(arena.files(["app"], f"v{index}"), ["app"])
        for index in range(COMMITS)
    ]
    medians = {name: statistics.median(each[name] for each in costs) for name in costs[0]}
    return {"one Kustomization, a commit": medians, "idle": idle}


async def many(arena):
    names = [f"app{index}" for index in range(UNITS)]
    arena.publish(arena.files(names))
    first = await arena.deliver(names)
    changed = {"app7/configmap.yaml": arena.space.config_map("app7", "2")}
    return {
        "200 Kustomizations": first,
        "the same, one file changes": await arena.follow_commit(changed, names),
    }


async def overlays(arena):
    """Each renames the base, and merges a patch into a list of its Deployment."""
    names, files = [f"app{index}" for index in range(UNITS)], arena.files(["base"])
    files["base/kustomization.yaml"] = {"resources": [path.partition("/")[2] for path in files]}
    for name in names:
        container = {"name": "app", "env": [{"name": "APP", "value": name}]}
        spec = {"template": {"spec": {"containers": [container]}}}
        files[f"{name}/patch.yaml"] = arena.space.manifest("Deployment", "base", spec=spec)
        files[f"{name}/kustomization.yaml"] = {
            "resources": ["../base"],
            "nameSuffix": f"-{name}",
            "labels": [{"pairs": {"app": name}, "includeSelectors": True}],
            "patches": [{"path": "patch.yaml"}],
        }
    arena.publish(files)
    return {"200 overlays": await arena.deliver(names)}


async def releases(arena):
    """Each is an app, from one chart, and has values of its own."""
    names, costs = [f"app{index}" for index in range(RELEASES)], {}
    with ChartServer() as server:
        charts = Releases(arena.space, server, None)
        templates = yaml.safe_dump_all(arena.app("{{ .Release.Name }}", "{{ .Values.word }}"))
        charts.repo.publish(package(chart_files(files={"templates/app.yaml": templates})))
        charts.source()
        arena.space.wait("HelmRepository", "charts", is_ready)
        for revision, row in enumerate(("100 releases, install", "the same, upgrade"), 1):

            def is_done(obj, revision=revision):
                return is_ready(obj) and obj["status"]["history"][0]["version"] == revision

            objects = [charts.manifest(e, values={"word": f"{e}-{revision}"}) for e in names]
            end = await arena.all_are(HELM_RELEASE, names, is_done)
            costs[row] = await arena.meter.cost_of(arena.create(HELM_RELEASE, objects, end))
    return costs


SCENARIOS = {each.__name__: each for each in (chain, one, many, overlays, releases)}
