"""A label selector, as a field of a spec."""

from collections.abc import Mapping
from typing import Annotated

from trimtab.api.meta import Model, doc
from trimtab.formats.labels import parse_selector


class Requirement(Model, kw_only=True, frozen=True):
    key: str
    operator: Annotated[str, doc("In, NotIn, Exists or DoesNotExist.")]
    values: tuple[str, ...] = ()


class LabelSelector(Model, kw_only=True, frozen=True):
    match_labels: dict[str, str] | None = None
    match_expressions: tuple[Requirement, ...] = ()

    def __str__(self) -> str:
        """As kubectl's --selector takes it."""
        parts = [f"{key}={value}" for key, value in sorted((self.match_labels or {}).items())]
        for each in self.match_expressions:
            prefix = {"Exists": "", "DoesNotExist": "!"}.get(each.operator)
            if prefix is not None and not each.values:
                parts.append(prefix + each.key)
            else:
                # Without values this does not parse, just as it is not valid.
                values = f" ({','.join(each.values)})" if each.values else ""
                parts.append(f"{each.key} {each.operator.lower()}{values}")
        return ",".join(parts)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return parse_selector(str(self)).matches(labels)
