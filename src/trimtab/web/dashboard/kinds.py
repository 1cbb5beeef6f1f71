"""The kinds that have a page, and how an object is named in an address."""

from urllib.parse import quote

from trimtab.api.addons.names import CLUSTER
from trimtab.api.addons.standing import ADDONS
from trimtab.api.managed.catalog import managed_kind
from trimtab.api.managed.packages import PROVIDER
from trimtab.api.meta import Ref, Resource
from trimtab.diagnosis.relations import RESOURCES
from trimtab.diagnosis.workloads import WORKLOADS
from trimtab.problem import Problem, ProblemError

# For an empty group or namespace.
_NONE = "-"
_KNOWN = RESOURCES | {(e.group, e.kind): e for e in (*WORKLOADS, *ADDONS, CLUSTER, PROVIDER)}


def paged_kind(ref: Ref) -> Resource | None:
    managed = managed_kind(ref)
    return managed.resource if managed else _KNOWN.get(ref[:2])


def id_of(ref: Ref) -> str:
    return "/".join(quote(part, safe="") or _NONE for part in ref)


def ref_of(id_: str) -> Ref:
    """From an ID whose parts have been unquoted."""
    parts = ["" if each == _NONE else each for each in id_.split("/", 3)]
    if len(parts) != len(Ref._fields) or not parts[-1]:
        raise no_such_page(f"'{id_}' is not GROUP/KIND/NAMESPACE/NAME")
    return Ref(*parts)


def require_kind(ref: Ref) -> Resource:
    if (resource := paged_kind(ref)) is None:
        raise no_such_page(f"the dashboard has no page for a {ref.kind}")
    return resource


def no_such_page(cause: str) -> ProblemError:
    return ProblemError(Problem("dashboard-request-invalid", cause, "start from the overview"))
