"""With --multitenant: a unit acts as a ServiceAccount, which may do only what it is bound to.

Only where a binding holds is looked at, and not which verbs and kinds its role allows.
"""

from collections import defaultdict
from collections.abc import Iterator

from trimtab.api.core import NAMESPACE, RBAC_GROUP, SERVICE_ACCOUNT
from trimtab.api.meta import DEFAULT_NAMESPACE, Key, Ref
from trimtab.diagnosis.relations import is_applier
from trimtab.formats.loose import entries, text
from trimtab.preview.graph.gaps import gaps_of
from trimtab.preview.graph.kinds import is_standard
from trimtab.preview.graph.names import names_of
from trimtab.preview.model import HOME, Preview, Unit
from trimtab.preview.places import located
from trimtab.problem import Problem

_EVERYWHERE = ""
# Whoever installs the controllers makes and binds these.
_CONTROLLERS = ("kustomize-controller", "helm-controller", "flux-operator", "trimtab")

# From a cluster and a user's or a group's name to the namespaces where it has a role.
_Bindings = dict[tuple[str, str], set[str]]


def check(preview: Preview) -> Iterator[Problem]:
    if not preview.options.multitenant:
        return
    bindings = _bindings(preview)
    own = (DEFAULT_NAMESPACE, Key.of(preview.layout.root).namespace)
    for unit in preview.units:
        if not is_applier(unit.ref) or unit.item.unit is None or unit.item.cluster != HOME:
            continue
        account = Key(
            unit.ref.namespace, text(unit.item.obj, "spec.serviceAccountName") or "default"
        )
        is_given = (
            unit.cluster == HOME and account.namespace in own and account.name in _CONTROLLERS
        )
        if not is_given and not unit.item.is_unknown(account):
            for problem in _judge(preview, unit, account, bindings):
                yield located(problem, unit.item, "spec", "serviceAccountName")


def _judge(preview: Preview, unit: Unit, account: Key, bindings: _Bindings) -> Iterator[Problem]:
    groups = ("system:serviceaccounts", f"system:serviceaccounts:{account.namespace}")
    subjects = (_user(account), *groups)
    granted = {each for name in subjects for each in bindings.get((unit.cluster, name), ())}
    ref, names = SERVICE_ACCOUNT.ref(account), names_of(preview)
    exists = account.name == "default" or names.may_exist(ref, unit.cluster)
    if not exists:
        guess = names.guess(ref, unit.cluster)
        fix = f"add it to namespace {account.namespace}, with a RoleBinding"
        problem = Problem(
            "account-not-found",
            f"spec.serviceAccountName names {ref}, which nothing in the repository makes",
            f"did you mean {guess.meant.name}? If not, {fix}"
            if guess and guess.part == "name"
            else fix,
        )
        # Acting as an account takes only its name, so with a binding it works.
        yield problem.as_warning() if granted else _weighed(preview, unit, problem, account)
    elif not granted:
        yield _weighed(preview, unit, _unbound(unit, account), account)
    elif refused := _out_of_reach(unit, granted):
        where = f"namespace {refused.namespace}" if refused.namespace else "the whole cluster"
        binding = "a RoleBinding there" if refused.namespace else "a ClusterRoleBinding"
        problem = Problem(
            "account-not-bound",
            f"{unit.ref} acts as {ref}, which has no role in {where}, so cannot apply {refused}",
            f"give the account {binding}, or deliver that object by another Kustomization",
        )
        yield _weighed(preview, unit, problem, account)


def _unbound(unit: Unit, account: Key) -> Problem:
    ref = SERVICE_ACCOUNT.ref(account)
    if text(unit.item.obj, "spec.serviceAccountName"):
        cause, fix = (
            f"acts as {ref}",
            "add a RoleBinding for it, in each namespace that it writes to",
        )
    else:
        cause = f"has no serviceAccountName, so under lockdown it acts as {ref}"
        fix = f"set spec.serviceAccountName to an account in {account.namespace} with a RoleBinding"
    return Problem("account-not-bound", f"{unit.ref} {cause}, which has no role", fix)


def _out_of_reach(unit: Unit, granted: set[str]) -> Ref | None:
    for item in () if _EVERYWHERE in granted else unit.items:
        namespace = item.ref.name if item.is_a(NAMESPACE) else item.ref.namespace
        if is_standard(item.ref) and namespace not in granted and not item.is_unknown(namespace):
            return item.ref
    return None


def _weighed(preview: Preview, unit: Unit, problem: Problem, account: Key) -> Problem:
    gaps, namespace = gaps_of(preview), NAMESPACE.ref(Key("", account.namespace))
    if account.name == "default" and unit.cluster == HOME and not gaps.is_partial:
        # Lockdown rests on this account having no role, so nothing unknown is expected to bind it.
        return problem
    doubt = gaps.doubt(Ref(RBAC_GROUP, "RoleBinding", *account), unit.cluster, unit)
    is_ours = account.namespace == DEFAULT_NAMESPACE or preview.find(namespace, unit.cluster)
    if not doubt and not is_ours:
        doubt = f"whoever makes namespace {account.namespace} may see to that"
    if not doubt:
        return problem
    return Problem(problem.code, f"{problem.message}; {doubt}", problem.fix).as_unchecked()


def _bindings(preview: Preview) -> _Bindings:
    found: _Bindings = defaultdict(set)
    for item in preview.items:
        if item.ref.group == RBAC_GROUP and item.ref.kind.endswith("RoleBinding"):
            where = _EVERYWHERE if item.is_unknown(item.ref.namespace) else item.ref.namespace
            for subject in entries(item.obj, "subjects"):
                name = text(subject, "name")
                if subject.get("kind") == SERVICE_ACCOUNT.kind:
                    name = _user(Key(text(subject, "namespace") or item.ref.namespace, name))
                # A subject that is not known may be any account.
                name = "system:serviceaccounts" if item.is_unknown(name) else name
                found[item.cluster, name].add(where)
    return found


def _user(account: Key) -> str:
    return f"system:serviceaccount:{account.namespace}:{account.name}"
