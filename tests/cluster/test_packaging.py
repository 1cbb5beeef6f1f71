"""An installed Trimtab runs its example and serves its dashboard, with no checkout around.

Only Trimtab itself is installed. Its dependencies are borrowed, so no registry is needed.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.components import ROOT
from tests.support.up import commit_all, fetch

PACKAGED = ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "src", "examples")
STATIC = ROOT / "src/trimtab/web/dashboard/static"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_wheel(project):
    # By way of the sdist, which so is tested too.
    run(sys.executable, "-m", "build", "--no-isolation", project)
    return next((project / "dist").glob("*.whl"))


def as_git_url(project):
    commit_all(project)
    return f"git+{project.as_uri()}"


def assert_serves_the_dashboard(trimtab, folder):
    """With a sign-in, it dials no cluster until someone signs in."""
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": "https://cluster.invalid"}}],
        "users": [{"name": "u", "user": {}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    command = [trimtab, "ui", "--sign-in", "--listen=127.0.0.1:0", "--kubeconfig=kubeconfig"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as process:
        try:
            address = process.stdout.readline().strip()
            assert fetch(address) == (STATIC / "index.html").read_bytes()
            for file in set(STATIC.rglob("*.*")) - {STATIC / "index.html"}:
                assert fetch(f"{address}static/{file.relative_to(STATIC)}") == file.read_bytes()
        finally:
            process.kill()


@pytest.mark.parametrize("package", [as_wheel, pytest.param(as_git_url, marks=pytest.mark.long)])
def test_an_installed_trimtab_has_its_example_and_runs_it(tmp_path, package):
    project, home = tmp_path / "project", tmp_path / "environment"
    project.mkdir()
    for name in PACKAGED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, project / name)
    venv.create(home, symlinks=True)
    packages = next(home.glob("lib/*/site-packages"))
    # The .pth files in a borrowed folder are not read, so the editable install stays out.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    flags = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run(home / "bin/python", "-m", "pip", "install", *flags, package(project))
    shutil.rmtree(project)

    assert (packages / "trimtab/examples/platform/.sops.yaml").is_file()
    imported = run(home / "bin/python", "-c", "import trimtab; print(trimtab.__file__)", cwd=home)
    assert imported.startswith(str(packages))
    # Both bring the same files, so one control plane is enough.
    if package is as_wheel:
        output = run(home / "bin/trimtab", "up", "--example", "--once", cwd=tmp_path)
        assert "Ready: 4 Kustomizations, 2 HelmReleases, 1 ResourceSet" in output
        assert "placeholder" not in output
        assert "dashboard" not in output
        assert_serves_the_dashboard(home / "bin/trimtab", tmp_path)
