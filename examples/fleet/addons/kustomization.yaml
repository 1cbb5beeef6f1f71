apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: default
resources:
  - sets.yaml
configMapGenerator:
  - name: baseline
    files: [manifests/baseline.yaml]
  - name: log-agent
    files: [manifests/log-agent.yaml]
generatorOptions:
  # The sets name these ConfigMaps, and kustomize would not rewrite those names.
  disableNameSuffixHash: true
