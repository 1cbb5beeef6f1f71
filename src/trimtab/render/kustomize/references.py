"""Every place where a kustomization.yaml, or a built-in plugin's configuration, names a path."""

import enum
from collections.abc import Iterator
from typing import Any, NamedTuple

from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.problem import ProblemError
from trimtab.render.kustomize.fields import Path


class Use(enum.Enum):
    # A file of objects, or a directory that is built.
    RESOURCE = enum.auto()
    COMPONENT = enum.auto()
    # Like a resource, but its objects configure generators or transformers.
    PLUGIN = enum.auto()
    PATCH = enum.auto()
    KUSTOMIZATION = enum.auto()
    # Any other YAML that steers the build.
    SETTINGS = enum.auto()
    ENV = enum.auto()
    # Becomes a value byte for byte.
    DATA = enum.auto()


class Reference(NamedTuple):
    text: str
    use: Use
    at: Path
    # Set for a file that is decrypted before the build: the name that tells its format.
    decrypt_as: str = ""

    @property
    def may_be_inline(self) -> bool:
        return self.use is Use.PLUGIN or self.at[:1] in _PATCH_LISTS

    @property
    def inline(self) -> list[Json] | None:
        """The objects, where a field that takes a path or YAML holds YAML."""
        if not self.may_be_inline:
            return None
        try:
            documents = yaml.load_all(self.text)
        except ProblemError:
            return [] if "\n" in self.text else None
        return documents if documents and all(isinstance(d, dict) for d in documents) else None


_PATCH_LISTS = (("patchesStrategicMerge",), ("paths",))
_LISTS = {
    "resources": Use.RESOURCE,
    "bases": Use.RESOURCE,
    "components": Use.COMPONENT,
    "generators": Use.PLUGIN,
    "transformers": Use.PLUGIN,
    "validators": Use.PLUGIN,
    "patchesStrategicMerge": Use.PATCH,
    "configurations": Use.SETTINGS,
    "crds": Use.SETTINGS,
}
_LISTS_OF_ENTRIES = {
    "patches": Use.PATCH,
    "patchesJson6902": Use.PATCH,
    "replacements": Use.SETTINGS,
}


def in_kustomization(fields: Json) -> Iterator[Reference]:
    for name, use in _LISTS.items():
        for index, text in enumerate(fields.get(name, ())):
            yield Reference(text or "", use, (name, index))
    for name, use in _LISTS_OF_ENTRIES.items():
        for index, entry in enumerate(fields.get(name, ())):
            if path := (entry or {}).get("path"):
                yield Reference(path, use, (name, index, "path"), path if name == "patches" else "")
    for name in ("configMapGenerator", "secretGenerator"):
        for index, entry in enumerate(fields.get(name, ())):
            yield from _in_generator(entry or {}, (name, index), secret=name == "secretGenerator")
    if path := fields.get("openapi", {}).get("path"):
        yield Reference(path, Use.SETTINGS, ("openapi", "path"))


def in_plugin(configuration: Json) -> Iterator[Reference]:
    fields = _lowered(configuration)
    yield from _in_generator(fields, (), secret=False)
    if path := _text(fields.get("path")):
        yield Reference(path, Use.PATCH, ("path",))
    if path := _text(fields.get("targetfilepath")):
        yield Reference(path, Use.SETTINGS, ("targetFilePath",))
    for index, entry in _entries(fields.get("paths")):
        yield Reference(_text(entry), Use.PATCH, ("paths", index))
    for index, entry in _entries(fields.get("replacements")):
        if path := _text(_lowered(entry).get("path")):
            yield Reference(path, Use.SETTINGS, ("replacements", index))


def _in_generator(generator: Json, at: Path, *, secret: bool) -> Iterator[Reference]:
    for index, entry in _entries(generator.get("files")):
        key, named, path = _text(entry).partition("=")
        yield Reference(path if named else key, Use.DATA, (*at, "files", index), key * secret)
    for index, entry in _entries(generator.get("envs")):
        yield Reference(_text(entry), Use.ENV, (*at, "envs", index), _text(entry) * secret)
    if path := _text(generator.get("env")):
        yield Reference(path, Use.ENV, (*at, "env"), path * secret)


# A plugin's configuration has been through no check of shape, and Go ignores the case of its keys.


def _lowered(value: Any) -> Json:
    return {key.lower(): each for key, each in value.items()} if isinstance(value, dict) else {}


def _entries(value: Any) -> Iterator[tuple[int, Any]]:
    return enumerate(value if isinstance(value, list) else ())


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
