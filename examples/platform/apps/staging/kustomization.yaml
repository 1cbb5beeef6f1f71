apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
resources:
  - ../base
  - secret.sops.yaml
images:
  - name: ghcr.io/stefanprodan/podinfo
    newTag: 6.7.1
