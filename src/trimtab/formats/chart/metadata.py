"""Chart.yaml, requirements.yaml and their locks, as Helm decodes them.

Helm matches a key in any letter case, drops the keys that it does not know, and takes a number or
a boolean where it wants a string: `appVersion: 1.10` is "1.1".
"""

import re
import struct
from collections.abc import Mapping
from typing import Any

from trimtab.formats import yaml
from trimtab.formats.semver import Version
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import Problem, ProblemError

Metadata = dict[str, Any]

CHART_FILE = "Chart.yaml"
REQUIREMENTS_FILE = "requirements.yaml"
_LOCK_FILES = ("requirements.lock", "Chart.lock")

_ALIAS = re.compile(r"[a-zA-Z0-9_-]+")
_MAX_FLOAT32 = 3.4e38

# A shape is `str` (one line), _VERBATIM, `bool`, `object` (anything), `dict` (of strings),
# a list of one shape, or the shapes of named fields.
_VERBATIM = "verbatim"
_DEPENDENCY = {
    "name": str,
    "version": str,
    "repository": str,
    "condition": str,
    "tags": [str],
    "enabled": bool,
    "import-values": [object],
    "alias": _VERBATIM,
}
_METADATA = {
    "name": str,
    "home": str,
    "sources": [str],
    "version": _VERBATIM,
    "description": str,
    "keywords": [str],
    "maintainers": [{"name": str, "email": str, "url": str}],
    "icon": str,
    "apiVersion": _VERBATIM,
    "condition": str,
    "tags": str,
    "appVersion": str,
    "deprecated": bool,
    "annotations": dict,
    "kubeVersion": str,
    "dependencies": [_DEPENDENCY],
    "type": _VERBATIM,
}


def read_metadata(files: Mapping[str, bytes], budget: Budget | None = None) -> Metadata:
    """With Helm's spelling of each key, and without empty fields, as a release record has it."""
    if CHART_FILE not in files:
        near = next((path for path in files if path.lower() in ("chart.yaml", "chart.yml")), None)
        raise ProblemError(
            Problem(
                "chart-yaml-missing",
                "the chart has no Chart.yaml",
                f"rename {near} to Chart.yaml" if near else "add one, with a name and a version",
                file=CHART_FILE,
            )
        )
    main = _File(CHART_FILE, files[CHART_FILE], budget)
    metadata: Metadata = {"apiVersion": "v1"} | main.read(_METADATA)
    main.check_identity(metadata)
    listing = main
    if REQUIREMENTS_FILE in files:
        requirements = _File(REQUIREMENTS_FILE, files[REQUIREMENTS_FILE], budget)
        if required := requirements.read({"dependencies": [_DEPENDENCY]}):
            metadata, listing = metadata | required, requirements
    listing.check_dependencies(metadata.get("dependencies", []))
    return metadata


def read_lock(files: Mapping[str, bytes]) -> list[Metadata] | None:
    """The dependencies that a lock file pins. None without one."""
    path = next((path for path in _LOCK_FILES if path in files), None)
    if path is None or (lock := _File(path, files[path])).is_empty:
        return None
    return list(lock.read({"dependencies": [_DEPENDENCY]}).get("dependencies", []))


def as_string(value: str | bool | float) -> str:
    """What Helm makes of a scalar where it wants a string. A fraction passes through 32 bits."""
    if isinstance(value, str):
        return value
    if not isinstance(value, float) or not abs(value) < _MAX_FLOAT32:
        return yaml.as_text(value)
    single = struct.pack("f", value)
    (narrowed,) = struct.unpack("f", single)
    spellings = (f"{narrowed:.{digits}e}" for digits in range(9))
    shortest = next(each for each in spellings if struct.pack("f", float(each)) == single)
    return f"{float(shortest):.9g}" if -4 <= int(shortest.partition("e")[2]) < 21 else shortest


class _File:
    def __init__(self, path: str, content: bytes, budget: Budget | None = None) -> None:
        self._path = path
        empty = yaml.Document({}, 1, (), {})
        self._document = next(yaml.documents(content, file=path, budget=budget), empty)
        self.is_empty = self._document is empty

    def read(self, fields: Mapping[str, Any]) -> Metadata:
        return self._fields(self._document.value, fields, ())

    def check_identity(self, metadata: Metadata) -> None:
        name, version = metadata.get("name"), metadata.get("version")
        if not name:
            raise self._invalid("the chart has no name", "add `name:`", ("name",))
        if "/" in name or name in (".", ".."):
            raise self._invalid(f"the name '{name}' is a path", "use a plain name", ("name",))
        if not version:
            raise self._invalid("the chart has no version", "add `version: 0.1.0`", ("version",))
        if Version.parse(version) is None:
            cause = f"the version '{version}' is not a semantic version"
            raise self._invalid(cause, "write one such as 1.2.3 or 1.2.3-rc.1", ("version",))
        if metadata.get("type", "application") not in ("application", "library"):
            cause = f"the type '{metadata['type']}' is unknown"
            raise self._invalid(cause, "write application or library", ("type",))

    def check_dependencies(self, dependencies: list[Metadata]) -> None:
        seen = set()
        for index, dependency in enumerate(dependencies):
            alias, at = dependency.get("alias"), ("dependencies", index)
            if alias and not _ALIAS.fullmatch(alias):
                cause = f"the alias '{alias}' has characters that Helm refuses"
                raise self._invalid(cause, "use letters, digits, - and _", (*at, "alias"))
            if (name := alias or dependency["name"]) in seen:
                cause = f"more than one dependency has the name or alias '{name}'"
                raise self._invalid(cause, "give each an alias of its own", at)
            seen.add(name)

    def _fields(self, value: Any, fields: Mapping[str, Any], at: tuple[yaml.Step, ...]) -> Metadata:
        if not isinstance(value, dict):
            raise self._misshapen("a mapping", at)
        written = {key.lower(): key for key in sorted(value)}
        found: Metadata = {"name": "", "repository": ""} if fields is _DEPENDENCY else {}
        for name, shape in fields.items():
            key = written.get(name.lower())
            given = key is not None and value[key] is not None
            if key and given and (decoded := self._value(value[key], shape, (*at, key))):
                found[name] = decoded
        return found

    def _value(self, value: Any, shape: Any, at: tuple[yaml.Step, ...]) -> Any:
        if isinstance(shape, dict):
            return self._fields(value, shape, at)
        if isinstance(shape, list):
            if not isinstance(value, list):
                raise self._misshapen("a list", at)
            return [self._value(each, shape[0], (*at, n)) for n, each in enumerate(value)]
        if shape is dict:
            if not isinstance(value, dict):
                raise self._misshapen("a mapping", at)
            return {key: self._value(each, _VERBATIM, (*at, key)) for key, each in value.items()}
        if shape is bool and not isinstance(value, bool):
            raise self._misshapen("true or false, without quotes", at)
        if shape in (bool, object):
            return value
        if isinstance(value, dict | list):
            raise self._misshapen("a string", at)
        text = "" if value is None else as_string(value)
        return _one_line(text) if shape is str else text

    def _misshapen(self, wanted: str, at: tuple[yaml.Step, ...]) -> ProblemError:
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in at)
        subject = path.removeprefix(".") or "the file"
        return self._invalid(f"{subject} has the wrong type", f"make it {wanted}", at)

    def _invalid(self, cause: str, fix: str, at: tuple[yaml.Step, ...]) -> ProblemError:
        line = self._document.line_of(*at)
        return ProblemError(
            Problem("chart-metadata-invalid", cause, fix, file=self._path, line=line)
        )


def _one_line(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(" " if c.isspace() else c for c in text if c.isspace() or c.isprintable())
