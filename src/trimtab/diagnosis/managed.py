"""What is wrong with a managed resource or a Provider, or which other it waits for."""

from collections.abc import Iterable

from trimtab.api.dependencies import reachable
from trimtab.api.managed import references
from trimtab.api.managed.catalog import managed_kind
from trimtab.api.managed.names import SYNCED
from trimtab.api.managed.packages import PROVIDER
from trimtab.api.managed.policies import is_paused
from trimtab.api.managed.standing import UPSTREAMS, current, failure_in, is_settled
from trimtab.api.meta import HEALTHY, Json, Ref, is_deleting
from trimtab.diagnosis import commands
from trimtab.diagnosis.attendance import overdue
from trimtab.diagnosis.deletions import stuck_deletion
from trimtab.diagnosis.findings import Examined, Finding, State, failed, waiting
from trimtab.diagnosis.relations import is_a
from trimtab.diagnosis.scene import Scene
from trimtab.problem import Problem, listing


def is_crossplanes(ref: Ref) -> bool:
    return is_a(ref, PROVIDER) or managed_kind(ref) is not None


def told_by(obj: Json) -> Problem | None:
    return failure_in(obj, HEALTHY if is_a(Ref.of(obj), PROVIDER) else SYNCED)


def examine_managed(ref: Ref, scene: Scene) -> Examined:
    obj, look = scene.everything[ref], commands.describe(ref)
    if failure := told_by(obj):
        waits = _awaited(ref, scene) if failure.code in (references.PENDING, UPSTREAMS) else ()
        behind = reachable(ref, lambda each: _awaited(each, scene)) if waits else {}
        if cycle := sorted(each for each in behind if ref in _awaited(each, scene)):
            cause = f"{ref} and {listing(cycle)} wait for each other"
            failure = Problem(references.PENDING, cause, "remove one of the references")
        return Examined(waiting(waits) if waits and not cycle else failed(failure), look)
    if stuck := stuck_deletion(obj):
        return Examined(failed(stuck), look)
    is_provider = is_a(ref, PROVIDER)
    if is_paused(obj):
        return Examined(Finding(State.SUSPENDED))
    if not is_deleting(obj) and (current(obj, HEALTHY) if is_provider else is_settled(obj)):
        return Examined(Finding(State.READY))
    fix = "see that a Provider names its package, and that the `managed` controllers run"
    if not current(obj, SYNCED) and (unseen := overdue(obj, fix)):
        return Examined(failed(unseen), look)
    return Examined(Finding(State.WORKING, "being deleted" * is_deleting(obj)), look)


def _awaited(ref: Ref, scene: Scene) -> tuple[Ref, ...]:
    """The targets of its references that have no external object yet."""
    obj, kind = scene.everything[ref], managed_kind(ref)
    targets: list[Ref] = []
    for link in references.links_of(kind, obj) if kind else ():
        candidates: Iterable[Json] = scene.all_of(link.kind.resource) if link.kind else ()
        targets += references.targets_of(link, obj, candidates)
    known = (each for each in dict.fromkeys(targets) if each in scene.everything)
    return tuple(each for each in known if not references.offered_by(scene.everything[each]))
