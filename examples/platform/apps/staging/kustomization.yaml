apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - checkout.yaml
  - secret.sops.yaml
patches:
  - path: storefront/patch.yaml
