"""Debian's packages, unpacked into the cache: nothing is installed, and nothing starts."""

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess

from tests.support.components import unavailable
from trimtab.tools.paths import cache_dir

NODE = ("containerd", "runc", "containernetworking-plugins", "iptables", "busybox-static")

_APT_CONFIG = """\
Dir::State::Lists "{folder}/lists";
Dir::Cache "{folder}";
Debug::NoLocking "true";
APT::Sandbox::User "root";
Acquire::Retries "3";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


def unpacked(packages=NODE):
    """The root of the packages' files, and of those that they need and the machine lacks."""
    if not shutil.which("apt-get"):
        unavailable(f"needs apt-get, to fetch Debian's {packages[0]}")
    release = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    key = hashlib.sha256(" ".join((release, *packages)).encode()).hexdigest()[:12]
    root = cache_dir() / "node" / key
    root.parent.mkdir(parents=True, exist_ok=True)
    with root.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            _fetch(root, packages)
    return root


def environment(root):
    """What finds those programs, and lets them find their libraries."""
    libraries = root / "usr/lib" / f"{platform.machine()}-linux-gnu"
    folders = [root / each for each in ("usr/sbin", "usr/bin", "bin")]
    return {
        "PATH": os.pathsep.join([*map(str, folders), "/usr/sbin:/usr/bin:/sbin:/bin"]),
        "LD_LIBRARY_PATH": str(libraries),
        "XTABLES_LIBDIR": str(libraries / "xtables"),
    }


def _fetch(root, packages):
    staging = root.with_suffix(".staging")
    shutil.rmtree(staging, ignore_errors=True)
    for name in ("lists/partial", "archives/partial"):
        (staging / name).mkdir(parents=True)
    (staging / "apt.conf").write_text(_APT_CONFIG.format(folder=staging))
    apt = ["apt-get", "-qq", "--config-file", staging / "apt.conf"]
    _run(*apt, "update")
    _run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *packages)
    for package in (staging / "archives").glob("*.deb"):
        _run("dpkg-deb", "--extract", package, staging / "root")
    # An installation would make these links.
    for family in ("iptables", "ip6tables") if "iptables" in packages else ():
        for name in (family, f"{family}-save", f"{family}-restore"):
            (staging / "root/usr/sbin" / name).symlink_to("xtables-nft-multi")
    (staging / "root").rename(root)
    shutil.rmtree(staging)


def _run(*argv):
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        unavailable(f"Debian's packages could not be had: {done.stderr.strip()}")
