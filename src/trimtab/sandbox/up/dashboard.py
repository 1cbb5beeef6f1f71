"""The dashboard of a running `up`."""

from contextlib import AbstractAsyncContextManager

from trimtab.kube.config import ClusterConfig
from trimtab.problem import ProblemError
from trimtab.web.server import listen

_LOOPBACK = "127.0.0.1"


def serving_dashboard(config: ClusterConfig) -> AbstractAsyncContextManager[str]:
    """Gives the address to open, with its token."""
    # Late, so that --once does not wait for them.
    from trimtab.web.dashboard.app import PORT, Dashboard
    from trimtab.web.dashboard.viewers import Owner

    try:
        listener = listen(_LOOPBACK, PORT, "--listen")
    except ProblemError:
        # Another `up` may have it.
        listener = listen(_LOOPBACK, 0, "--listen")
    return Dashboard(Owner(config), read_only=False).serving(listener)
