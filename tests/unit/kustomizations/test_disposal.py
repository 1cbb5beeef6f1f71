"""The prune decision, on a ledger that is fed as the controller feeds it."""

from hypothesis import given
from hypothesis import strategies as st

from trimtab.api.kustomizations import GROUP, KUSTOMIZATION
from trimtab.api.meta import Key, Ref
from trimtab.api.sources import GIT_REPOSITORY
from trimtab.apply.changes import Action, Change
from trimtab.apply.inventory import write_inventory
from trimtab.controllers.kustomizations.deletion import dependents_of
from trimtab.controllers.kustomizations.disposal import Hold, Why, co_owners, dispose
from trimtab.controllers.kustomizations.ledger import Declared, Ledger, Revision

X = Ref("", "ConfigMap", "ns", "x")
SOURCE = GIT_REPOSITORY.ref(Key("ns", "repo"))


def key(name):
    return Key("ns", name)


def revision(number):
    return Revision(SOURCE, f"main@{number}", f"digest-{number}")


def manifest(ref):
    api_version = f"{ref.group}/v1".lstrip("/")
    metadata = {"namespace": ref.namespace, "name": ref.name}
    return {"apiVersion": api_version, "kind": ref.kind, "metadata": metadata}


def unit_manifest(name, **spec):
    base = {"interval": "1h", "prune": True, "sourceRef": {"kind": "GitRepository", "name": "repo"}}
    return manifest(KUSTOMIZATION.ref(key(name))) | {"spec": base | spec}


class World:
    def __init__(self):
        self.ledger = Ledger(lambda _: None, lambda _: None, lambda _: False)

    def unit(self, name, lists=(), *, parent=None, status=None, **spec):
        obj = unit_manifest(name, **spec)
        obj["metadata"] |= {"uid": name, "generation": 1, "resourceVersion": "5"}
        if parent:
            obj["metadata"]["labels"] = {f"{GROUP}/name": parent, f"{GROUP}/namespace": "ns"}
        obj["status"] = {"inventory": write_inventory(dict.fromkeys(lists, "v1"))} | (status or {})
        self.ledger.observe(key(name), self.ledger.units.get(key(name)), obj)

    def render(self, name, number, *objects, broken=False):
        manifests = [manifest(each) if isinstance(each, Ref) else each for each in objects]
        declared = None if broken else Declared.of(manifests)
        self.ledger.rendered(self.ledger.units[key(name)], revision(number), declared)

    def dispose(self, name, number, *stale):
        return dispose(self.ledger, key(name), revision(number), stale or [X], lambda _: True)


def a_drops_x(**sibling):
    world = World()
    world.unit("a", [X])
    world.unit("b", **sibling)
    world.render("a", 1, X)
    world.render("b", 1)
    world.render("a", 2)
    return world


def test_it_waits_for_a_sibling_to_render_and_then_deletes():
    world = a_drops_x()
    assert world.dispose("a", 2).holds == [Hold(key("b"), Why.RENDERING)]
    assert world.dispose("a", 2).delete == []

    world.render("b", 2)

    assert world.dispose("a", 2).delete == [X]


def test_a_claim_holds_it_until_the_heir_lists_it():
    world = a_drops_x()
    world.render("b", 2, X)
    assert world.dispose("a", 2).holds == [Hold(key("b"), Why.INHERITING)]

    world.unit("b", [X])

    assert world.dispose("a", 2).heirs == {X: key("b")}
    assert co_owners(world.ledger, key("b"), X) == []


def test_a_claim_in_another_cluster_is_none_unless_it_is_the_same_server():
    world = a_drops_x(kubeConfig={"secretRef": {"name": "two"}})
    world.unit("a", [X], kubeConfig={"secretRef": {"name": "one"}})
    world.render("b", 2, X)
    assert world.dispose("a", 2).delete == [X]

    for name in "ab":
        world.ledger.connected(world.ledger.units[key(name)], "https://same")

    assert world.dispose("a", 2).delete == []


def test_a_cluster_scoped_object_is_claimed_whatever_its_stray_namespace():
    world, role = a_drops_x(), Ref("rbac.authorization.k8s.io", "ClusterRole", "", "r")
    world.render("b", 2, role._replace(namespace="stray"))

    assert world.dispose("a", 2, role).delete == []


def test_a_sibling_holds_from_the_commit_that_broke_it_and_not_if_it_broke_before():
    world = a_drops_x()
    for number in (2, 3):
        world.render("a", number)
        world.render("b", number, broken=True)
        assert world.dispose("a", number).holds == [Hold(key("b"), Why.BROKEN)]

    world.render("a", 4, X)
    world.render("a", 5)
    world.render("b", 5, broken=True)

    assert world.dispose("a", 5).delete == [X]


def test_after_a_restart_the_statuses_tell_whether_it_was_failing_already():
    failing = {"conditions": [{"type": "Ready", "reason": "BuildFailed"}]}
    failing["lastAttemptedRevision"] = "main@2"
    for last_good, deleted in (("main@0", [X]), ("main@1", [])):
        world = World()
        world.unit("a", [X], status={"lastAppliedRevision": "main@1"})
        world.unit("b", status=failing | {"lastAppliedRevision": last_good})
        world.render("a", 3)
        world.render("b", 3, broken=True)

        assert world.dispose("a", 3).delete == deleted


def test_a_unit_that_a_sibling_declares_is_awaited_until_it_has_rendered():
    world = a_drops_x()
    world.render("b", 2, unit_manifest("new"))
    assert world.dispose("a", 2).holds == [Hold(key("b"), Why.APPLYING)]

    created = Change(
        KUSTOMIZATION.ref(key("new")), Action.CREATED, live={"metadata": {"resourceVersion": "5"}}
    )
    world.ledger.applied(key("b"), [created], restores=True)
    assert world.dispose("a", 2).holds == [Hold(key("b"), Why.APPLYING)]

    world.unit("new", parent="b")
    assert world.dispose("a", 2).holds == [Hold(key("new"), Why.RENDERING)]

    world.render("new", 2)
    assert world.dispose("a", 2).delete == [X]


def test_a_broken_unit_does_not_hold_the_prune_that_removes_it_or_its_parent():
    world, child, grandchild = World(), *(KUSTOMIZATION.ref(key(n)) for n in ("child", "grand"))
    world.unit("root", [child])
    world.unit("child", [grandchild], parent="root")
    world.unit("grand", parent="child")
    world.render("root", 2)
    world.render("child", 2, broken=True)
    world.render("grand", 2, broken=True)

    assert world.dispose("root", 2, child).delete == [child]


states = st.sampled_from(["behind", "broken", "claims", "lists-only", "clear"])


@given(st.lists(st.tuples(states, st.booleans()), max_size=4))
def test_nothing_is_deleted_while_any_unit_may_want_it(siblings):
    world = World()
    world.unit("a", [X])
    world.render("a", 2)
    for index, (state, suspended) in enumerate(siblings):
        name = f"s{index}"
        world.unit(name, [X] if state == "lists-only" else [], suspend=suspended)
        if not suspended and state != "behind":
            world.render(name, 2, *[X] * (state == "claims"), broken=state == "broken")

    in_doubt = any(
        state == "lists-only" if suspended else state in ("behind", "broken", "claims")
        for state, suspended in siblings
    )
    assert world.dispose("a", 2).delete == ([] if in_doubt else [X])


def test_dependents_are_transitive_and_a_cycle_has_none_within_it():
    after = {"base": [], "mid": ["base"], "top": ["mid", "x"], "x": ["y"], "y": ["x"]}
    units = {
        key(name): unit_manifest(name, dependsOn=[{"name": each} for each in names])
        for name, names in after.items()
    }

    assert dependents_of(key("base"), units) == [key("mid"), key("top")]
    assert dependents_of(key("x"), units) == [key("top")]


def test_a_unit_that_recovers_awaits_the_child_that_it_has_just_created():
    failed = {"type": "Ready", "status": "False", "message": "of the try before"}
    world = World()
    world.unit("a", [X], status={"conditions": [failed]})
    world.render("a", 2, unit_manifest("new"))
    live = {"metadata": {"resourceVersion": "5"}}
    created = Change(KUSTOMIZATION.ref(key("new")), Action.CREATED, live=live)
    world.ledger.applied(key("a"), [created], restores=True)

    assert world.dispose("a", 2).holds == [Hold(key("a"), Why.APPLYING)]
