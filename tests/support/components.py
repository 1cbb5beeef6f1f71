"""What a test does when a real component is not at hand."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# Upstream's published CRDs, one sub-folder a controller.
UPSTREAM_CRDS = Path(os.environ.get("UPSTREAM_CRDS") or ROOT.parent / "shared" / "crds")


def unavailable(reason):
    """Skip; but CI must have every component that can be installed."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def peer(name):
    """An upstream program from the folder that PEER_BIN names."""
    folder = os.environ.get("PEER_BIN")
    if not folder or not (Path(folder) / name).exists():
        pytest.skip(f"needs upstream's {name} in the folder that PEER_BIN names")
    return Path(folder) / name


def upstream_crds():
    if not UPSTREAM_CRDS.is_dir():
        pytest.skip("needs upstream's CRDs in the folder that UPSTREAM_CRDS names")
    return UPSTREAM_CRDS
