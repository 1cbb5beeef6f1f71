apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: addons
  namespace: flux-system
spec:
  interval: 1h
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./addons
  prune: true
