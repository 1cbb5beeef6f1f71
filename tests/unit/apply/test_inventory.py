import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.api.meta import Ref
from trimtab.apply.inventory import format_id, parse_id, read_inventory, write_inventory
from trimtab.apply.order import by_kind

RBAC = "rbac.authorization.k8s.io"


@pytest.mark.parametrize(
    ("ref", "id_"),
    [
        (Ref("", "Service", "default", "podinfo"), "default_podinfo__Service"),
        (Ref("", "Namespace", "", "cert-manager"), "_cert-manager__Namespace"),
        (Ref("apps", "Deployment", "a", "b.c"), "a_b.c_apps_Deployment"),
        (Ref(RBAC, "ClusterRole", "", "system:a:b"), f"_system__a__b_{RBAC}_ClusterRole"),
        (Ref(RBAC, "Role", "a", "with_underscore"), f"a_with_underscore_{RBAC}_Role"),
    ],
)
def test_ids_are_fluxs(ref, id_):
    assert format_id(ref) == id_
    assert parse_id(id_) == ref


@pytest.mark.parametrize("id_", ["", "a", "a_b", "ns___Service", "ns_name_group_"])
def test_an_id_that_names_nothing_is_never_taken_for_an_object(id_):
    assert read_inventory({"entries": [{"id": id_, "v": "v1"}]}) == {}


names = st.from_regex(r"[a-z][a-z.:-]{0,5}", fullmatch=True)
refs = st.builds(
    Ref, st.sampled_from(["", "apps", RBAC]), st.just("Kind"), st.sampled_from(["", "ns"]), names
)


@given(st.dictionaries(refs, st.sampled_from(["v1", "v2"])))
def test_round_trip(inventory):
    assert read_inventory(write_inventory(inventory)) == inventory


@given(st.randoms())
def test_the_order_of_kinds(random):
    expected = [
        Ref("apiextensions.k8s.io", "CustomResourceDefinition", "", "a"),
        Ref("", "Namespace", "", "a"),
        Ref("storage.k8s.io", "StorageClass", "", "a"),
        Ref("example.com", "WidgetClass", "", "a"),
        Ref("", "ServiceAccount", "a", "a"),
        Ref("", "Secret", "a", "b"),
        Ref("", "Secret", "b", "a"),
        Ref("apps", "Deployment", "a", "a"),
        Ref("batch", "Job", "a", "a"),
        Ref("example.com", "Gadget", "a", "a"),
        Ref("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "", "a"),
    ]

    batches = by_kind(random.sample(expected, len(expected)), lambda ref: ref)

    assert [ref for batch in batches for ref in batch] == expected
    assert len(batches) == len(expected) - 1
