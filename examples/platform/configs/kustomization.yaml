apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cache-access.yaml
  - shop-defaults.yaml
