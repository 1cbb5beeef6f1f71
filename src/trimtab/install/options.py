"""What an installation is to look like. The flags of `install` and `bootstrap` fill this in."""

from dataclasses import dataclass
from importlib.resources import files

from trimtab.api.installed import version
from trimtab.api.meta import DEFAULT_NAMESPACE

# The CRDs have CEL rules, which older servers drop.
OLDEST_KUBERNETES = (1, 25)
# The probes, the Services and the volumes depend on these, and a pod has no kubeconfig.
FIXED_RUN_FLAGS = (
    *("--leader-elect", "--enable-leader-election", "--cache-dir", "--kubeconfig", "--context"),
    *("--listen", "--metrics-listen", "--receiver-listen", "--help"),
)


@dataclass(frozen=True, slots=True)
class InstallOptions:
    namespace: str = DEFAULT_NAMESPACE
    # Empty for the default, which `cluster.fitted` or else `default_image` finds.
    image: str = ""
    image_pull_secret: str = ""
    multitenant: bool = False
    ha: bool = False
    # Counts only with `ha`.
    service_monitor: bool = True
    prune_guard: bool = False
    shards: tuple[str, ...] = ()
    run_args: tuple[str, ...] = ()
    dashboard: bool = False
    dashboard_actions: bool = False
    dashboard_hosts: tuple[str, ...] = ()
    # Of `multitenant` and `prune_guard`, those that are off on purpose, and not just left out.
    turned_off: frozenset[str] = frozenset()


def released_image() -> str:
    """The release workflow writes this file. A build from a checkout has none."""
    file = files("trimtab.install") / "released-image.txt"
    return file.read_text(encoding="utf-8").strip() if file.is_file() else ""


def local_image() -> str:
    """Any other host might be a stranger's, and so might a name without one."""
    return f"localhost/trimtab:{version()}"


def default_image() -> str:
    return released_image() or local_image()
