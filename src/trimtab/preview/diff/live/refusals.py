"""Which refusals of a dry run are faults. It cannot see what the same change is about to create."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from trimtab.api.core import CRD
from trimtab.formats import loose
from trimtab.preview.diff.fates import defined_by
from trimtab.preview.diff.live.trial import Trial
from trimtab.preview.diff.model import Id, Side, Verdict
from trimtab.preview.diff.releases import move_of
from trimtab.preview.places import located
from trimtab.problem import Problem

# These tell of the user's rights or of the server's state, and nothing of the object.
_NO_ANSWER = ("api-busy", "api-forbidden", "api-refused", "api-unreachable", "api-unauthorized")
_ABSENCES = ("namespace-not-found", "kind-unknown")


def judge(trials: Sequence[Trial], old: Side, new: Side) -> Iterator[Problem]:
    """Settles each trial's member too."""
    names = {each.item.ref.name for each in trials if each.before is None}
    names.update(_created_namespaces(new))
    kinds = {
        defined_by(each.sent)
        for each in trials
        if each.item.is_a(CRD)
        and _schema(each.member.obj) != _schema(each.before and each.before.obj)
    }
    # An operator may bring its CRDs only as it starts.
    arriving = {
        id_ for id_, each in new.makers.items() if not each.is_known or id_ not in old.makers
    }
    for trial in trials:
        if problem := _judged(trial, names, kinds, arriving, old):
            yield located(replace(problem, object=""), trial.item)


def _judged(
    trial: Trial,
    names: Collection[str],
    kinds: Collection[tuple[str, str]],
    arriving: set[Id],
    old: Side,
) -> Problem | None:
    ref, refusal, maker = trial.item.ref, trial.refusal, trial.maker
    if refusal and refusal.code in _NO_ANSWER:
        trial.member.obj = trial.before.obj if trial.before else trial.member.obj
        return refusal.as_unchecked()
    if ref[:2] in kinds:
        # The planner drops the fields that today's CRD does not know.
        if not _within(trial.sent.get("spec"), trial.member.obj.get("spec")):
            trial.estimate()
        return _untried(f"{ref} is not tried, as this change brings or changes its CRD")
    if refusal is None:
        return _taken_over(trial) if trial.takes_over else None
    if any(f'"{name}" not found' in refusal.message for name in names):
        return _untried(f"{ref} is not tried, as it needs what this change creates")
    if trial.before and move_of(old.makers.get(maker.id), maker):
        return _untried(f"{ref} is not tried, as its release is uninstalled first")
    may_come = refusal.code in _ABSENCES and arriving - {maker.id}
    if may_come or trial.item.is_unknown(trial.sent):
        return refusal.as_unchecked()
    trial.member.verdict = Verdict.REFUSED
    return refusal


def _within(part: object, whole: object) -> bool:
    """Whether every field of `part` is in `whole`."""
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(_within(v, whole.get(k)) for k, v in part.items())
    if isinstance(part, list):
        return isinstance(whole, list) and all(map(_within, part, whole))
    return part is None or whole is not None


def _schema(crd: object) -> object:
    return loose.field(crd, "spec.versions")


def _created_namespaces(new: Side) -> Iterator[str]:
    for maker in new.makers.values():
        if loose.field(maker.manifest, "spec.install.createNamespace") is True:
            yield loose.text(maker.manifest, "spec.targetNamespace")


def _untried(cause: str) -> Problem:
    return Problem("dry-run-skipped", cause, "`trimtab up` tries it in order").as_unchecked()


def _taken_over(trial: Trial) -> Problem:
    return Problem(
        "fields-taken-over",
        f"{trial.item.ref} has fields of kubectl or helm; those that Git lacks are removed unseen",
        "see which with `kubectl get --show-managed-fields -o yaml`",
    ).as_unchecked()
