"""Crossplane's annotations, finalizers, conditions and field managers."""

from trimtab.api.meta import Json, annotations_of

# Upstream's component, of which the providers' pods count as a part.
CROSSPLANE = "crossplane"

EXTERNAL_NAME = "crossplane.io/external-name"
PAUSED = "crossplane.io/paused"
CREATE_PENDING = "crossplane.io/external-create-pending"
CREATE_SUCCEEDED = "crossplane.io/external-create-succeeded"
CREATE_FAILED = "crossplane.io/external-create-failed"
# Ours: see `record.py`.
RECORD = "trimtab/managed"

FINALIZER = "finalizer.managedresource.crossplane.io"
IN_USE = "in-use.crossplane.io"

SYNCED = "Synced"
# Ours. Upstream's status has no field for the last reconcile request, so this message holds it.
REQUEST_HANDLED = "RequestHandled"

RESOLVER = "managed.crossplane.io/api-simple-reference-resolver"
CONNECTION_TYPE = "connection.crossplane.io/v1alpha1"


def external_name(obj: Json) -> str:
    return str(annotations_of(obj).get(EXTERNAL_NAME) or "")
