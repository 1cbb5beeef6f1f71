"""A release's values as its sources give them now, with nothing from a Secret."""

import re
from typing import Any

from trimtab.api.addons.names import RELEASE_PROXY
from trimtab.api.core import CONFIG_MAP, SECRET
from trimtab.api.fields import decode_spec
from trimtab.api.kustomizations import is_unit
from trimtab.api.meta import Json, Key, Resource
from trimtab.api.releases import HelmReleaseSpec
from trimtab.diagnosis.relations import labelled_makers
from trimtab.diagnosis.scene import Scene
from trimtab.formats import yaml
from trimtab.formats.labels import is_subdomain
from trimtab.formats.loose import entries, field, text
from trimtab.problem import MASK, SHORTEST_SECRET, ProblemError, masked
from trimtab.render.helm import values
from trimtab.web.dashboard.views.look import Look

# A value may have been decrypted into the spec, where nothing says so but its name.
_TELLTALE = re.compile(
    r"pass(word|wd|phrase)|secret|token|credential|(api|access|private)_?key", re.I
)
_MERE_NAME = re.compile(r"^existing|name$|ref$", re.I)
_LOGIN_IN_URL = re.compile(r"(?<=://)([^/@\s:]*):[^/@\s]+@")


async def of(look: Look, release: Json, scene: Scene) -> Json:
    notes: list[str] = []
    try:
        if release["kind"] == RELEASE_PROXY.kind:
            composed = values.document_of(text(release, "spec.values").encode())
        else:
            composed = await _composed(look, release, notes)
    except ProblemError:
        # Its words may quote a Secret. The release's own condition tells it safely.
        return {"yaml": None, "notes": ["The values cannot be put together; see the conditions."]}
    if (substituted := await _substituted(look, release, scene)) is None:
        note = "You may not read its Kustomization, or a Secret from which that fills in values."
        return {"yaml": yaml.dump_all([blanked(composed)]), "notes": [*notes, note]}
    shown = without_secrets(composed, substituted)
    return {"yaml": yaml.dump_all([shown]) if shown else "", "notes": notes}


def blanked(value: Any) -> Any:
    """Its shape alone."""
    if isinstance(value, dict):
        return {key: blanked(each) for key, each in value.items()}
    return list(map(blanked, value)) if isinstance(value, list) else MASK


def without_secrets(value: Any, secrets: frozenset[str], name: str = "") -> Any:
    is_secret = bool(_TELLTALE.search(name)) and not _MERE_NAME.search(name)
    if isinstance(value, dict):
        # As in a container's env.
        label = value["name"] if isinstance(value.get("name"), str) else ""
        holds = is_secret or value.get("kind") == SECRET.kind
        return {
            key: without_secrets(each, secrets, _named(key, label, holds))
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [without_secrets(each, secrets, name) for each in value]
    if isinstance(value, bool | None) or value == "":
        return value
    if is_secret or str(value) in secrets:
        return MASK
    if isinstance(value, str):
        return _LOGIN_IN_URL.sub(rf"\1:{MASK}@", masked(value, secrets))
    return value


def _named(key: str, label: str, is_within_secret: bool) -> str:
    if key == "value" and _TELLTALE.search(label):
        return "secret"
    is_frame = key in ("apiVersion", "kind", "metadata") or _MERE_NAME.search(key)
    return "secret" if is_within_secret and not is_frame else key


async def _composed(look: Look, release: Json, notes: list[str]) -> Json:
    spec, namespace = decode_spec(release, HelmReleaseSpec), Key.of(release).namespace
    sources = []
    for each in spec.values_from:
        is_secret, key = each.kind == SECRET.kind, each.values_key or values.DEFAULT_KEY
        what = f"{each.kind} {each.name}"
        if is_secret and each.target_path:
            sources.append((each, MASK.encode()))
            continue
        data = await _data(look, SECRET if is_secret else CONFIG_MAP, Key(namespace, each.name))
        if data is None:
            notes.append(f"Without {what}, which you may not read.")
        elif key not in data:
            notes.append(f"Without {what}, which does not exist or has no key {key}.")
        elif is_secret:
            shape = yaml.dump_all([blanked(values.document_of(data[key]))])
            sources.append((each, shape.encode()))
        else:
            sources.append((each, data[key]))
    return values.compose(sources, spec.values, namespace)


async def _substituted(look: Look, release: Json, scene: Scene) -> frozenset[str] | None:
    """What its Kustomization may have put into it from Secrets. None if that cannot be known."""
    found: set[str] = set()
    for maker in filter(is_unit, labelled_makers(release)):
        if not scene.covers(maker):
            return None
        for source in entries(scene.everything.get(maker), "spec.postBuild.substituteFrom"):
            if field(source, "kind") == SECRET.kind:
                data = await _data(look, SECRET, Key(maker.namespace, text(source, "name")))
                if data is None:
                    return None
                found.update(each.decode(errors="replace").strip() for each in data.values())
    return frozenset(each for each in found if len(each) >= SHORTEST_SECRET)


async def _data(look: Look, resource: Resource, key: Key) -> dict[str, bytes] | None:
    """None if the viewer may not read it."""
    if not is_subdomain(key.name):
        return {}
    found = await look.listed(resource, key.namespace, f"metadata.name={key.name}")
    return None if found is None else values.data_of(found[0]) if found else {}
