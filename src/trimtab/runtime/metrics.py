"""What `/metrics` serves."""

from prometheus_client import Counter, Histogram

PASS_SECONDS = Histogram(
    "trimtab_reconcile_duration_seconds",
    "How long a pass over one object takes.",
    ["kind"],
    buckets=(0.01, 0.05, 0.25, 1, 5, 30, 120),
)
RENDERS = Counter("trimtab_renders", "Renders that the cache did not answer.", ["kind"])
APPLIES = Counter("trimtab_applies", "Times that all of a unit's objects were applied.", ["kind"])
REPAIRS = Counter("trimtab_drift_repairs", "Objects restored after drift.", ["kind"])
