"""The rules alone. tests/cluster/test_sloppy.py holds them against a server, and against Flux."""

import base64
import copy
import json
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding
from hypothesis import given
from hypothesis import strategies as st

from tests.support.sloppy import ACCEPTED
from trimtab.apply.normalize import Schemas, conform, is_about_fields, tidy
from trimtab.formats import yaml
from trimtab.problem import ProblemError


def manifest(type_, body):
    api_version, kind = type_.split()
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, **yaml.load(body)}


@pytest.mark.parametrize(
    ("type_", "given", "sent"),
    [
        ("v1 ServiceAccount", "{secrets: [], imagePullSecrets: null, status: {}}", "{}"),
        ("v1 Secret", "{data: {a: eA==}, stringData: {a: b}}", "data: {a: Yg==}"),
        ("v1 PersistentVolume", "spec: {storageClassName: ''}", "spec: {}"),
        (
            "v1 Service",
            "spec: {clusterIP: '', selector: {}, ports: [{port: 1, nodePort: 0, name: ''}]}",
            "spec: {ports: [{port: 1, protocol: TCP, targetPort: 0}]}",
        ),
        ("apps/v1 Deployment", "spec: {paused: false}", "spec: {strategy: {}}"),
        ("apps/v1 StatefulSet", "spec: {}", "spec: {serviceName: '', updateStrategy: {}}"),
    ],
)
def test_harmless_tidying_is_silent(type_, given, sent):
    obj = manifest(type_, given)
    assert tidy(obj) == []
    assert obj == manifest(type_, sent)


@pytest.mark.parametrize(
    ("type_", "body"),
    [
        ("v1 PersistentVolumeClaim", "spec: {storageClassName: '', selector: {}}"),
        ("v1 Pod", "spec: {affinity: {}, volumes: [{emptyDir: {}}, {hostPath: {type: ''}}]}"),
        ("v1 ConfigMap", "data: {value: '', namespace: '', tty: ''}"),
        ("v1 Secret", "stringData: {port: 5432}"),
        ("apps/v1 ControllerRevision", "data: {a: null, b: [], value: ''}"),
        ("rbac.authorization.k8s.io/v1 ClusterRole", "rules: []"),
        ("example.com/v1 Service", "spec: {ports: [{port: 1}], a: null, b: [], paused: false}"),
        ("gateway.networking.k8s.io/v1 HTTPRoute", "spec: {rules: []}"),
    ],
)
def test_what_means_something_stays(type_, body):
    obj = manifest(type_, body)
    assert tidy(obj) == []
    assert obj == manifest(type_, body)


def test_a_warning_names_the_field_and_no_value():
    obj = manifest("v1 Secret", "stringData: {user: null, password: hunter2}")
    (warning,) = tidy(obj)
    assert (warning.code, warning.severity) == ("null-coerced", "warning")
    assert warning.object == "Secret/a"
    assert warning.message == 'stringData.user has no value, and was applied as ""'


@pytest.mark.parametrize(("bundle", "warns"), [("Cg==", True), ("%", True), (1, True), ("", False)])
def test_a_dummy_ca_bundle_is_left_out(bundle, warns):
    obj, client = definition(bundle)
    assert [each.code for each in tidy(obj)] == ["ca-bundle-dropped"] * warns
    assert client == {}


def test_a_real_ca_bundle_stays():
    obj, client = definition(base64.b64encode(certificate()).decode())
    assert tidy(obj) == []
    assert "caBundle" in client


def definition(bundle):
    obj = manifest("apiextensions.k8s.io/v1 CustomResourceDefinition", "{}")
    client = {"caBundle": bundle}
    return obj | {"spec": {"conversion": {"webhook": {"clientConfig": client}}}}, client


def certificate():
    key = ed25519.Ed25519PrivateKey.generate()
    name = x509.Name.from_rfc4514_string("CN=test")
    day = datetime(2030, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, day, day)
    return builder.sign(key, None).public_bytes(Encoding.PEM)


NAMES = st.sampled_from(
    ["spec", "template", "containers", "ports", "selector", "data", "stringData", "limits", "args"]
)
ANYTHING = st.recursive(
    st.sampled_from([None, "", "a", 0, 1, False, True]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
)
TYPES = st.sampled_from(["v1 Secret", "v1 Service", "v1 Pod", "apps/v1 Deployment"])


@given(TYPES, st.dictionaries(NAMES, ANYTHING))
def test_any_shape_is_left_for_the_server_to_judge(type_, body):
    obj = manifest(type_, "{}") | body
    assert all(each.severity == "warning" for each in tidy(obj) + conform(obj, SCHEMAS))


@pytest.mark.parametrize("case", ACCEPTED, ids=lambda case: case.name)
def test_tidying_twice_changes_nothing_more(case):
    obj = case.manifest("default")
    tidy(obj)
    once = copy.deepcopy(obj)
    assert tidy(obj) == []
    assert obj == once


def ref(name):
    return {"allOf": [{"$ref": f"#/components/schemas/{name}"}]}


TEXT = {"type": "string"}
TYPES_BY_NAME = {
    "Pod": {
        "properties": {"apiVersion": TEXT, "kind": TEXT, "metadata": {}, "spec": ref("Spec")},
        "x-kubernetes-group-version-kind": [{"group": "", "version": "v1", "kind": "Pod"}],
    },
    "Spec": {
        "properties": {
            "hostPID": {"type": "boolean"},
            "containers": {"items": ref("Container")},
            "byName": {"additionalProperties": ref("Container")},
            "labels": {"additionalProperties": TEXT},
            "raw": ref("Raw"),
        }
    },
    "Container": {"properties": {"image": TEXT}},
    "Raw": {"type": "object"},
}
SCHEMAS = Schemas.from_openapi(json.dumps({"components": {"schemas": TYPES_BY_NAME}}).encode())


def test_unknown_fields_go_with_advice():
    obj = manifest(
        "v1 Pod",
        """
        spec: {hostpid: true, image: a, containers: [{image: a, imag: b}], byName: {a: {zzz: 1}},
               labels: {any: a}, raw: {any: a}}
        """,
    )
    advice = {each.message.split()[0]: each.fix for each in conform(obj, SCHEMAS)}
    assert obj["spec"] == yaml.load(
        "{containers: [{image: a}], byName: {a: {}}, labels: {any: a}, raw: {any: a}}"
    )
    assert advice.pop("spec.hostpid").startswith("did you mean hostPID?")
    assert advice.pop("spec.image").startswith("did you mean spec.containers.image?")
    assert advice.pop("spec.containers[0].imag").startswith("did you mean image?")
    assert list(advice) == ["spec.byName.a.zzz"]
    assert conform(obj, SCHEMAS) == []


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (".spec.replica: field not declared in schema", True),
        (".spec.replicas: expected numeric (int or float)", False),
    ],
)
def test_only_an_unknown_field_is_worth_fetching_the_schema(message, expected):
    assert is_about_fields(message) == expected


def test_a_document_that_is_not_openapi():
    with pytest.raises(ProblemError, match="openapi-unreadable"):
        Schemas.from_openapi(b"<html>")
