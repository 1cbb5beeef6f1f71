"""What must hold after each round. Each check gives its differences, as lines."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple
from unittest import mock

from click.testing import CliRunner

from tests.support.space import condition
from trimtab.cli.build import build

RECONCILED = ("GitRepository", "OCIRepository", "HelmRepository", "Kustomization", "HelmRelease")
KINDS = ("ConfigMap", "Service", *RECONCILED)
OWNER = "kustomize.toolkit.fluxcd.io/name"

# A process's bounded caches fill in its first rounds. The level is that of the rounds after them.
WARM_UP, WINDOW = 30, 10
MEMORY_SLACK, FILES_SLACK = 1.1, 12


def name_of(obj):
    return f"{obj['kind']}/{obj['metadata']['name']}"


def built(checkout):
    """`trimtab build`, in this process to spare its start. Hooks are gone once they have run."""
    arguments = [str(checkout), "--path", "root", "--source", f"repo={checkout}", "-o", "json"]
    pulls = checkout.parent / "previews"
    with mock.patch("trimtab.preview.remote.cache_dir", return_value=pulls):
        result = CliRunner().invoke(build, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return {
        name_of(obj): obj
        for obj in json.loads(result.stdout)
        if "helm.sh/hook" not in obj["metadata"].get("annotations", {})
    }


def live(space):
    found = (obj | {"kind": kind} for kind in KINDS for obj in space.api.list(kind, space.name))
    return {name_of(obj): obj for obj in found if obj["metadata"]["name"] != "kube-root-ca.crt"}


def against_build(wanted, found):
    yield from (f"{name} is missing" for name in wanted if name not in found)
    yield from (f"{name} is not in the build" for name in found if name not in wanted)
    for name in sorted(wanted.keys() & found.keys()):
        if found[name]["metadata"].get("deletionTimestamp"):
            yield f"{name} is being deleted"
        yield from _differences(wanted[name] | {"apiVersion": None}, found[name], name)


def _differences(wanted, found, path):
    """The server adds fields of its own, but not to data or values."""
    if wanted is None:
        return
    is_exact = path.endswith((".data", ".values"))
    if isinstance(wanted, dict) and isinstance(found, dict) and not is_exact:
        for key, value in wanted.items():
            yield from _differences(value, found.get(key), f"{path}.{key}")
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        for index, pair in enumerate(zip(wanted, found, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
    elif wanted != found:
        yield f"{path} is {found!r}, and the build has {wanted!r}"


def unsettled(found, revision):
    """All is Ready at the last commit, and each inventory lists what its unit owns."""
    owned = defaultdict(set)
    for name, obj in found.items():
        owned[obj["metadata"].get("labels", {}).get(OWNER)].add(name)
    for name, obj in found.items():
        if obj["kind"] not in RECONCILED or obj["spec"].get("type") == "oci":
            continue
        ready = condition(obj)
        if (ready.get("status"), ready.get("observedGeneration")) != (
            "True",
            obj["metadata"]["generation"],
        ):
            yield f"{name} is not Ready: {ready.get('reason')}: {ready.get('message')}"
        elif obj["kind"] == "Kustomization":
            applied = obj["status"]["lastAppliedRevision"]
            if obj["spec"]["sourceRef"]["name"] == "repo" and applied != revision:
                yield f"{name} is at {applied}, not {revision}"
            ids = (each["id"].split("_") for each in obj["status"]["inventory"]["entries"])
            if odd := {f"{i[-1]}/{i[1]}" for i in ids} ^ owned[obj["metadata"]["name"]]:
                yield f"{name}'s inventory and its labels disagree on {sorted(odd)}"


def unfinished_releases(space, found):
    """Each HelmRelease has a chart and one deployed record, its newest. Nothing else has any."""
    names = {obj["metadata"]["name"] for obj in found.values() if obj["kind"] == "HelmRelease"}
    records = defaultdict(dict)
    for secret in space.api.list("Secret", space.name, labelSelector="owner=helm"):
        labels = secret["metadata"]["labels"]
        records[labels["name"]][int(labels["version"])] = labels["status"]
    for name in sorted(names | records.keys()):
        states = [status for _, status in sorted(records[name].items())]
        is_over = states[-1:] == ["deployed"] and set(states[:-1]) <= {"superseded", "failed"}
        if name not in names or not is_over:
            yield f"release {name} has the records {records[name]}"
    charts = {each["metadata"]["name"] for each in space.api.list("HelmChart", space.name)}
    if odd := charts ^ {f"{space.name}-{name}" for name in names}:
        yield f"HelmCharts and HelmReleases disagree on {sorted(odd)}"


def recreated(before, after):
    for name in sorted(before.keys() & after.keys()):
        if before[name]["metadata"]["uid"] != after[name]["metadata"]["uid"]:
            yield f"{name} has a new UID"


class Usage(NamedTuple):
    mebibytes: float
    files: int

    @classmethod
    def of(cls, pid):
        process = Path("/proc", str(pid))
        resident = (process / "status").read_text().partition("VmRSS:")[2].split()[0]
        return cls(int(resident) / 1024, len(list((process / "fd").iterdir())))

    @classmethod
    def typical(cls, samples):
        return cls(*map(median, zip(*samples, strict=True)))

    def __str__(self):
        return f"{self.mebibytes:.1f} MiB, {self.files:.0f} files"


def growth(life):
    """`life` has one process's usage after each of its rounds."""
    if len(life) < WARM_UP + WINDOW:
        level, now = life[0], life[-1]
        limit = Usage(level.mebibytes * 1.5, level.files + 100)
    else:
        level, now = Usage.typical(life[WARM_UP:][:WINDOW]), Usage.typical(life[-WINDOW:])
        limit = Usage(level.mebibytes * MEMORY_SLACK, level.files + FILES_SLACK)
    if now.mebibytes > limit.mebibytes or now.files > limit.files:
        yield f"the controller grew from {level} to {now} in {len(life)} rounds"
