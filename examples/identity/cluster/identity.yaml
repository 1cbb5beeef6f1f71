# The Provider brings the CRDs, so the realm waits for it.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: provider
  namespace: flux-system
spec:
  interval: 1h
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./provider
  prune: true
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop
  namespace: flux-system
spec:
  dependsOn: [{name: provider}]
  interval: 1h
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./shop
  prune: true
  wait: true
