"""Writes the commits of a campaign. They follow from the seed alone."""

import shutil
from dataclasses import dataclass

from tests.support.releases import chart, hook
from tests.support.space import to_yaml

UNITS = tuple("abcde")
OBJECTS = tuple(f"object-{number}" for number in range(30))
# The even ones come from the chart repository, and the odd ones from the registry.
RELEASES = tuple(f"release-{number}" for number in range(6))
CHART_VERSIONS = tuple(f"1.0.{patch}" for patch in range(8))
# A stalled connection costs this much.
FETCH_TIMEOUT = "3s"


@dataclass
class Item:
    unit: str
    value: int
    version: str = CHART_VERSIONS[0]


class Author:
    """A name that is removed stays away for the rest of its round.

    So what exists both before a round and after it was wanted throughout, and must keep its UID.
    """

    def __init__(self, world, chance):
        self.checkout = world.directory / "checkout"
        self._world, self._space, self._chance = world, world.space, chance
        self._units = list(UNITS[:3])
        self._items = {n: Item(chance.choice(self._units), 0) for n in OBJECTS[:10] + RELEASES[:2]}
        self._removed = set()
        self._paths = set()
        self._clock = 0
        for version in CHART_VERSIONS:
            # A random password could not be compared with a build.
            archive = chart(version, {"templates/password.yaml": ""})
            world.charts.publish(archive)
            world.registry.push_chart("charts", archive)
        self._push_bundle()

    def bootstrap(self):
        self._write()
        self._world.api.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self._space.name}}
        )
        for each in self._entry():
            self._world.api.apply(each)

    def begin_round(self):
        self._removed.clear()

    def commit(self, *, pulling=False):
        """With `pulling`, it is sure to need something new from the registry and the charts."""
        self._clock += 1
        edits = {
            self._add: 5,
            self._change: 4,
            self._remove: 3,
            self._move: 5,
            self._add_unit: 1,
            self._remove_unit: 1,
            self._upgrade: 2,
            self._push_bundle: 1,
        }
        for edit in self._chance.choices(list(edits), list(edits.values()), k=3):
            edit()
        if pulling:
            self._upgrade()
            self._push_bundle()
        self._write()
        self._world.announce_commit()

    def _add(self):
        pool = RELEASES if self._chance.random() < 0.25 else OBJECTS
        if free := [n for n in pool if n not in self._items and n not in self._removed]:
            name = self._chance.choice(free)
            self._items[name] = Item(self._chance.choice(self._units), self._clock)

    def _change(self):
        self._chance.choice(list(self._items.values())).value = self._clock

    def _remove(self):
        name = self._chance.choice(list(self._items))
        # One release of each sort stays.
        if name not in RELEASES[:2]:
            del self._items[name]
            self._removed.add(name)

    def _move(self):
        self._chance.choice(list(self._items.values())).unit = self._chance.choice(self._units)

    def _add_unit(self):
        if free := [n for n in UNITS if n not in self._units and n not in self._removed]:
            self._units.append(self._chance.choice(free))
            self._chance.choice(list(self._items.values())).unit = self._units[-1]

    def _remove_unit(self):
        if len(self._units) > 2:
            name = self._units.pop(self._chance.randrange(len(self._units)))
            self._removed.add(name)
            for item in self._items.values():
                if item.unit == name:
                    item.unit = self._chance.choice(self._units)

    def _upgrade(self):
        item = self._items[self._chance.choice([n for n in RELEASES if n in self._items])]
        item.version = self._chance.choice([v for v in CHART_VERSIONS if v != item.version])

    def _push_bundle(self):
        self._tag = f"v{self._clock}"
        names = ("bundled", f"bundled-{self._clock}")
        objects = [self._space.config_map(name, self._tag) for name in names]
        self._world.registry.push_files("bundle", self._tag, {"all.yaml": to_yaml(objects)})

    def _write(self):
        space = self._space
        files = {"root/all.yaml": [*self._entry(), *self._remotes(), *self._unit_manifests()]}
        for unit in self._units:
            # An empty render would hold its prune.
            files[f"{unit}/own.yaml"] = space.config_map(f"own-{unit}")
        for name, item in self._items.items():
            make = self._release if name in RELEASES else self._object
            files[f"{item.unit}/{name}.yaml"] = make(name, item)
        space.commit(dict.fromkeys(sorted(self._paths - files.keys())) | files)
        self._paths = set(files)
        shutil.rmtree(self.checkout, ignore_errors=True)
        for path, content in files.items():
            (self.checkout / path).parent.mkdir(parents=True, exist_ok=True)
            (self.checkout / path).write_text(to_yaml(content))

    def _entry(self):
        """Only this source polls. All else must wake by itself."""
        spec = {"url": self._space.repo.url, "ref": {"branch": "main"}, "interval": "3s"}
        return [self._source("GitRepository", "repo", spec), self._space.unit_manifest("root")]

    def _remotes(self):
        registry = f"oci://{self._world.to_registry.host}"
        in_registry = {"type": "oci", "url": f"{registry}/charts", "insecure": True}
        bundle = {"url": f"{registry}/bundle", "ref": {"tag": self._tag}, "insecure": True}
        reference = {"kind": "OCIRepository", "name": "bundle"}
        return [
            self._source("HelmRepository", "charts", {"url": self._world.charts.url}),
            self._source("HelmRepository", "registry", in_registry),
            self._source("OCIRepository", "bundle", bundle),
            self._space.unit_manifest("bundle", path="./", sourceRef=reference),
        ]

    def _source(self, kind, name, spec):
        defaults = {"interval": "1h", "timeout": FETCH_TIMEOUT}
        return self._space.manifest(kind, name, spec=defaults | spec)

    def _unit_manifests(self):
        """Every second one depends on the one before it."""
        return [
            self._space.unit_manifest(name, wait=True, after=self._units[:n][-1:] * (n % 2))
            for n, name in enumerate(self._units)
        ]

    def _object(self, name, item):
        if OBJECTS.index(name) % 4 == 0:
            ports = [{"port": 1000 + item.value % 1000}]
            return self._space.manifest("Service", name, spec={"ports": ports})
        # The key changes too, so the former one must go.
        return self._space.manifest("ConfigMap", name, data={f"key-{item.value}": str(item.value)})

    def _release(self, name, item):
        space = self._space
        source = {
            "kind": "HelmRepository",
            "name": ("charts", "registry")[RELEASES.index(name) % 2],
        }
        objects = [
            space.config_map(f"{name}-{item.value}"),
            hook(
                space.config_map(f"{name}-hook"), "pre-install,pre-upgrade", delete="hook-succeeded"
            ),
        ]
        spec = {
            "interval": "1h",
            "chart": {"spec": {"chart": "app", "version": item.version, "sourceRef": source}},
            "values": {"message": str(item.value), "objects": objects},
        }
        return space.manifest("HelmRelease", name, spec=spec)
