"""The Clusters that a repository declares, and whether an add-on selects any of them."""

from collections.abc import Iterator
from contextlib import suppress

from trimtab.api.addons import clusters
from trimtab.api.addons.names import CLUSTER, CLUSTER_LABEL
from trimtab.api.meta import Json, Ref, labels_of
from trimtab.api.selectors import LabelSelector
from trimtab.diagnosis.fleet.selection import no_match
from trimtab.formats.labels import parse_selector
from trimtab.formats.loose import field
from trimtab.preview.model import Item, Preview
from trimtab.problem import Problem, ProblemError

_OF_TOPOLOGY = "topology.cluster.x-k8s.io/owned"


def as_stored(obj: Json, ref: Ref) -> Json:
    """A Cluster with its namespace, and with the labels that Cluster API gives it."""
    written = field(obj, "metadata.labels")
    labels = {k: str(v or "") for k, v in written.items()} if isinstance(written, dict) else {}
    if field(obj, "spec.topology"):
        labels |= {CLUSTER_LABEL: ref.name, _OF_TOPOLOGY: ""}
    return obj | {"metadata": obj["metadata"] | ref.key._asdict() | {"labels": labels}}


class Fleet:
    def __init__(self, preview: Preview) -> None:
        self._preview = preview
        declared = (each for each in preview.items if each.is_a(CLUSTER))
        self._clusters = {each: as_stored(each.obj, each.ref) for each in declared}

    def selected(self, addon: Item, selector: LabelSelector) -> list[Item]:
        """Empty for a selector that is not valid."""
        near = (each for each in self._beside(addon) if each.ref.namespace == addon.ref.namespace)
        with suppress(ProblemError):
            return [each for each in near if selector.matches(labels_of(self._clusters[each]))]
        return []

    def root_of(self, cluster: Item) -> Json:
        """What a values template is given, as far as it is declared."""
        stored = self._clusters[cluster]
        return {"Cluster": stored} | {
            name: found[-1].obj
            for name, ref in clusters.references_of(stored).items()
            if (found := self._preview.find(ref, cluster.cluster))
        }

    def faults_of(self, addon: Item, selector: LabelSelector) -> Iterator[Problem]:
        if addon.is_unknown((str(selector), addon.ref.namespace)):
            return
        try:
            parse_selector(str(selector))
        except ProblemError as error:
            fix = "use valid labels; give In and NotIn values, and Exists and DoesNotExist none"
            yield Problem(error.problem.code, error.problem.message, fix)
            return
        # A repository that declares none leaves them to another.
        declared = self._beside(addon)
        is_open = any(each.is_unknown(self._clusters[each]["metadata"]) for each in declared)
        if declared and not is_open and not self.selected(addon, selector):
            stored = [self._clusters[each] for each in declared]
            problem = no_match(selector, addon.ref.namespace, stored)
            yield problem.within("by the Clusters that the repository declares")

    def _beside(self, addon: Item) -> list[Item]:
        return [each for each in self._clusters if each.cluster == addon.cluster]
