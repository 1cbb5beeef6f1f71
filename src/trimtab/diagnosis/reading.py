"""Reading a scene from the Kubernetes API, in a few lists however many objects there are.

Each kind is listed for all namespaces. For a user who may not do that, it is listed in those that
the question leads to. Pods and events, which are many, are read only where something is wrong.
No Secret is read but those that a ClusterResourceSet names.
"""

import asyncio
from collections.abc import Iterable

from trimtab.api.addons.names import CLUSTER
from trimtab.api.addons.standing import ADDONS
from trimtab.api.alerts import ALERT, PROVIDER
from trimtab.api.core import CLAIM, CRON_JOB, DEPLOYMENT, EVENT, NAMESPACE, POD, REPLICA_SET
from trimtab.api.dependencies import reachable
from trimtab.api.leases import LEASE
from trimtab.api.managed.packages import PROVIDER as PACKAGE
from trimtab.api.meta import Key, Ref, Resource, is_deleting
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.rollouts.names import ROLLOUT
from trimtab.diagnosis.attendance import is_controller
from trimtab.diagnosis.findings import needed_by
from trimtab.diagnosis.fleet.reading import read_addons, read_holders
from trimtab.diagnosis.question import Question
from trimtab.diagnosis.reader import Reader
from trimtab.diagnosis.relations import (
    RESOURCES,
    has_succeeded,
    inputs_of,
    is_a,
    is_applier,
    named_sources,
    prerequisites_of,
)
from trimtab.diagnosis.scene import EVERYWHERE, Scene, inventory_of, is_remote
from trimtab.diagnosis.waits import awaited_by, health_checks_of, target_of
from trimtab.diagnosis.workloads import WORKLOADS, is_examined, is_sound
from trimtab.kube.client import Client
from trimtab.problem import Problem, ProblemError

_ALWAYS = (*RESOURCES.values(), *(each for each in WORKLOADS if each not in (POD, REPLICA_SET)))
_OF_FLEET = (*ADDONS, CLUSTER)


async def read_scene(client: Client, question: Question) -> Scene:
    reader = Reader(client)
    kinds = [
        each for each in dict.fromkeys((*_ALWAYS, question.resource)) if each and each.namespaced
    ]
    lists = (reader.read(each, EVERYWHERE) for each in (*_ALWAYS, LEASE))
    await asyncio.gather(*lists, reader.read_holds())
    managed = await reader.read_managed()
    kinds += (each for each in managed if each.namespaced)
    is_of_fleet = question.resource in _OF_FLEET
    is_usual = question.resource in (None, *_ALWAYS, *managed, *_OF_FLEET)
    if question.resource and not is_usual:
        await reader.read(question.resource, question.namespace)
    elif not reader.was_refused:
        await read_addons(reader, (), is_asked=is_of_fleet)
    if reader.was_refused or not is_usual:
        reached = await _read_outwards(reader, kinds, question.namespace or question.home)
        await read_addons(reader, reached, is_asked=is_of_fleet)

    if refusal := _refusal(question, reader.scene(), reader.served):
        raise ProblemError(refusal)
    scene = reader.scene()
    involved = _involved(question, scene)
    await read_holders(reader, {each.namespace for each in involved if is_a(each, *_OF_FLEET)})
    await reader.read_kinds_of(filter(_may_be_unhealthy, _watched_by(involved, scene)))
    troubled = _troubled(involved, scene)
    alerting = {each.namespace for each in involved if is_a(each, ALERT, PROVIDER)}
    unbound = {Ref.of(e).namespace for e in scene.all_of(CLAIM) if not is_sound(e)} & troubled
    await asyncio.gather(
        reader.read_in(POD, troubled),
        reader.read_in(EVENT, troubled | alerting, "type=Warning"),
        # That no volume fits a claim is no warning to Kubernetes.
        reader.read_in(EVENT, unbound, f"type=Normal,involvedObject.kind={CLAIM.kind}"),
    )
    return reader.scene()


async def _read_outwards(reader: Reader, kinds: list[Resource], start: str) -> set[str]:
    """In one namespace, and then in each that is referred to. Returns them all."""
    namespaces, asked = {start}, set[str]()
    while fresh := namespaces - asked:
        asked |= fresh
        await asyncio.gather(*(reader.read(kind, each) for kind in kinds for each in fresh))
        namespaces |= {ref.namespace for ref in _referred_to(reader.scene()) if ref.namespace}
    return asked


def _refusal(question: Question, scene: Scene, served: set[str]) -> Problem | None:
    """To a user who may read nothing, or on the wrong cluster, all would seem well."""
    of_flux = not question.resource or question.resource not in (*WORKLOADS, *_OF_FLEET)
    has_others = any(scene.all_of(each) for each in (ROLLOUT, *ADDONS))
    kinds_served = served & {kind for _, kind in RESOURCES}
    if of_flux and not (scene.is_confined or kinds_served or has_others):
        fix = "run `trimtab install`, or choose another cluster with --context"
        return Problem("kind-unknown", "the cluster has neither Trimtab's CRDs nor Flux's", fix)
    namespace = question.namespace or question.home
    kinds = [question.resource, *question.namesakes] if question.resource else RESOURCES.values()
    if question.resource == PACKAGE:
        return None
    if any(scene.covers(each.ref(Key(namespace, ""))) for each in kinds):
        return None
    what = question.resource.plural if question.resource else "any of Flux's kinds"
    return Problem(
        "api-forbidden",
        f"you may not list {what} in namespace {namespace}, nor in all namespaces",
        "name a namespace that you may read with -n",
    )


def _referred_to(scene: Scene) -> Iterable[Ref]:
    for ref, obj in scene.objects.items():
        yield from (*inputs_of(obj), *named_sources(obj), *prerequisites_of(obj))
        if is_applier(ref) and not is_remote(obj):
            yield from (*inventory_of(obj), *health_checks_of(obj))
            yield ref._replace(namespace=target_of(obj))


def _may_be_unhealthy(ref: Ref) -> bool:
    """Kubernetes' other kinds are healthy once they exist."""
    is_custom = "." in ref.group and not ref.group.endswith(".k8s.io")
    return is_custom or ref.group.endswith(".x-k8s.io") or is_a(ref, REPLICA_SET, NAMESPACE)


def _involved(question: Question, scene: Scene) -> list[Ref]:
    """The subjects, the controllers, and all that either may owe a failure to."""
    subjects = question.subjects_in(scene)
    makers = (scene.maker_of(each) for each in subjects if is_examined(each))
    controllers = map(Ref.of, filter(is_controller, scene.all_of(DEPLOYMENT)))

    def edges(ref: Ref | None) -> Iterable[Ref]:
        if ref is None:
            return (*subjects, *filter(None, makers), *controllers)
        if ref not in scene.objects:
            return map(Ref.of, scene.owned_by(ref)) if is_a(ref, CRON_JOB) else ()
        obj = scene.objects[ref]
        needed = (*inputs_of(obj), *prerequisites_of(obj), *needed_by(ref, scene.objects))
        return (*needed, *awaited_by(ref, scene), *scene.delivered_by(ref))

    return list(filter(None, reachable(None, edges)))


def _watched_by(involved: list[Ref], scene: Scene) -> Iterable[Ref]:
    """What they wait for, to be healthy or to be gone."""
    for ref in involved:
        if obj := scene.objects.get(ref):
            is_leaving = is_deleting(obj) and not is_remote(obj)
            yield from inventory_of(obj) if is_leaving else awaited_by(ref, scene)


def _troubled(involved: list[Ref], scene: Scene) -> set[str]:
    """The namespaces whose pods and events may hold a cause."""
    found = set()
    for ref in involved:
        obj = scene.everything.get(ref)
        if is_a(ref, *WORKLOADS) and (obj is None or not is_sound(obj)):
            found.add(ref.namespace)
        elif obj and is_a(ref, HELM_RELEASE) and not has_succeeded(obj) and not is_remote(obj):
            found.add(target_of(obj))
    return found - {EVERYWHERE}
