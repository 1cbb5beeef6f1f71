"""A chart, with the charts that it carries under charts/."""

import codecs
import io
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import IO, Self

from trimtab.formats import yaml
from trimtab.formats.chart.archive import Allowance, check_file_size, pack, unpack
from trimtab.formats.chart.metadata import CHART_FILE, Metadata, read_metadata
from trimtab.problem import Problem, ProblemError

_MAX_NESTING = 20


@dataclass(frozen=True, slots=True)
class Chart:
    # Relative to the chart's root, subcharts' files included, and without a UTF-8 byte order mark.
    files: Mapping[str, bytes] = field(repr=False)
    # Chart.yaml, with the dependencies of requirements.yaml if there is one.
    metadata: Metadata
    # Where a subchart lies in its parent, as in charts/redis or charts/redis-1.0.0.tgz.
    place: str = ""
    _subcharts: tuple["Chart", ...] = field(default=(), repr=False)

    @classmethod
    def load(cls, file: IO[bytes]) -> Self:
        """From a .tgz."""
        allowance = Allowance()
        return cls._assemble(unpack(file, allowance), "", allowance, 0)

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        allowance = Allowance()
        for path, content in files.items():
            check_file_size(path, len(content))
            allowance.spend(len(content))
        return cls._assemble(files, "", allowance, 0)

    @property
    def name(self) -> str:
        return str(self.metadata["name"])

    @property
    def version(self) -> str:
        return str(self.metadata["version"])

    @property
    def app_version(self) -> str:
        return str(self.metadata.get("appVersion", ""))

    def subcharts(self) -> list["Chart"]:
        """Those directly under charts/, in the order of their places."""
        return list(self._subcharts)

    def with_version(self, version: str) -> Self:
        if version == self.version:
            return self
        written = yaml.load(self.files[CHART_FILE])
        others = {key: value for key, value in written.items() if key.lower() != "version"}
        files = {**self.files, CHART_FILE: yaml.dump_all([others | {"version": version}]).encode()}
        return replace(self, files=files, metadata=read_metadata(files))

    def archive(self) -> bytes:
        """A .tgz that depends on nothing but the files' names and contents."""
        return pack(self.name, self.files)

    @classmethod
    def _assemble(
        cls, given: Mapping[str, bytes], place: str, allowance: Allowance, depth: int
    ) -> Self:
        if depth > _MAX_NESTING:
            raise ProblemError(
                Problem(
                    "chart-too-deep",
                    f"subcharts are nested more than {_MAX_NESTING} deep",
                    "see that no chart carries a copy of itself under charts/",
                )
            )
        files = {path: content.removeprefix(codecs.BOM_UTF8) for path, content in given.items()}
        metadata = read_metadata(files, allowance.metadata)
        subcharts = []
        for inner, members in sorted(_under_charts(files).items()):
            try:
                inner_files = _files_of_subchart(inner, members, allowance)
                subcharts.append(cls._assemble(inner_files, inner, allowance, depth + 1))
            except ProblemError as error:
                path = f"{inner}/{error.problem.file}".rstrip("/")
                raise ProblemError(replace(error.problem, file=path)) from None
        return cls(files, metadata, place, tuple(subcharts))


def _under_charts(files: Mapping[str, bytes]) -> dict[str, dict[str, bytes]]:
    """Each entry of charts/ that Helm takes for a chart. One that is a file holds itself as ""."""
    entries: dict[str, dict[str, bytes]] = defaultdict(dict)
    for path, content in files.items():
        if path.startswith("charts/") and not path.endswith(".prov"):
            name, _, inside = path.removeprefix("charts/").partition("/")
            if not name.startswith(("_", ".")):
                entries[f"charts/{name}"][inside] = content
    return entries


def _files_of_subchart(
    place: str, members: dict[str, bytes], allowance: Allowance
) -> dict[str, bytes]:
    if "" not in members:
        return members
    if place.endswith(".tgz"):
        return unpack(io.BytesIO(members[""]), allowance)
    raise ProblemError(
        Problem(
            "chart-stray-file",
            "charts/ holds a file that is not a chart",
            "move it, start its name with _, or list it in .helmignore",
        )
    )
