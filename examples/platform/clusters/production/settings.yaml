# Variables for the Kustomizations that list this ConfigMap under substituteFrom.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-settings
  namespace: flux-system
  labels:
    # An edit here reconciles them at once.
    reconcile.fluxcd.io/watch: Enabled
data:
  environment: production
  domain: example.com
