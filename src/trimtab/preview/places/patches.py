"""What strategic merge patches and JSON patches do to the writers of an object.

Kustomize has applied the same patches already, so nothing is checked here: what does not fit is
passed over.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from trimtab.api.meta import Json
from trimtab.formats.loose import field, text
from trimtab.formats.pointer import list_index, parse_pointer
from trimtab.preview.places.model import How
from trimtab.preview.places.nodes import Node, has
from trimtab.preview.places.traces import Mark, Trace, selects
from trimtab.problem import ProblemError
from trimtab.render.kustomize.origins import identity

_DIRECTIVE = "$patch"
# The lists of built-in kinds that merge entry by entry. Any other list is replaced.
_MERGE_KEYS = {
    "ports": ("containerPort", "port"),
    "volumeMounts": ("mountPath",),
    "volumeDevices": ("devicePath",),
    "hostAliases": ("ip",),
    "topologySpreadConstraints": ("topologyKey",),
    "ownerReferences": ("uid",),
} | dict.fromkeys(
    (
        *("containers", "initContainers", "ephemeralContainers", "env", "volumes"),
        *("imagePullSecrets", "secrets", "webhooks"),
    ),
    ("name",),
)
# Their `ports` have no key.
_WHOLE_LISTS = ("NetworkPolicy", "Endpoints", "EndpointSlice")


def patched(traces: list[Trace], source: Node, entry: Json) -> list[Trace]:
    """`source` holds the patch's text, and `entry` its target and options."""
    target = entry.get("target")
    if not any(selects(target or {}, each) for each in traces):
        return traces
    for patch in source.documents(How.MERGE_PATCH):
        chosen = _chosen(traces, patch.value, target)
        if isinstance(patch.value, list):
            operations = Node(patch.value, patch.spot, How.JSON_PATCH)
            mark = Mark(How.JSON_PATCH, patch.spot)
            done = {each: each.changed(_operated(each.node, operations), mark) for each in chosen}
        elif field(patch.value, _DIRECTIVE) == "delete":
            traces, done = [each for each in traces if each not in chosen], {}
        else:
            renames = field(entry, "options.allowNameChange") is True
            done = {each: _merged_into(each, patch, renames=renames) for each in chosen}
        traces = [done.get(each, each) for each in traces]
    return traces


def _chosen(traces: list[Trace], patch: Any, target: Json | None) -> list[Trace]:
    if target is not None:
        return [each for each in traces if selects(target, each)]
    ref = identity(patch)
    return [each for each in traces if each.was(ref)]


def _merged_into(trace: Trace, patch: Node, *, renames: bool) -> Trace:
    if not isinstance(patch.value, dict):
        return trace
    # These only say which object is meant.
    body = _without(patch, "apiVersion", "kind")
    if metadata := body.get("metadata"):
        rest = _without(metadata, "namespace", *(() if renames else ("name",)))
        body = body.holding(body.children() | {"metadata": rest})
    group, kind, *_ = trace.ref
    keyed = ("." not in group or group.endswith(".k8s.io")) and kind not in _WHOLE_LISTS
    node = _merged_mapping(trace.node, body, keyed)
    return trace.changed(node, Mark(How.MERGE_PATCH, patch.spot))


def _without(node: Node, *keys: str) -> Node:
    if not isinstance(node.value, dict):
        return node
    return node.holding({key: each for key, each in node.children().items() if key not in keys})


def _merged_mapping(base: Node, patch: Node, keyed: bool) -> Node:
    children = base.children()
    for key, new in patch.children().items():
        old, directive = children.get(key), field(new.value, _DIRECTIVE)
        if new.value is None or directive == "delete":
            children.pop(key, None)
        elif isinstance(new.value, dict):
            if old and isinstance(old.value, dict) and directive != "replace":
                children[key] = _merged_mapping(old, new, keyed)
            else:
                children[key] = _without(new, _DIRECTIVE).over(old)
        elif keyed and key in _MERGE_KEYS and old and _are_lists(old, new):
            children[key] = _merged_list(old, new, _MERGE_KEYS[key])
        elif key != _DIRECTIVE:
            children[key] = new.over(old)
    return base.holding(children, *(patch.authors or (patch,)))


def _are_lists(*nodes: Node) -> bool:
    return all(isinstance(each.value, list) for each in nodes)


def _merged_list(base: Node, patch: Node, keys: tuple[str, ...]) -> Node:
    """The patch's entries come first, which matters to a JSON patch that follows."""

    def key_of(entry: Node) -> list[Any]:
        return [*(field(entry.value, key) for key in keys), text(entry.value, "protocol") or "TCP"]

    whole = {_DIRECTIVE: "replace"}
    entries = [each for each in patch.children().values() if each.value != whole]
    if whole in patch.value:
        return patch.holding(entries).over(base)
    merged, rest = [], list(base.children().values())
    for new in entries:
        old = next((each for each in rest if key_of(each) == key_of(new)), None)
        rest = [each for each in rest if each is not old]
        directive = field(new.value, _DIRECTIVE)
        if directive is None and old and isinstance(old.value, dict):
            merged.append(_merged_mapping(old, _without(new, *keys), keyed=True))
        elif directive != "delete":
            merged.append(_without(new, _DIRECTIVE).over(old))
    return base.holding([*merged, *rest], patch)


def _operated(node: Node, operations: Node) -> Node:
    for operation in operations.children().values():
        with suppress(ProblemError, LookupError):
            node = _after(node, operation)
    return node


def _after(node: Node, operation: Node) -> Node:
    name, pointer = text(operation.value, "op"), parse_pointer(text(operation.value, "path"))
    new = operation.get("value")
    if name in ("move", "copy"):
        origin = parse_pointer(text(operation.value, "from"))
        new = node
        for token in origin:
            new = new.children()[_step(new, token)]
        node = _edited(node, origin, _remove) if name == "move" else node
    if name == "remove":
        return _edited(node, pointer, _remove)
    if new is None or name == "test":
        return node

    def write(children: Any, step: Any) -> None:
        if isinstance(children, list) and name != "replace":
            children.insert(step, new)
        else:
            children[step] = new.over(children[step] if has(children, step) else None)

    return _edited(node, pointer, write) if pointer else new.over(node)


def _remove(children: Any, step: Any) -> None:
    del children[step]


def _edited(node: Node, pointer: tuple[str, ...], edit: Callable[[Any, Any], None]) -> Node:
    children: Any = node.children()
    if isinstance(node.value, list):
        children = list(children.values())
    step = _step(node, pointer[0])
    if len(pointer) > 1:
        children[step] = _edited(children[step], pointer[1:], edit)
    else:
        edit(children, step)
    return node.holding(children)


def _step(node: Node, token: str) -> Any:
    if not isinstance(node.value, list):
        return token
    index = list_index(token)
    return len(node.value) if index is None else index
