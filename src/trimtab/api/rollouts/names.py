"""The kinds, labels, annotations and words of Argo Rollouts, which its own clients go by."""

from enum import StrEnum

from trimtab.api.meta import Resource

GROUP = "argoproj.io"
# Upstream's controller, as a component that Trimtab may stand down for.
ARGO_ROLLOUTS = "argo-rollouts"

ROLLOUT = Resource(GROUP, "v1alpha1", "Rollout", "rollouts")
ANALYSIS_RUN = Resource(GROUP, "v1alpha1", "AnalysisRun", "analysisruns")
ANALYSIS_TEMPLATE = Resource(GROUP, "v1alpha1", "AnalysisTemplate", "analysistemplates")
CLUSTER_ANALYSIS_TEMPLATE = Resource(
    GROUP, "v1alpha1", "ClusterAnalysisTemplate", "clusteranalysistemplates", namespaced=False
)
EXPERIMENT = Resource(GROUP, "v1alpha1", "Experiment", "experiments")

HASH_LABEL = "rollouts-pod-template-hash"
INSTANCE_LABEL = "argo-rollouts.argoproj.io/controller-instance-id"

REVISION = "rollout.argoproj.io/revision"
REVISION_HISTORY = "rollout.argoproj.io/revision-history"
DESIRED_REPLICAS = "rollout.argoproj.io/desired-replicas"
EPHEMERAL_METADATA = "rollout.argoproj.io/ephemeral-metadata"
WORKLOAD_GENERATION = "rollout.argoproj.io/workload-generation"
SCALE_DOWN_DEADLINE = "scale-down-deadline"
MANAGED_BY = "argo-rollouts.argoproj.io/managed-by-rollouts"

# Reasons of the Progressing condition that make a Rollout Degraded.
ABORTED = "RolloutAborted"
DEADLINE_EXCEEDED = "ProgressDeadlineExceeded"
INVALID_SPEC = "InvalidSpec"


class Phase(StrEnum):
    HEALTHY = "Healthy"
    PROGRESSING = "Progressing"
    PAUSED = "Paused"
    DEGRADED = "Degraded"


class PauseReason(StrEnum):
    STEP = "CanaryPauseStep"
    BLUE_GREEN = "BlueGreenPause"
    ANALYSIS = "InconclusiveAnalysisRun"
    EXPERIMENT = "InconclusiveExperiment"


class Verdict(StrEnum):
    """The phase of a measurement, a metric, an AnalysisRun or an Experiment."""

    PENDING = "Pending"
    RUNNING = "Running"
    SUCCESSFUL = "Successful"
    INCONCLUSIVE = "Inconclusive"
    ERROR = "Error"
    FAILED = "Failed"


# From the best to the worst.
FINAL_VERDICTS = (Verdict.SUCCESSFUL, Verdict.INCONCLUSIVE, Verdict.ERROR, Verdict.FAILED)
