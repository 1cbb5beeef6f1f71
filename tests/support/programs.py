"""Programs that only the tests need: conda-forge's builds, pinned as Trimtab's own are."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tests.support.components import unavailable
from trimtab.problem import ProblemError
from trimtab.tools import binaries, pins
from trimtab.tools.paths import cache_dir
from trimtab.tools.pins import Package
from trimtab.tools.unpack import install

_SERVER = next(each for each in pins.PACKAGES if each.name == "kubernetes-server")
_NODE = Package(
    "kubernetes-node",
    "1.34.3",
    "h6950dcc_0",
    "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
    41_702_021,
    ("kubelet", "kube-proxy"),
)
PACKAGES = {
    **dict.fromkeys(_NODE.programs, _NODE),
    "kube-scheduler": replace(_SERVER, programs=("kube-scheduler",)),
    "rclone": Package(
        "rclone",
        "1.73.3",
        "h519d9b9_0",
        "62d4238a154f04d6c925a80912dc4c7622e7366c8395f6ed819466c99c778dd1",
        43_991_311,
        ("rclone",),
    ),
    "traefik": Package(
        "traefik",
        "3.7.1",
        "h1266ff2_0",
        "3b807f754028a8c3df7e3f3abc88c441b33dc6d85601ec14faaca91b106a448a",
        88_791_147,
        ("traefik",),
    ),
    "prometheus": Package(
        "prometheus",
        "2.34.0",
        "ha8f183a_0",
        "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
        34_940_655,
        ("prometheus",),
        suffix=".tar.bz2",
    ),
    "cosign": Package(
        "cosign",
        "3.0.4",
        "ha1ccbab_0",
        "047e710de2ebe65c847d811f9f9d8cc39fec1ecca160ef2d38522bd5e825793b",
        26_138_396,
        ("cosign",),
    ),
    "helm3": Package(
        "kubernetes-helm",
        "3.19.0",
        "h519d9b9_0",
        "fe3c66055645592d83f85603ad03392cb1df5fa205786f6b3dd5e8548009a899",
        13_138_650,
        ("helm",),
    ),
}


def program(name):
    """The path of one of the above, or of one that Trimtab pins, such as helm."""
    # A thread of its own, since the test may be running an event loop.
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(asyncio.run, _ensure(name)).result()
        except ProblemError as error:
            return unavailable(str(error))


async def _ensure(name):
    if name not in PACKAGES:
        return await binaries.ensure(name)
    package = PACKAGES[name]
    if package.platform != binaries.current_platform():
        unavailable(f"{name} is pinned only for {package.platform}")
    folder = cache_dir() / "bin" / package.platform / package.stem
    file = folder / (name if name in package.programs else package.programs[0])
    if not file.is_file():
        await install(package, folder, lambda _: None)
    return file
