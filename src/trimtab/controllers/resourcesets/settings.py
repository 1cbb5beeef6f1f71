"""What the annotations of a ResourceSet decide for it."""

from dataclasses import dataclass

from trimtab.api.delivery import ALLOW_EMPTY
from trimtab.api.meta import OPERATOR_GROUP, annotations_of
from trimtab.controllers.shared.delivery import watches_drift
from trimtab.controllers.shared.timing import RECONCILE_EVERY, RECONCILE_TIMEOUT, annotated_seconds
from trimtab.runtime.work import Work


@dataclass(frozen=True, slots=True)
class Settings:
    interval: float
    timeout: float
    force: bool
    watch_drift: bool
    allow_empty: bool

    @classmethod
    def of(cls, work: Work, watch_drift: bool) -> "Settings":
        annotations = annotations_of(work.obj)
        return cls(
            interval=annotated_seconds(work, RECONCILE_EVERY, 3600),
            timeout=annotated_seconds(work, RECONCILE_TIMEOUT, 300),
            force=annotations.get(f"{OPERATOR_GROUP}/force", "").lower() == "enabled",
            watch_drift=watches_drift(work, watch_drift),
            allow_empty=annotations.get(ALLOW_EMPTY, "").lower() == "true",
        )
