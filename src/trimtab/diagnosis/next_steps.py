"""What to run about a cause: a command that shows more, then one that tries again."""

from trimtab.api.charts import HELM_CHART
from trimtab.api.generators import EXTERNAL_ARTIFACT
from trimtab.api.meta import STALLED, Json, Ref, condition_of, is_deleting
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.rollouts import standing
from trimtab.api.rollouts.names import ROLLOUT
from trimtab.diagnosis import commands
from trimtab.diagnosis.attendance import UNATTENDED
from trimtab.diagnosis.causes import Cause
from trimtab.diagnosis.findings import SUSPENDED
from trimtab.diagnosis.inquiry import Inquiry
from trimtab.diagnosis.relations import (
    RESOURCES,
    Objects,
    inputs_of,
    is_a,
    is_passive,
    is_paused,
    named_sources,
)
from trimtab.formats.loose import text

_ABSENT = ("source-not-found", "dependency-not-found", "provider-not-found")
_SERVED = {kind: group for group, kind in RESOURCES}


def commands_for(cause: Cause, inquiry: Inquiry) -> list[str]:
    if cause.problem.code in UNATTENDED:
        # Nothing would answer a request.
        return ["trimtab check"]
    spent = out_of_retries(cause, inquiry.scene.objects)
    resets = [commands.trimtab("reconcile", ref, "--reset") for ref in spent]
    return resets if cause.failing[0] in spent else [_first_step(cause, inquiry), *resets]


def out_of_retries(cause: Cause, objects: Objects) -> list[Ref]:
    """A change of its own spec or chart would start such a release again, and nothing else does."""
    return [ref for ref in (*cause.failing, *cause.blocked) if _is_spent(ref, objects)]


def wait_command(ref: Ref, inquiry: Inquiry) -> str:
    obj = inquiry.scene.objects.get(ref)
    if is_a(ref, ROLLOUT):
        return standing.command("status", inquiry.scene.everything[ref])
    if obj is None or is_deleting(obj):
        return commands.describe(ref)
    return commands.kubectl("wait", ref, "--for=condition=Ready", "--timeout=5m")


def _first_step(cause: Cause, inquiry: Inquiry) -> str:
    problem, ref, objects = cause.problem, cause.failing[0], inquiry.scene.objects
    if command := inquiry.commands.get(ref):
        return command
    if ref not in objects:
        return commands.warnings_in(ref)
    obj, (kind, _, key) = objects[ref], problem.object.partition("/")
    if problem.code == SUSPENDED:
        return commands.trimtab("resume", ref)
    if problem.code in _ABSENT and kind in _SERVED:
        anywhere = Ref(_SERVED[kind], kind, "", "")
        if inquiry.scene.covers(anywhere):
            return commands.trimtab("get", anywhere, "-A")
        return commands.trimtab("get", anywhere._replace(namespace=key.partition("/")[0]))
    if is_passive(obj) or problem.code == "object-unreadable":
        return commands.events(ref)
    if is_deleting(obj) or is_a(ref, EXTERNAL_ARTIFACT):
        return commands.describe(ref)
    if is_a(ref, HELM_CHART):
        # A release's own chart is mended in the release.
        made = (each for each in cause.blocked if is_a(each, HELM_RELEASE))
        ref = next((each for each in made if ref in inputs_of(objects[each])), ref)
    return commands.trimtab("reconcile", ref, "--with-source" * _can_refresh(objects[ref], objects))


def _can_refresh(obj: Json, objects: Objects) -> bool:
    """`--with-source` refuses a source that is absent or suspended."""
    sources = named_sources(obj)
    return bool(sources) and all(e in objects and not is_paused(objects[e]) for e in sources)


def _is_spent(ref: Ref, objects: Objects) -> bool:
    if not is_a(ref, HELM_RELEASE) or ref not in objects:
        return False
    obj = objects[ref]
    stalled = condition_of(obj, STALLED) or {}
    is_current = stalled.get("observedGeneration") == obj["metadata"].get("generation")
    has_given_up = text(stalled, "reason") in ("RetriesExceeded", "MissingRollbackTarget")
    return is_current and has_given_up and not is_paused(obj)
