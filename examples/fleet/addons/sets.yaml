# Created once on every cluster, and then left to its users.
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata:
  name: baseline
spec:
  clusterSelector:
    matchExpressions: [{key: environment, operator: Exists}]
  resources: [{kind: ConfigMap, name: baseline}]
  strategy: ApplyOnce
---
# Follows edits, is repaired, and leaves a cluster that stops matching.
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata:
  name: log-agent
  annotations:
    trimtab/prune: "true"
spec:
  clusterSelector:
    matchLabels: {environment: production}
  resources: [{kind: ConfigMap, name: log-agent}]
  strategy: Reconcile
