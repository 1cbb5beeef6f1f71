"""SIGKILL, lost connections, a lost cache and a restart of the API server."""

import asyncio
import os
import random
import shutil
import threading
from contextlib import aclosing

import pytest

from tests.support.cluster import Api, Controller
from tests.support.relay import Relay
from tests.support.space import SHARD_LABEL, Space, condition
from tests.support.throttle import Throttle
from tests.support.waiting import eventually
from trimtab.api.core import CONFIG_MAP
from trimtab.api.meta import Key
from trimtab.install.crds import install_crds
from trimtab.kube.client import MAX_ATTEMPTS, Client
from trimtab.kube.watch import Changed, Listed, watch, whole
from trimtab.sandbox.control_plane import ControlPlane

OWNER = "kustomize.toolkit.fluxcd.io/name"
UNITS = ("a", "b", "c", "d")
KILLS = int(os.environ.get("KILL_ROUNDS", "8"))


@pytest.fixture
def relayed(space, tmp_path):
    """A controller for this test alone, behind a relay."""
    space.labels = {SHARD_LABEL: space.name}
    shard = f"--watch-label-selector={SHARD_LABEL}={space.name}"
    with Relay(space.api, tmp_path) as relay, Controller(relay.api, tmp_path, shard) as controller:
        yield relay, controller
        assert not controller.bugs()


def random_layout(rng):
    """Which units exist, and which of them has each object."""
    units = sorted(rng.sample(UNITS, rng.randint(2, len(UNITS))))
    return units, {f"o{n}": rng.choice(units) for n in range(16) if rng.random() < 0.8}


def files_of(space, layout, value):
    units, owners = layout
    files = {f"{unit}/all.yaml": None for unit in UNITS}
    for unit in units:
        names = [f"own-{unit}", *(name for name in owners if owners[name] == unit)]
        files[f"{unit}/all.yaml"] = [space.config_map(name, value) for name in names]
    chain = [space.unit_manifest(u, after=units[:i][-1:] * (i % 2)) for i, u in enumerate(units)]
    return files | {"root/units.yaml": chain}


def await_exactly(space, layout, value):
    """Returns the objects' UIDs."""
    units, owners = layout
    wanted = owners | {f"own-{unit}": unit for unit in units}

    def check():
        live = [each for each in space.api.list("ConfigMap", space.name) if "value" in each["data"]]
        state = {
            each["metadata"]["name"]: (each["metadata"]["labels"][OWNER], each["data"]["value"])
            for each in live
        }
        assert state == {name: (unit, value) for name, unit in wanted.items()}
        assert space.inventory("root") == [f"Kustomization/{unit}" for unit in units]
        assert len(space.api.list("Kustomization", space.name)) == len(units) + 1
        for unit in units:
            listed = sorted(f"ConfigMap/{name}" for name in wanted if wanted[name] == unit)
            assert space.inventory(unit) == listed
        return {each["metadata"]["name"]: each["metadata"]["uid"] for each in live}

    return eventually(check)


@pytest.mark.timeout(60 * KILLS)
@pytest.mark.long
def test_killed_at_random_points_it_converges_with_no_orphan_and_no_wrongful_delete(space, relayed):
    relay, controller = relayed
    rng = random.Random(int(os.environ.get("KILL_SEED", "1")) + space.api.has_our_crds)
    layout = random_layout(rng)
    space.push(files_of(space, layout, "0"))
    space.unit("root")
    uids = await_exactly(space, layout, "0")

    for round_ in range(1, KILLS + 1):
        interrupted, later = random_layout(rng), random_layout(rng)
        countdown, killed = iter(range(rng.randint(1, 90), -(10**6), -1)), threading.Event()

        def count(countdown=countdown, killed=killed):
            if next(countdown) == 0:
                controller.kill()
                killed.set()

        relay.on_send = count
        space.commit(files_of(space, interrupted, f"{round_}-interrupted"))
        space.request("repo", "GitRepository")
        # A commit that needs few requests is killed in a later pass.
        eventually(lambda killed=killed: killed.wait(1) or not space.request("root"))

        space.commit(files_of(space, later, str(round_)))
        if rng.random() < 0.5:
            shutil.rmtree(controller.cache)
        space.request("repo", "GitRepository")
        controller.start()

        after = await_exactly(space, later, str(round_))
        always_wanted = layout[1].keys() & interrupted[1].keys() & later[1].keys()
        assert {n: after[n] for n in always_wanted} == {n: uids[n] for n in always_wanted}
        layout, uids = later, after


def test_what_changed_while_the_connections_were_down_is_noticed(space, relayed):
    relay, _ = relayed
    space.push({"a/cm.yaml": space.config_map("a"), "b/cm.yaml": space.config_map("b")})
    space.unit("a")
    space.ready("a")

    relay.cut()
    space.delete("ConfigMap", "a")
    space.unit("b")
    relay.is_open = True

    space.ready("b")
    assert eventually(lambda: space.value("a")) == "1"


def test_a_busy_api_server_only_delays_an_upgrade(space, releases, tmp_path):
    space.labels = {SHARD_LABEL: space.name}
    shard = f"--watch-label-selector={SHARD_LABEL}={space.name}"
    # More than the client's own retries: once for the object, and twice for the former record.
    busy = {"/configmaps/app": MAX_ATTEMPTS, "/secrets/sh.helm.release.v1.app.v1": 2 * MAX_ATTEMPTS}

    def refuses(request):
        path = next((each for each in busy if each in request and busy[each]), None)
        if path is None or request.startswith("GET"):
            return False
        busy[path] -= 1
        return True

    with Throttle(space.api, tmp_path) as throttle, Controller(throttle.api, tmp_path, shard):
        releases.deliver()
        throttle.refuses = refuses
        releases.deliver(values={"message": "later"})

    assert not any(busy.values())
    assert releases.states() == [(1, "superseded"), (2, "deployed")]


def test_a_restart_without_its_cache_changes_nothing_in_the_cluster(space, own_controller):
    controller = own_controller()
    space.push({"app/cm.yaml": space.config_map("one")})
    space.unit("app")
    since = condition(space.ready("app"))["lastTransitionTime"]
    before = space.get("ConfigMap", "one")

    controller.stop()
    shutil.rmtree(controller.cache)
    controller.start()

    eventually(lambda: controller.count("trimtab_applies_total"))
    assert condition(space.reconcile("app"))["lastTransitionTime"] == since
    assert space.get("ConfigMap", "one") == before
    assert not [each for each in space.events("app") if each["type"] == "Warning"]


async def test_a_restart_of_the_api_server_is_survived(tmp_path, git_server):
    async with ControlPlane(tmp_path / "sandbox", before_controllers=install_crds) as plane:
        api = Api(plane.kubeconfig)
        with Controller(api, tmp_path) as controller:
            space = Space(api, git_server)
            space.push({"app/cm.yaml": space.config_map("one")})
            space.unit("app")
            space.ready("app")

            async with (
                Client(plane.config) as client,
                aclosing(watch(client, CONFIG_MAP, whole)) as events,
            ):
                assert isinstance(await anext(events), Listed)
                api.apply(space.config_map("unseen"))
                await plane.stop_api_server()
                await plane.start_api_server()
                # The new server's cache starts after the version that this watch holds, so it
                # answers 410. That is no interruption: the watch just lists again.
                relisted = await asyncio.wait_for(anext(events), 30)
                assert isinstance(relisted, Listed)
                assert Key(space.name, "unseen") in relisted.items
                space.delete("ConfigMap", "unseen")
                changed = await anext(events)
                assert changed == Changed(Key(space.name, "unseen"), None, changed.version)

            space.delete("ConfigMap", "one")
            assert eventually(lambda: space.value("one")) == "1"
            space.push({"app/cm.yaml": space.config_map("one", "2")})
            space.ready("app")
            assert space.value("one") == "2"
            assert not controller.bugs()
