# Each value is the flag of the same name of `trimtab install`.

# The whole reference, with its tag or digest. By default, the image of this chart's release.
image: ""
# A Secret in the release's namespace, for a private registry.
imagePullSecret: ""
# Two spread replicas, a disruption budget and a ServiceMonitor.
ha: false
# With `ha`, where the cluster has Prometheus Operator's CRD.
serviceMonitor: true
# A further Deployment for each of these values of the label sharding.fluxcd.io/key.
shards: []
# Further flags of `trimtab run`, such as --log-level=debug.
runArgs: []

dashboard:
  # Serve it, for `kubectl port-forward`. Each viewer signs in with a Kubernetes token.
  enabled: false
  # Let viewers act, each with their own rights.
  actions: false
  # The names under which a proxy serves it. With one, other pods may reach its port.
  allowedHosts: []

# These two are off unless set. Once one is on, an upgrade that leaves it out fails.

# Keep tenants apart: no references across namespaces, no remote bases, and an object that names no
# account acts as `default`.
# multitenant: true

# Hold the deletion of Namespaces, claims and CRDs until `trimtab approve`.
# pruneGuard: true
