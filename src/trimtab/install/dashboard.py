"""The dashboard's part of an installation.

Its labels name neither Trimtab nor Flux, so nothing that looks for controllers takes it for one.
"""

from collections.abc import Iterable

from trimtab.api.core import DEPLOYMENT
from trimtab.api.meta import Json, Key
from trimtab.api.upstream import label_of
from trimtab.kube.client import Client

NAME = "trimtab-dashboard"
SELECTOR = f"app.kubernetes.io/name={NAME}"
PORT = 3100


def is_dashboards(obj: Json) -> bool:
    """By its label too, since a shard may have this name."""
    return Key.of(obj).name == NAME and label_of(obj, "name") == NAME


def dashboard_in(objects: Iterable[Json]) -> Json | None:
    """Its Deployment."""
    return next((e for e in objects if e["kind"] == DEPLOYMENT.kind and is_dashboards(e)), None)


async def find_dashboard(client: Client, namespace: str) -> Json | None:
    return dashboard_in(await client.list(DEPLOYMENT, namespace, SELECTOR))


def directions(namespace: str) -> list[str]:
    return [
        f"For the dashboard, run this and open http://127.0.0.1:{PORT}/",
        f"  kubectl -n {namespace} port-forward service/{NAME} {PORT}",
    ]
