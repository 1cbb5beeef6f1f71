"""`dependsOn`. Intervals are an hour, so whatever happens here was woken and not polled."""

from tests.support.space import condition


def directories(space, *names):
    return {f"{name}/cm.yaml": space.config_map(name) for name in names}


def test_a_chain_applies_in_order_and_again_for_each_commit(space):
    names = [f"link{index}" for index in range(6)]
    space.push(directories(space, *names))
    for index in reversed(range(len(names))):
        space.unit(names[index], after=names[:index][-1:])

    for value in "12":
        space.push(
            {f"{name}/cm.yaml": space.config_map(name, value) for name in names} | {"n": value}
        )
        space.ready(names[-1])

        written = [space.get("ConfigMap", name) for name in names]
        assert [each["data"]["value"] for each in written] == [value] * len(names)
        versions = [int(each["metadata"]["resourceVersion"]) for each in written]
        assert versions == sorted(versions)


def test_the_cause_travels_up_the_chain(space):
    space.push(directories(space, "b", "c") | {"a/bad.yaml": "kind: ConfigMap\ndata: [unclosed\n"})
    space.unit("a")
    space.unit("b", after=["a"])
    space.unit("c", after=["b"])

    message = space.failed("c", "DependencyNotReady", "a/bad.yaml:")

    assert message.startswith(
        f"dependency '{space.name}/b' is not ready: dependency '{space.name}/a' is not ready: "
    )
    assert space.value("b") is None

    space.push({"a/bad.yaml": space.config_map("a")})
    space.ready("c")


def test_a_missing_or_suspended_dependency_is_named(space):
    space.push(directories(space, "a", "b"))
    space.unit("b", after=["a"])
    space.failed("b", "DependencyNotReady", f"dependency '{space.name}/a' not found")

    space.unit("a", suspend=True)
    space.failed("b", "DependencyNotReady", "it is suspended")

    space.unit("a")
    space.ready("b")


def test_an_unchanged_unit_still_waits_for_its_dependency_to_have_the_revision(space):
    space.push(directories(space, "a", "b"))
    space.unit("a")
    space.unit("b", after=["a"])
    first = space.ready("b")["status"]["lastAppliedRevision"]

    space.push({"a/cm.yaml": "a: [unclosed"})

    space.failed("b", "DependencyNotReady", "a/cm.yaml")
    assert space.get("Kustomization", "b")["status"]["lastAppliedRevision"] == first


def test_variables_may_come_from_a_dependency(space):
    space.push(
        {
            "a/cm.yaml": space.config_map("vars", "1"),
            "b/cm.yaml": space.config_map("b", "v${value}"),
        }
    )
    space.unit(
        "b", after=["a"], postBuild={"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}
    )
    space.failed("b", "DependencyNotReady", "not found")
    space.unit("a")
    space.ready("b")

    space.push({"a/cm.yaml": space.config_map("vars", "2")})

    space.ready("b")
    assert space.value("b") == "v2"
    assert not [each for each in space.events("b") if each["type"] == "Warning"]


def test_ready_expr_replaces_the_built_in_check(space):
    expression = "dep.metadata.?labels.?version.orValue('') == self.metadata.labels.version"
    space.push(directories(space, "a", "b"))
    space.unit("a")
    space.labels = {"version": "2"}
    space.unit("b", dependsOn=[{"name": "a", "readyExpr": expression}])
    space.failed("b", "DependencyNotReady", f"according to readyExpr eval: `{expression}` is false")

    space.unit("a", path="./absent")

    space.failed("a", "ArtifactFailed")
    space.ready("b")


def test_an_invalid_ready_expr_stalls(space):
    space.push(directories(space, "b"))
    space.unit("b", dependsOn=[{"name": "a", "readyExpr": "nobody.status =="}])

    space.failed("b", "InvalidCELExpression", "[cel-invalid]")

    assert condition(space.get("Kustomization", "b"), "Stalled")


def test_a_cycle_is_named_and_holds_only_its_members(space):
    space.push(directories(space, "a", "b", "c", "base", "free"))
    space.unit("base")
    space.unit("free", after=["base"])
    space.unit("a", after=["b", "base"])
    space.unit("b", after=["c"])
    space.unit("c", after=["a"])

    for cycle in ("abca", "bcab", "cabc"):
        way = " -> ".join(f"{space.name}/{name}" for name in cycle)
        space.failed(cycle[0], "DependencyCycle", f"dependency cycle: {way}")
    space.ready("free")

    space.unit("c")

    space.ready("a")
