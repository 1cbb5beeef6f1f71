"""Small repositories as files, and a running `trimtab up` as a user sees it."""

import os
import re
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path

from tests.support.cluster import API_VERSIONS, TRIMTAB, Api
from tests.support.space import to_yaml
from tests.support.waiting import eventually

START_SECONDS = 240


def manifest(kind, name, namespace="flux-system", **body):
    version, _, kind = kind.rpartition("/")
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    version = version or API_VERSIONS.get(kind, "v1")
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **body}


def unit(name, path=None, *, source="flux-system", after=(), namespace="flux-system", **spec):
    defaults = {
        "interval": "1h",
        "path": f"./{name}" if path is None else path,
        "prune": True,
        "sourceRef": {"kind": "GitRepository", "name": source},
    }
    if after:
        defaults["dependsOn"] = [{"name": each} for each in after]
    return manifest("Kustomization", name, namespace, spec=defaults | spec)


def source(name, url, namespace="flux-system", **spec):
    return manifest("GitRepository", name, namespace, spec={"interval": "1h", "url": url} | spec)


def release(name, chart=None, *, source="GitRepository/flux-system", version="*", **spec):
    """Without `chart`, of the directory charts/NAME."""
    kind, _, source = source.partition("/")
    reference = {"kind": kind, "name": source}
    template = {"chart": chart or f"./charts/{name}", "version": version, "sourceRef": reference}
    spec = {"interval": "1h", "chart": {"spec": template}} | spec
    return manifest("helm.toolkit.fluxcd.io/v2/HelmRelease", name, spec=spec)


def chart(name, template):
    """The files of charts/NAME."""
    return {
        f"charts/{name}/Chart.yaml": {"apiVersion": "v2", "name": name, "version": "1.0.0"},
        f"charts/{name}/templates/a.yaml": template,
    }


def flux_source(kind, name, **spec):
    return manifest(f"source.toolkit.fluxcd.io/v1/{kind}", name, spec={"interval": "1h"} | spec)


def generator(artifact, origin, target="", source="flux-system"):
    copy = {"from": f"@repo/{origin}", "to": f"@artifact/{target}"}
    spec = {
        "sources": [{"alias": "repo", "kind": "GitRepository", "name": source}],
        "artifacts": [{"name": artifact, "copy": [copy]}],
    }
    return manifest("source.extensions.fluxcd.io/v1beta1/ArtifactGenerator", artifact, spec=spec)


def resource_set(name, **spec):
    return manifest("fluxcd.controlplane.io/v1/ResourceSet", name, spec=spec)


def provider(name, **spec):
    kind = "fluxcd.controlplane.io/v1/ResourceSetInputProvider"
    return manifest(kind, name, spec={"type": "Static"} | spec)


def config_map(name, value="1", namespace="default"):
    return manifest("ConfigMap", name, namespace, data={"value": value})


def write_files(root, files):
    """None deletes a file."""
    for path, content in files.items():
        file = root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink() if content is None else file.write_text(to_yaml(content))
    return root


def git(root, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(["git", "-C", root, *identity, *arguments], check=True, env=env)


def commit_all(root):
    git(root, "init", "--quiet", "--initial-branch=main")
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--message=Add everything")


def fetch(url, token=""):
    """From a dashboard."""
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return response.read()


class Up:
    """It has a TMPDIR of its own, which also marks each process that it starts."""

    def __init__(self, directory, *arguments, cwd=None, stdout=None):
        self.temporary = directory / "tmp"
        self.temporary.mkdir(parents=True)
        self._file = directory / "output"
        with self._file.open("wb") as output:
            self.process = subprocess.Popen(
                [*TRIMTAB, "up", *map(str, arguments)],
                stdout=stdout or output,
                stderr=output,
                cwd=cwd or directory,
                env=os.environ | {"TMPDIR": str(self.temporary)},
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def output(self):
        return self._file.read_text()

    def says(self, text, after=0):
        """Wait for `text` beyond a position in the output. Returns the position behind it."""

        def check():
            ended = self.process.poll() is not None
            if ended and text not in self.output[after:]:
                raise RuntimeError(self.output)
            assert text in self.output[after:], self.output
            return self.output.index(text, after) + len(text)

        return eventually(check) if after else eventually(check, START_SECONDS)

    def api(self):
        self.says("/kubeconfig\n")
        return Api(re.search(r"^export KUBECONFIG=(.*)$", self.output, re.MULTILINE)[1])

    def dashboard(self):
        """Its address, and the token."""
        self.says("?token=")
        return re.search(r"^The dashboard is at (.*)/\?token=(.*)$", self.output, re.M).groups()

    def processes(self):
        """The components, which all work in the temporary folder."""
        found = []
        for link in Path("/proc").glob("[0-9]*/cwd"):
            with suppress(OSError):
                if os.readlink(link).startswith(str(self.temporary)):
                    found.append(int(link.parent.name))
        return found

    def ends(self):
        """Returns the exit status, once it is certain that nothing is left."""
        status = self.process.wait(START_SECONDS)
        assert "Traceback" not in self.output, self.output
        assert "Exception" not in self.output, self.output
        assert self.processes() == []
        assert list(self.temporary.iterdir()) == []
        return status
