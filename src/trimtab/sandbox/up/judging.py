"""One diagnosis of all that `up` delivers, from Flux's kinds to the clusters of a fleet."""

from collections.abc import Mapping

from trimtab.api.addons.names import CLUSTER
from trimtab.api.meta import Ref
from trimtab.diagnosis.causes import Cause, Diagnosis, diagnose, grouped
from trimtab.diagnosis.findings import Finding, State
from trimtab.diagnosis.relations import Objects, is_a
from trimtab.preview.survey import Survey
from trimtab.sandbox.up.addons import NO_WORKLOAD, FleetView
from trimtab.sandbox.up.obstacles import obstacles_of, undelivered_sources
from trimtab.sandbox.up.sightings import Sighting


def judge(
    objects: Objects,
    fleet: FleetView,
    sightings: Mapping[Ref, list[Sighting]],
    still_for: float,
    survey: Survey,
) -> tuple[Diagnosis, list[Cause]]:
    """Also returns the fleet's warnings."""
    # Whoever still waits for one of these asks for more than its finding tells.
    well = {ref for ref, each in fleet.findings.items() if each.state is State.READY}
    # A Cluster's status never changes here, unlike an add-on's.
    alive = {ref: obj for ref, obj in objects.items() if not (ref in well and is_a(ref, CLUSTER))}
    obstacles = obstacles_of(alive, sightings, still_for) | undelivered_sources(alive, survey)
    telling = {ref: obj for ref, obj in objects.items() if ref not in well}
    findings = dict(sorted({**diagnose(telling, obstacles).findings, **fleet.findings}.items()))
    awaited = {other for each in findings.values() for other in each.waits_for}
    warnings = list(fleet.warnings)
    for ref, finding in fleet.findings.items():
        # A missing control plane is a failure only if something needs it.
        if ref not in awaited and [each.code for each in finding.problems] == [NO_WORKLOAD]:
            findings[ref] = Finding(State.WAITING, "for a control plane")
            warnings.append(Cause(finding.problems[0].as_warning(), [ref]))
    return grouped(findings), warnings
