import asyncio
import base64
import hashlib
import zlib
from contextlib import closing
from dataclasses import replace

import msgspec
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from trimtab.api.meta import Key, Ref
from trimtab.api.resourcesets import (
    CHECKSUM,
    CHECKSUM_FROM,
    CONVERT_KUBECONFIG_FROM,
    COPY_FROM,
    ResourceSetSpec,
)
from trimtab.problem import ProblemError
from trimtab.render.confined import pool
from trimtab.render.resourceset import copies, isolation
from trimtab.render.resourceset.build import build
from trimtab.render.resourceset.inputs import combine

KEY = Key("ns", "my-set")
DISABLED = {"fluxcd.controlplane.io/reconcile": "disabled"}


def obj(name, kind="ConfigMap", annotations=None, **body):
    metadata = {"name": name, "namespace": "ns"}
    metadata |= {"annotations": annotations} if annotations else {}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **body}


def document(name):
    return f"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{namespace: ns, name: {name}}}\n"


def provider(name, *inputs):
    return {"metadata": {"name": name, "namespace": "ns"}, "status": {"exportedInputs": [*inputs]}}


def order(providers=(), **spec):
    spec = msgspec.convert(spec, ResourceSetSpec)
    return spec, combine(KEY, spec, providers)


def rendered(providers=(), **spec):
    return build(*order(providers, **spec))


def names(**spec):
    return [each["metadata"]["name"] for each in rendered(**spec).objects()]


def failure(act):
    with pytest.raises(ProblemError) as raised:
        act()
    return raised.value.problem


def test_flatten_takes_inline_inputs_then_providers_by_name():
    _, inputs = order([provider("b", {"n": 3}), provider("a", {"n": 2})], inputs=[{"n": 1}])

    found = [(each.values["n"], each.values["provider"]["name"]) for each in inputs]
    assert found == [(1, "my-set"), (2, "a"), (3, "b")]
    assert inputs[1].values["provider"] == {
        "apiVersion": "fluxcd.controlplane.io/v1",
        "kind": "ResourceSetInputProvider",
        "name": "a",
        "namespace": "ns",
    }


def test_permute_puts_each_set_under_its_origins_name():
    providers = [provider("git.--tags", {"n": 2}, {"n": 3}), provider("none")]

    _, inputs = order(providers, inputs=[{"n": 1}], inputStrategy={"name": "Permute"})

    pairs = [(each.values["my_set"]["n"], each.values["git_tags"]["n"]) for each in inputs]
    assert pairs == [(1, 2), (1, 3)]
    assert inputs[1].values["id"] == str(zlib.adler32(b"my_set=0/git_tags=1"))


@given(st.lists(st.integers(0, 3), max_size=4), st.booleans())
def test_permute_gives_each_combination_once(sizes, include_empty):
    providers = [
        provider(f"p{n}", *({"n": i} for i in range(size))) for n, size in enumerate(sizes)
    ]
    strategy = {"name": "Permute", "includeEmptyProviders": include_empty}
    expected = 1
    for size in sizes:
        expected *= size or not include_empty

    _, inputs = order(providers, inputs=[{}], inputStrategy=strategy)

    assert len({str(each.values) for each in inputs}) == len(inputs) == expected


def test_too_many_combinations_are_refused():
    many = [provider(name, *[{}] * 101) for name in "ab"]

    problem = failure(lambda: order(many, inputStrategy={"name": "Permute"}))

    assert (problem.code, problem.message[:9]) == ("inputs-too-many", "101 x 101")


def test_the_output_decides_each_values_type():
    data = {
        "number": "<< inputs.n >>",
        "text": "<< inputs.n | quote >>",
        "map": "<< inputs.m | toYaml | nindent 4 >>",
        "long": '<< get inputs "absent" | default "' + "word " * 30 + '" | len >>',
        "kept": "yes",
    }

    (made,) = rendered(
        inputs=[{"n": 10**7, "m": {"a": [1]}}], resources=[obj("a", data=data)]
    ).objects()

    expected = {"number": 10**7, "text": "10000000", "map": {"a": [1]}, "long": 150, "kept": "yes"}
    assert made["data"] == expected


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"resources": [obj("a")], "resourcesTemplate": document("b")}, ["a", "b"]),
        ({"resources": [obj("a")], "inputsFrom": [{"name": "p"}]}, []),
        ({"resources": [obj("a", annotations=DISABLED)]}, ["a"]),
        ({"resources": [obj("a", annotations=DISABLED)], "inputs": [{}]}, []),
        ({"resourcesTemplate": yaml.dump(obj("a", annotations=DISABLED))}, []),
        ({"resourcesTemplate": yaml.dump({"kind": "List", "items": [obj("a")]})}, ["a"]),
        ({"resourcesTemplate": "# nothing\n---\n<< if false >>a<< end >>"}, []),
        ({"resourcesTemplate": "\ufeff" + document('<< "a" >>').replace("\n", "\r\n")}, ["a"]),
    ],
)
def test_what_is_rendered(spec, expected):
    assert names(**spec) == expected


def test_the_first_of_a_name_counts_and_common_metadata_wins():
    template = obj("same", annotations={"a": "own"}, data={"v": "<< inputs.v >>"})

    (made,) = rendered(
        inputs=[{"v": "first"}, {"v": "second"}],
        resources=[template],
        resourcesTemplate=document("same"),
        commonMetadata={"annotations": {"a": "common"}, "labels": {"l": "x"}},
    ).objects()

    assert made["data"] == {"v": "first"}
    assert (made["metadata"]["annotations"], made["metadata"]["labels"]) == (
        {"a": "common"},
        {"l": "x"},
    )


def test_what_flux_operator_drops_in_silence_is_a_warning():
    labelled = obj("a")
    labelled["metadata"]["labels"] = {"id": "<< inputs.id >>"}

    result = rendered(
        inputs=[{"id": "7"}], resources=[labelled], resourcesTemplate=document("<< 7 >>")
    )

    assert result.objects() == [obj("a")]
    assert [(each.code, each.file) for each in result.warnings] == [
        ("metadata-dropped", "spec.resources[0]"),
        ("object-dropped", "spec.resourcesTemplate"),
    ]
    assert all("| quote" in each.fix for each in result.warnings)


@pytest.mark.parametrize(
    ("spec", "code", "location", "text"),
    [
        (
            {
                "resources": [
                    obj("a"),
                    obj("b", spec={"list": [1, {"x": "<< inputs.x >>"}], "z": 1}),
                ]
            },
            "template-failed",
            "spec.resources[1].spec.list[1].x",
            "with input '7' of provider 'p': ",
        ),
        (
            {"resources": [obj("a", spec={"<< inputs.y >>": {"below": 1}})]},
            "template-failed",
            "spec.resources[0].spec.<< inputs.y >>",
            'no entry for key "y"',
        ),
        (
            {"steps": [{"name": "s", "resourcesTemplate": document("<< nope >>")}]},
            "template-invalid",
            "spec.steps[0].resourcesTemplate:4",
            'step "s", with spec.inputs[0]: ',
        ),
        (
            {"resourcesTemplate": document('<< "a: b: c" >>')},
            "yaml-invalid",
            "spec.resourcesTemplate",
            "line 4 of the output",
        ),
        (
            {"resourcesTemplate": '<< b64dec "/w==" >>'},
            "template-failed",
            "spec.resourcesTemplate",
            "not UTF-8",
        ),
        (
            {"resourcesTemplate": "just text"},
            "manifest-invalid",
            "spec.resourcesTemplate",
            "no kind",
        ),
        (
            {"steps": [{"name": name, "resources": [obj("a")]} for name in "st"]},
            "object-duplicate",
            "spec.steps[1].resources[0]",
            'is in step "s" too',
        ),
        ({"steps": [{"name": "s", "resources": []}]}, "spec-invalid", "", 'step "s" has neither'),
        (
            {"steps": [{"name": "s", "resources": [obj("a")]}], "resources": [obj("b")]},
            "spec-invalid",
            "",
            "beside spec.steps",
        ),
    ],
)
def test_a_failure_names_the_template_the_place_and_the_inputs(spec, code, location, text):
    problem = failure(lambda: rendered([provider("p", {"id": "7"})], inputs=[{"x": 1}], **spec))

    assert (problem.code, problem.location) == (code, location)
    assert text in problem.message
    assert problem.fix


GOOD = order(
    inputs=[{"n": "é"}], resourcesTemplate=document("<< inputs.n | slugify >>") + document(7)
)


@pytest.fixture
def started(monkeypatch):
    """The workers' processes."""
    children, start = [], pool._start

    def noting(*arguments):
        children.append(start(*arguments))
        return children[-1]

    monkeypatch.setattr(pool, "_start", noting)
    return children


async def test_a_worker_is_kept_until_it_dies_or_idles(started, monkeypatch):
    with closing(isolation.Renderer()) as renderer:
        assert await renderer.render(*GOOD) == build(*GOOD)
        for template, code in (
            ("<< inputs.n >>", "template-failed"),
            ('<< repeat 2000000000 "x" | len >>', "template-too-costly"),
        ):
            with pytest.raises(ProblemError, match=code):
                await renderer.render(*order(resourcesTemplate=template))
        large = order(inputs=[{"n": "x" * 1_000_000}], resources=[obj("a", n="<< inputs.n >>")])
        assert await renderer.render(*large) == build(*large)
        assert len(started) == 1

        started[0].kill()
        await started[0].wait()
        monkeypatch.setattr(pool, "KEPT_SECONDS", 0)
        assert await renderer.render(*GOOD) == build(*GOOD)
        await asyncio.wait_for(started[1].wait(), 30)


async def test_a_render_that_times_out_or_is_killed_says_so_and_leaves_no_process(started):
    endless = order(resourcesTemplate="<< range 900000 >><< until 100000 | len >><< end >>")

    with pytest.raises(ProblemError, match="template-timeout"):
        await isolation.Renderer(replace(pool.LIMITS, seconds=0.5)).render(*endless)
    await asyncio.wait_for(started[0].wait(), 30)

    asyncio.get_running_loop().call_soon(lambda: started[1].kill())
    with pytest.raises(ProblemError, match="template-engine-failed"):
        await isolation.Renderer().render(*endless)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


CLUSTER = {"server": "https://127.0.0.1:1", "certificate-authority-data": encoded("PEM")}
SOURCES = {
    Ref.of(each): each
    for each in (
        obj("cm", data={"k": "v"}, binaryData={"b": "/w=="}),
        obj("tls", "Secret", type="example.com/own", data={"k": "/w=="}),
        obj(
            "kube",
            "Secret",
            data={"value": encoded(yaml.dump({"clusters": [{"cluster": CLUSTER}]}))},
        ),
        obj("broken", "Secret", data={"value": encoded("hunter2: ["), "bare": encoded("hunter2")}),
    )
}


def completed(*objects):
    result = rendered(resources=objects)
    needed = {need.source: SOURCES[need.source] for need in copies.sources_of(result.objects())}
    return copies.complete(result, needed).objects()


def test_copies_and_kubeconfigs_are_filled_in():
    config, secret, cluster = completed(
        obj("a", annotations={COPY_FROM: "ns/cm"}, data={"own": "goes"}),
        obj("b", "Secret", {COPY_FROM: "ns/tls"}, data={"own": "c3RheXM="}),
        obj("c", annotations={CONVERT_KUBECONFIG_FROM: "ns/kube"}, data={"address": "own"}),
    )

    assert (config["data"], config["binaryData"]) == ({"k": "v"}, {"b": "/w=="})
    assert (secret["type"], secret["data"]) == ("example.com/own", {"own": "c3RheXM=", "k": "/w=="})
    assert cluster["data"] == {"address": "own", "ca.crt": "PEM"}


def test_a_checksum_covers_live_sources_and_the_new_content_of_its_own():
    asked = {"metadata": {"annotations": {CHECKSUM_FROM: "ConfigMap/ns/cm, Secret/ns/own,"}}}

    user, _ = completed(obj("a", "Pod", spec=[asked]), obj("own", "Secret", stringData={"x": "y"}))

    summed = b"ConfigMap/ns/cm\0b\0\xff\0k\0v\0Secret/ns/own\0x\0y\0"
    checksum = user["spec"][0]["metadata"]["annotations"][CHECKSUM]
    assert checksum == f"sha256:{hashlib.sha256(summed).hexdigest()}"


@pytest.mark.parametrize(
    ("annotation", "value", "text"),
    [
        (COPY_FROM, "cm", "write it as NAMESPACE/NAME"),
        (CHECKSUM_FROM, "Pod/ns/a", "write it as ConfigMap/NAMESPACE/NAME or"),
        (CONVERT_KUBECONFIG_FROM, "ns/kube:other", "has no key 'other'"),
        (CONVERT_KUBECONFIG_FROM, "ns/broken", "does not hold a kubeconfig"),
        (CONVERT_KUBECONFIG_FROM, "ns/broken:bare", "without an address or a CA"),
    ],
)
def test_a_bad_reference_is_named_and_no_secret_with_it(annotation, value, text):
    problem = str(failure(lambda: completed(obj("a", annotations={annotation: value}))))

    assert text in problem
    assert "hunter2" not in problem
