from tests.support.handled import under

UNSUPPORTED = set()
# Each has one allowed value.
NEEDS_NO_CODE = {"inputsFrom.apiVersion", "inputsFrom.kind"}

HANDLED = {
    "api.resourcesets": "inputStrategy.name",
    "api.selectors": "inputsFrom.selector.matchLabels "
    + under("inputsFrom.selector.matchExpressions", "key operator values"),
    "render.resourceset.inputs": "inputs inputStrategy inputStrategy.includeEmptyProviders",
    "render.resourceset.build": "resources resourcesTemplate commonMetadata "
    + under("steps", "name resources resourcesTemplate"),
    "render.metadata": "commonMetadata.labels commonMetadata.annotations",
    "controllers.resourcesets.providers": under("inputsFrom", "apiVersion kind name selector"),
    "controllers.resourcesets.prerequisites": under(
        "dependsOn", "apiVersion kind name namespace ready readyExpr"
    ),
    "controllers.resourcesets.delivery": "wait steps.timeout",
    "controllers.resourcesets.controller": "serviceAccountName",
}
